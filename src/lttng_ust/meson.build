# The headers have a folder of their own, so that they do not take the place of LTTng-UST's.
lttng_ust_headers = '../../include/sonde-lttng-ust'
lttng_ust_library = shared_library('sonde-lttng-ust', 'messages.c', 'providers.c',
  include_directories: [includes, include_directories(lttng_ust_headers)],
  link_with: tracepoint_library,
  dependencies: c_library,
  c_args: '-fexceptions', # a probe's callback may throw
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'libsonde-lttng-ust.map', '-Wl,-z,nodelete'],
  link_depends: 'libsonde-lttng-ust.map',
  install_rpath: '$ORIGIN',
  version: '1.0.0',
  install: true)
install_subdir(lttng_ust_headers, install_dir: get_option('includedir'))
import('pkgconfig').generate(name: 'sonde-lttng-ust', description: 'Builds LTTng-UST providers for Sonde',
  libraries: ['-L${library}', run_path, '-lsonde-lttng-ust', '-lsonde'], variables: 'library=${libdir}',
  subdirs: ['sonde-lttng-ust', '.'])
