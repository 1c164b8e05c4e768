# Freestanding: these are also built into the runtime.
eval_sources = files(
  'eval.c',
  'float.c',
  'seccomp.c',
  'text.c',
  'wide.c',
)
sources += eval_sources
