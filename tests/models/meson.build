if instrumented or meson.is_cross_build()
  subdir_done()
endif
add_languages('cpp', native: false)

model_args = ['-DFILCH_ATOMICS_HEADER="operations.h"']
models = executable('models',
  'checker.cpp', 'main.cpp',
  'batch.c', 'capacity.c', 'ctl.c', 'deque.c', 'fence.c', 'fifo.c', 'forks.c', 'future.c', 'hold.c',
  'idle.c', 'lane.c', 'parts.c', 'tasks.c', 'timer.c',
  # Compiled for ThreadSanitizer and linked without it: checker.cpp supplies the hooks.
  c_args: model_args + ['-fsanitize=thread']
    + (plain_build ? ['--param=tsan-instrument-func-entry-exit=0'] : []),
  # Relacy switches stacks with longjmp(), which a fortified C library takes for an error.
  cpp_args: model_args + ['-U_FORTIFY_SOURCE'],
  include_directories: private_include,
  dependencies: dependency('ck').partial_dependency(compile_args: true),
  override_options: ['optimization=1', 'debug=false'],
  # Other builds only tell clang-tidy how to compile it.
  build_by_default: plain_build)

if plain_build
  test('models', models, timeout: 180)
  test('weaken', find_program('weaken'), args: models,
    suite: 'long', is_parallel: false, timeout: 300)
endif
