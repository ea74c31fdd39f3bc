custom_target('man-pages',
  input: ['Doxyfile', umbrella_header, subject_headers, sim_header],
  output: 'man3',
  command: [find_program('../../scripts/man-pages'), meson.project_version(), '@OUTPUT@', '@INPUT@'],
  env: {
    'DOXYGEN': find_program('doxygen').full_path(),
    'DOXYGEN2MAN': find_program('doxygen2man').full_path(),
  },
  install: true,
  install_dir: get_option('mandir'))
