# tests/unit/NAME_test.c is one cmocka program.
unit_tests = [
  'base',
  'eval',
  'x86_64/stub',
  'x86_64/patch',
  'x86_64/thread',
  'x86_64/trampoline',
  'kernel_stacks',
  'language',
  'relay',
  'table',
  'timebase',
]

# The writers' side of rings and tables, which `sonde` itself has only as an image.
writers = static_library('writers', 'ring_host.c', '../../src/runtime/ring.c', '../../src/runtime/table.c',
  '../../src/runtime' / machine / 'commit.S', c_args: '-DMACHINE_HAS_LOADER', include_directories: includes)

cmocka = dependency('cmocka')
# clang's own assembler lacks some of the samples' prefixes.
assembler = cc.get_id() == 'clang' ? ['-fno-integrated-as', '-gdwarf-4', '-Wa,--no-warn'] : []
foreach name : unit_tests
  test(name, executable(name.underscorify() + '_test', name + '_test.c', dependencies: [engine, cmocka],
    link_with: writers, c_args: assembler))
endforeach
