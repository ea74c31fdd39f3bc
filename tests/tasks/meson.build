task_suites = {
  'futures': files('futures.c', 'cancel.c', 'waits.c', 'invoke.c', 'completions.c'),
  'groups': files('groups.c', 'dependencies.c'),
  'fork-join': files('forks.c', 'loops.c'),
  'timers': files('timers.c', 'periodic.c'),
  'task-stress': files('stress.c'),
}
if plain_build
  task_suites += {'task-costs': files('costs.c')}
endif
foreach name, sources : task_suites
  suites += {name: {'sources': sources}}
endforeach
suites += {'wheel': {'sources': files('wheel.c'), 'internal': true}}

if get_option('b_sanitize').contains('address')
  test('use-after-release', find_program('../support/expect-failure'),
    args: ['ERROR: AddressSanitizer',
      executable('use-after-release', 'use_after_release.c', dependencies: filch_dep)])
endif
