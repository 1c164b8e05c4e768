ctl_sources = files('client.c', 'connect.c', 'group.c', 'listing.c', 'requests.c', 'rundir.c',
  'subscription.c', 'wire.c')
# The program has the library's code in it, so that it runs in place.
sources += ctl_sources

ctl_library = shared_library('sonde-ctl', ctl_sources,
  files('../base/buffer.c', '../base/error.c', '../base/file.c', '../base/memory.c', '../base/text.c'),
  c_args: '-DSONDE_INSTALLED_PROGRAM="@0@"'.format(get_option('prefix') / get_option('bindir') / 'sonde'),
  include_directories: includes,
  dependencies: [c_library, dependency('json-c')],
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libsonde-ctl.map',
  link_depends: 'libsonde-ctl.map',
  version: '1.1.0',
  install: true)
install_headers('../../include/sonde/ctl.h', subdir: 'sonde')
# Naming the library by its flags keeps json-c, which callers never see, out of their builds.
import('pkgconfig').generate(name: 'sonde-ctl', description: 'Controls the recording sessions of Sonde',
  libraries: ['-L${library}', run_path, '-lsonde-ctl'], variables: 'library=${libdir}')
executable('notifications-example', '../../examples/notifications.c', include_directories: includes, link_with: ctl_library)
executable('control-example', '../../examples/control.c', include_directories: includes, link_with: ctl_library)
