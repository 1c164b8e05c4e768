sources += files(
  'arena.c',
  'buffer.c',
  'bundle.c',
  'error.c',
  'file.c',
  'map.c',
  'memory.c',
  'nearest.c',
  'progress.c',
  'quantity.c',
  'text_file.c',
  'sort.c',
)
