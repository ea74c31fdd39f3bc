project('filch', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: [
    'c_std=c11', 'cpp_std=c++17', 'warning_level=2', 'buildtype=release', 'debug=true',
  ])

add_project_arguments('-D_GNU_SOURCE', language: 'c')

cc = meson.get_compiler('c')
if cc.get_define('__SIZEOF_POINTER__') != '8'
  error('filch supports only 64-bit targets, and this compiler does not make 64-bit pointers.')
endif
threads_dep = dependency('threads')
root_include = include_directories('.')
instrumented = get_option('b_sanitize') != 'none' or get_option('b_coverage')

subdir('runtime')
subdir('scripts/cmake')
if get_option('man')
  subdir('docs/man')
endif
if get_option('bench')
  subdir('bench')
endif
if get_option('tests')
  subdir('tests')
  subdir('docs/examples')
endif
