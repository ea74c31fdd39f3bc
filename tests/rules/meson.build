suites += {
  'rules': {
    'sources': files('callbacks.c', 'interruption.c', 'spares.c', 'thread_exit.c', 'waits.c',
      'ways.c'),
    'timeout': 300,
  },
  'footprint': {'sources': files('memory.c'), 'timeout': 300},
}
