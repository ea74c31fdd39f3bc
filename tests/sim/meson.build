story_deps = [kit_dep, check_dep, filch_sim_dep]
storyteller_sources = files('storyteller.c', 'story.c')
storyteller = executable('storyteller', storyteller_sources, tour_sources, dependencies: story_deps)

suites += {'sim': {
  'sources': [files('boundary.c', 'bugs.c', 'clock.c', 'failures.c', 'replay.c', 'simulated.c',
    'story.c', 'threads.c'), tour_sources, can_fork ? files('processes.c') : []],
  'own_library': filch_sim_dep,
  'env': {'STORYTELLER': storyteller.full_path()},
  'depends': storyteller,
  'timeout': 300,
}}

if plain_build
  # Only the program is instrumented, as when a user links an installed filch-sim.
  foreach sanitizer, mistake : {
    'address': ['leak', 'LeakSanitizer: detected memory leaks'],
    'thread': ['race', 'ThreadSanitizer: data race'],
  }
    sanitized = executable('storyteller-' + sanitizer, storyteller_sources, tour_sources,
      c_args: '-fsanitize=' + sanitizer,
      link_args: '-fsanitize=' + sanitizer,
      dependencies: story_deps,
      override_options: 'optimization=1')
    test('sim-@0@-is-quiet'.format(sanitizer), sanitized, args: 'all', timeout: 180)
    test('sim-@0@-finds-a-@1@'.format(sanitizer, mistake[0]), expect_failure,
      args: [mistake[1], sanitized, mistake[0]])
  endforeach
endif
