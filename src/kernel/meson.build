sources += files(
  'access.c',
  'access_direct.c',
  'access_files.c',
  'access_member.c',
  'access_owner.c',
  'access_probe.c',
  'access_remote.c',
  'access_tracefs.c',
  'access_wire.c',
)
sources += files(
  'c_types.c',
  'conversion.c',
  'dump.c',
  'events.c',
  'format.c',
  'pages.c',
  'places.c',
  'prefilter.c',
  'stacks.c',
  'trial.c',
)
subdir('probes')
