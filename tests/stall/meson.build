# The library once more, with a call at each atomic step.
if plain_build
  stepped_library = static_library('filch-stepped', library_sources,
    c_args: library_args + ['-DFILCH_ATOMICS_HEADER="stall/stepped_atomics.h"', '-Wno-shadow'],
    include_directories: [private_include, include_directories('..')],
    dependencies: library_deps,
    override_options: 'optimization=g')

  suites += {'stall': {
    'sources': files('stall.c', 'step.c'),
    'own_library': declare_dependency(
      link_with: stepped_library,
      include_directories: private_include,
      dependencies: library_deps),
    'link_args': '-Wl,--wrap=filch_sched_has_work',
    'timeout': 300,
  }}
elif cc.get_id() == 'clang'
  # Compiled only, so that clang-tidy knows how.
  static_library('stall', 'stall.c', 'step.c', dependencies: [filch_internal_dep, test_support_dep])
endif
