sources += files(
  'access.c',
  'cast.c',
  'compare.c',
  'location.c',
  'operators.c',
  'path.c',
  'source_type.c',
  'value.c',
  'write.c',
)
