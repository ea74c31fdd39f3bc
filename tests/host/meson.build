tour_sources = files('tour.c', 'tour_stops.c')

# After fork() in a threaded process, the sanitizers and qemu-user can hang on their own locks.
can_fork = get_option('b_sanitize') == 'none' and not meson.is_cross_build()

suites += {'host': {
  'sources': [files('rcu.c', 'scale.c', 'signals.c', 'stacks.c', 'traits.c'), tour_sources,
    can_fork ? files('bustle.c', 'fork.c') : []],
  'dependencies': [dependency('liburcu-bp'), cc.find_library('m')],
}}

if can_fork and not instrumented
  suites += {'liburcu': {'sources': files('liburcu.c'), 'dependencies': [dependency('dl')]}}
  handlers = executable('handlers', 'handlers.c', dependencies: [kit_dep, dependency('dl')])
  test('host-fork-handlers-first', handlers, args: [filch_shared, 'first'], timeout: 120)
  test('host-fork-handlers-last', handlers, args: [filch_shared, 'last'], timeout: 120)
  test('host-exit', executable('leaver', 'leaver.c', 'bustle.c',
    dependencies: [kit_dep, filch_dep]), timeout: 120)
  test('host-dlopen', executable('loader', 'loader.c', dependencies: [kit_dep, dependency('dl')]),
    args: filch_shared, timeout: 120)

  plugin_host = executable('plugin-host', 'plugin_host.c', dependencies: [kit_dep, dependency('dl')])
  plugin = shared_module('plugin', 'plugin.c', dependencies: filch_static_dep)
  sim_plugin = shared_module('sim-plugin', 'plugin.c', dependencies: filch_sim_static_dep)
  test('host-plugin-loads', plugin_host, args: ['load', plugin])
  test('host-plugin-unloads', plugin_host, args: ['unload', plugin])
  test('host-sim-plugin-loads', plugin_host, args: ['load', sim_plugin])
  test('host-sim-plugin-unloads', plugin_host, args: ['unload', sim_plugin])
endif

if plain_build
  expect_failure = find_program('../support/expect-failure')

  # Only the program is instrumented, as when a user links an installed filch.
  sanitized_tourist = executable('tourist-tsan', 'tourist.c', tour_sources,
    c_args: '-fsanitize=thread',
    link_args: '-fsanitize=thread',
    dependencies: [kit_dep, check_dep, filch_dep],
    override_options: 'optimization=1')
  test('host-tsan-is-quiet', sanitized_tourist, args: '3', timeout: 180)
  test('host-tsan-finds-a-race', expect_failure,
    args: ['ThreadSanitizer: data race', sanitized_tourist, 'race'])

  tourist = executable('tourist', 'tourist.c', tour_sources,
    dependencies: [kit_dep, check_dep, filch_dep])
  valgrind = find_program('valgrind')
  valgrind_args = ['--quiet', '--error-exitcode=9', '--fair-sched=yes', '--leak-check=full',
    '--show-leak-kinds=all', '--errors-for-leak-kinds=all', tourist]
  test('host-valgrind-is-quiet', valgrind, args: valgrind_args + '1', timeout: 180)
  test('host-valgrind-finds-a-leak', expect_failure,
    args: ['filch_pool_create', valgrind.full_path(), valgrind_args, 'leak'])
endif
