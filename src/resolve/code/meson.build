sources += files(
  'frame_rules.c',
  'object_code.c',
  'unwind_tables.c',
  'walk_table.c',
)
