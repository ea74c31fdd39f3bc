# filch-sim once more, with small blocks, and with steps that can stall. One thread runs at a time,
# so ThreadSanitizer would find nothing; an emulator would take too long.
if meson.is_cross_build() or get_option('b_sanitize') == 'thread'
  subdir_done()
endif

small_sim = static_library('small-sim', sim_stepped_sources,
  c_args: sim_stepped_args + ['-DFILCH_ATOMICS_HEADER="programs/steps.h"'],
  link_whole: sim_parts['static'],
  include_directories: [private_include, include_directories('..')],
  dependencies: library_deps,
  override_options: 'optimization=g')

wrap_args = []
foreach name : ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'strdup', 'free', 'mmap64', 'munmap',
    'filch_sim_quarantine', 'filch_thread_stack_is_low']
  wrap_args += '-Wl,--wrap=' + name
endforeach

programs = executable('random-programs',
  'actor.c', 'completions.c', 'forks.c', 'generate.c', 'groups.c', 'level.c', 'machine.c', 'main.c',
  'model.c', 'pools.c', 'print.c', 'rest.c', 'run.c', 'shrink.c', 'tasks.c',
  c_args: '-Wno-missing-field-initializers',
  link_with: small_sim,
  link_args: wrap_args,
  include_directories: private_include,
  dependencies: [kit_dep, library_deps, cc.find_library('m')])

# Each build takes seeds of its own.
first = plain_build ? 0 : 100000 * (1 + instrumented.to_int())
test('programs', programs,
  args: ['--first', first.to_string(), '--count', plain_build ? '40000' : '4000'],
  timeout: 600)
if plain_build
  test('a-million-programs', programs,
    args: ['--first', '1000000', '--count', '1000000', '--jobs', '2'],
    suite: 'long', is_parallel: false, timeout: 600)
  test('planted-faults', find_program('plant-faults'), suite: 'long', is_parallel: false, timeout: 600)
endif
