# Each is a libFuzzer program. scripts/fuzz.py builds them with clang and the sanitizers, and runs them.
support = static_library('fuzz', 'fuzz.c', objects: sonde.extract_objects(command_sources), dependencies: engine)
foreach name : ['probe', 'elf', 'debug', 'usdt', 'provider', 'outline', 'jit', 'cgroup', 'patch', 'metadata', 'stream', 'tracefs', 'control', 'relay', 'session', 'ring', 'table', 'registry', 'walk']
  executable(name, name == 'walk' ? '../../src/runtime/walker.c' : [], name in ['metadata', 'stream'] ? 'trace_fuzz.c' : name + '_fuzz.c',
    c_args: name == 'metadata' ? '-DFUZZES_METADATA=true' : [],
    link_with: support, link_args: '-fsanitize=fuzzer', dependencies: engine)
endforeach
