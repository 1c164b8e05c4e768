subdir('elf')
subdir('code')
subdir('dwarf')
subdir('value')
subdir('kernel')

sources += files(
  'lttng_plans.c',
  'name_rows.c',
  'object_tables.c',
  'place_event.c',
  'place.c',
  'place_function.c',
  'place_glob.c',
  'place_line.c',
  'place_merged.c',
  'place_site.c',
  'place_slide.c',
  'place_symbol.c',
  'place_unknown.c',
  'resolve.c',
)
