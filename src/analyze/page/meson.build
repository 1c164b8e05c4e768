sources += files(
  'call_stacks.c',
  'flame.c',
  'names.c',
  'page.c',
  'timeline.c',
)

sources += custom_target(
  input: files(
    'web/page.html',
    'web/page.css',
    'web/common.js',
    'web/frames.js',
    'web/lanes.js',
    'web/painter.js',
    'web/timeline.js',
    'web/flame.js',
    'web/histogram.js',
    'web/table.js',
    'web/sections.js',
  ),
  output: 'page_shell.c',
  command: [find_program('python3'), files('assemble.py'), '@OUTPUT@', get_option('d3_modules'), '@INPUT@'])
