sources += files(
  'backtrace.c',
  'context.c',
  'plan.c',
  'program.c',
  'type.c',
)
