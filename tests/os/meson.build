suites += {'cpus': {
  'sources': files('cpus.c', 'pause.c'),
  'internal': true,
  'link_args': ['-Wl,--wrap=sched_getaffinity'],
}}
