sources += files(
  'calls.c',
  'class_table.c',
  'clock_face.c',
  'field_path.c',
  'filter.c',
  'json.c',
  'live.c',
  'moment.c',
  'output.c',
  'printer.c',
  'selection.c',
  'symbols.c',
  'text.c',
)
subdir('export')
subdir('report')
subdir('page')
