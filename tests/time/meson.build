# Not among the suites, because it needs the kit that is built for filch-sim.
test('virtual-time',
  executable('test-virtual-time',
    'keep_alive.c', 'periodic.c', 'priorities.c', 'spares.c',
    'timeouts.c', 'timers.c', 'waits.c', '../rules/ways.c',
    dependencies: simulated_support_dep),
  args: criterion_args,
  timeout: 180)
