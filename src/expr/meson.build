sources += files(
  'access.c',
  'cast.c',
  'compare.c',
  'integers.c',
  'location.c',
  'members.c',
  'operators.c',
  'path.c',
  'source_type.c',
  'value.c',
  'write.c',
)
