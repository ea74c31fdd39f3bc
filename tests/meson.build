# A folder adds a Criterion program with
#
#   suites += {'name': {'sources': files('a.c', 'b.c')}}
#
# It links the shared library. Further keys, all optional:
#   'internal': true  link the static library, and see the private headers
#   'own_library'     link this dependency, a build of the library with other settings
#   'timeout'         seconds for the whole program
#   'suite': 'long'   run it only under `tests/run --long`, which also sets FILCH_TEST_LONG=1
#   'dependencies', 'c_args', 'link_args', 'env', 'depends'  passed on to Meson
#
# Any other check is a plain test(). If it gains nothing from a sanitizer, a second compiler or an
# emulator, put it under `if plain_build`.
suites = {}
plain_build = not instrumented and not meson.is_cross_build() and cc.get_id() == 'gcc'

subdir('support')
subdir('observe')
subdir('atomics')
subdir('models')
subdir('os')
subdir('host')
subdir('faults')
subdir('stall')
subdir('programs')
subdir('soak')
subdir('docs')
subdir('pool')
subdir('tasks')
subdir('races')
subdir('rules')
subdir('server')
subdir('sim')
subdir('time')
if get_option('bench')
  subdir('bench')
endif

foreach name, suite : suites
  library = suite.get('own_library', suite.get('internal', false) ? filch_internal_dep : filch_dep)
  program = executable('test-' + name, suite['sources'],
    dependencies: [library, test_support_dep] + suite.get('dependencies', []),
    c_args: suite.get('c_args', []),
    link_args: suite.get('link_args', []))
  test(name, program,
    args: criterion_args,
    env: suite.get('env', []),
    depends: suite.get('depends', []),
    suite: suite.get('suite', []),
    timeout: suite.get('timeout', 180))
endforeach
