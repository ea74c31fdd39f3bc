# These run twice: on real threads, and under filch-sim's schedules.
server_sources = files('after.c', 'bind.c', 'copies.c', 'promises.c', 'release.c', 'shared.c')

suites += {
  'server': {'sources': [server_sources, can_fork ? files('fork.c') : []]},
  'server-faults': {
    'sources': files('shortages.c', '../faults/inject.c'),
    'internal': true,
    'link_args': suites['faults']['link_args'],
  },
}

test('server-virtual-time',
  executable('test-server-virtual-time', server_sources,
    'deadlines.c', 'held.c', 'start_within.c', 'stop_repeating.c',
    dependencies: simulated_support_dep),
  args: criterion_args,
  timeout: 180)
