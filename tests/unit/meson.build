# tests/unit/NAME_test.c is one cmocka program.
unit_tests = [
  'base',
  'eval',
  'x86_64/stub',
  'x86_64/patch',
  'x86_64/thread',
  'x86_64/trampoline',
  'language',
  'relay',
]

cmocka = dependency('cmocka')
# clang's own assembler lacks some of the samples' prefixes.
assembler = cc.get_id() == 'clang' ? ['-fno-integrated-as', '-gdwarf-4', '-Wa,--no-warn'] : []
foreach name : unit_tests
  test(name, executable(name.underscorify() + '_test', name + '_test.c', dependencies: [engine, cmocka],
    c_args: assembler))
endforeach
