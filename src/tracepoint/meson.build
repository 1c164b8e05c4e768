# libsonde is linked into other people's programs, and needs only the C library.
tracepoint_parts = static_library('tracepoint-parts',
  files(
    '../eval/eval.c',
    '../eval/float.c',
    '../eval/text.c',
    '../eval/wide.c',
    '../runtime/ring.c',
    '../runtime/table.c',
    '../runtime' / machine / 'commit.S',
    'aggregate.c',
    'backtrace.c',
    'choice.c',
    'events.c',
    'file.c',
    'folder.c',
    'format.c',
    'kind.c',
    'file_announcement.c',
    'outer_ids.c',
  'probes.c',
    'sandbox.c',
    'serialize.c',
    'scratch.c',
    'filter.c',
    'thread.c',
    'mappings.c',
    'write.c',
  ),
  include_directories: includes,
  c_args: ['-DMACHINE_HAS_LOADER', '-fno-plt', '-fasynchronous-unwind-tables'],
  gnu_symbol_visibility: 'hidden',
  pic: true,
  override_options: ['optimization=2', 'b_lto=false'])

# One object whose inner names are local, so that they cannot clash with a program's in a static link.
tracepoint_joined = custom_target(
  input: tracepoint_parts,
  output: 'joined.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', '-Wl,--whole-archive', '@INPUT@', '-o', '@OUTPUT@'])
tracepoint_object = custom_target(
  input: tracepoint_joined,
  output: 'libsonde.o',
  command: [find_program('objcopy'), '--wildcard', '--keep-global-symbol=sonde_*',
            '@INPUT@', '@OUTPUT@'])

tracepoint_library = shared_library('sonde', tracepoint_object,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'libsonde.map', '-Wl,-z,nodelete,-z,now'],
  link_depends: 'libsonde.map',
  dependencies: c_library,
  link_language: 'c',
  version: '1.0.0',
  install: true)
static_library('sonde', tracepoint_object, link_language: 'c', install: true)

install_headers(
  '../../include/sonde/tracepoint-abi.h',
  '../../include/sonde/tracepoint-lists.h',
  '../../include/sonde/tracepoint.h',
  subdir: 'sonde')
import('pkgconfig').generate(name: 'sonde', description: 'Static tracepoints for Sonde',
  libraries: ['-L${library}', run_path, '-lsonde'],
  libraries_private: ['-pthread', '-ldl'],
  extra_cflags: '-I${headers}',
  variables: ['library=${libdir}', 'headers=${includedir}'],
  uninstalled_variables: ['library=${prefix}/src/tracepoint', 'headers=${srcdir}/include'])

foreach example : ['tracepoints', 'custom_probe']
  executable(example + '-example', '../../examples' / example + '.c', include_directories: includes,
    link_with: tracepoint_library)
endforeach
