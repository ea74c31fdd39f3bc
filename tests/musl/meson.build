project('filch-musl', 'c', default_options: ['c_std=c11', 'warning_level=2'])

# Whole programs against a filch that tests/run has built for musl and installed.
add_project_arguments('-D_GNU_SOURCE', '-isystem', meson.get_external_property('kernel_headers'),
  language: 'c')
assert(meson.get_compiler('c').get_define('__GLIBC__', prefix: '#include <limits.h>') == '',
  'this compiler builds for glibc')

filch = dependency('filch')
libdir = filch.get_variable('libdir')
headers = filch.partial_dependency(compile_args: true)
kit = declare_dependency(
  sources: files('../support/kit.c'),
  include_directories: include_directories('..'),
  dependencies: headers)
archive = declare_dependency(
  link_args: libdir / 'libfilch.a',
  dependencies: [headers, dependency('liburcu-bp'), dependency('ck')])

tourist_sources = files('../host/tourist.c', '../host/tour.c', '../host/tour_stops.c',
  '../support/check.c')
foreach kind, library : {'shared': filch, 'static': archive}
  test('tour-' + kind, executable('tourist-' + kind, tourist_sources, dependencies: [kit, library]),
    args: '3', timeout: 180)
endforeach

test('dlopen', executable('loader', '../host/loader.c', dependencies: kit),
  args: libdir / 'libfilch.so', timeout: 120)

plugin_host = executable('plugin-host', '../host/plugin_host.c', dependencies: kit)
test('plugin', plugin_host,
  args: ['unload', shared_module('plugin', '../host/plugin.c', dependencies: archive)])

test('simulation',
  executable('simulation', '../../docs/examples/simulation.c', dependencies: dependency('filch-sim')))
