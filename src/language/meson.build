sources += files(
  'c_type.c',
  'events.c',
  'filter.c',
  'naming.c',
  'place.c',
  'probe.c',
  'scanner.c',
  'span.c',
  'value.c',
)
