install_data('completion.bash', rename: 'sonde', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion.zsh', rename: '_sonde', install_dir: get_option('datadir') / get_option('zsh_functions'))

subdir('lttng-ust')

documents = get_option('datadir') / 'doc/sonde'
install_data('../README.md', '../CHANGELOG.md', '../LICENSE', '../NOTICE', install_dir: documents)
install_subdir('../docs', install_dir: documents)
install_subdir('../examples', install_dir: documents)

lowdown = find_program('lowdown', required: false)
if lowdown.found()
  meson.add_install_script(find_program('python3'), files('manual.py'), sonde, lowdown, get_option('mandir'))
else
  warning('lowdown is missing, so no manual pages will be installed')
endif
