# A prefix with LTTng-UST's own names, for build systems that ask for those. Its links are relative, so it can be staged.
lttng_prefix = 'lib/sonde/lttng-ust'
to_prefix = '../../../..'

foreach name, folder : { 'lttng': 'sonde-lttng-ust', 'sonde-lttng': 'sonde-lttng-ust', 'sonde': '' }
  install_symlink(name, install_dir: lttng_prefix / 'include',
    pointing_to: to_prefix / get_option('includedir') / folder / name)
endforeach
foreach name : ['libsonde-lttng-ust.so.1', 'libsonde.so.1']
  install_symlink(name, install_dir: lttng_prefix / 'lib', pointing_to: to_prefix / get_option('libdir') / name)
endforeach
foreach name : ['liblttng-ust.so', 'liblttng-ust-common.so', 'liblttng-ust-tracepoint.so']
  install_data('liblttng-ust.ld', rename: name, install_dir: lttng_prefix / 'lib')
endforeach
configure_file(input: 'lttng-ust.pc.in', output: 'lttng-ust.pc', configuration: { 'RUN_PATH': ' '.join(run_path) },
  install_dir: lttng_prefix / 'lib/pkgconfig')
