criterion_dep = dependency('criterion')

# One test at a time: in a parallel run, Criterion lets a short time-out erase a longer one.
criterion_args = ['--jobs=1', '--color=never']

emulator_args = []
if meson.is_cross_build()
  emulator = find_program('qemu-' + host_machine.cpu(), native: true)
  emulator_args = ['-DEMULATOR="@0@"'.format(emulator.full_path())]
endif
support_sources = files('criterion_qemu.c', 'criterion_tsan.c', 'kit.c')
test_support = static_library('test-support', support_sources, c_args: emulator_args)

# It calls whichever build of filch the program links.
helper_sources = files('check.c', 'pools.c', 'probe.c', 'scene.c', 'tasks.c', 'trail.c')
test_helpers = static_library('test-helpers', helper_sources,
  include_directories: public_include,
  dependencies: criterion_dep.partial_dependency(compile_args: true))

# test_support is linked whole, for it overrides C library calls that only Criterion makes.
# Tests include shared helpers as "support/name.h".
test_support_dep = declare_dependency(
  link_whole: test_support,
  link_with: test_helpers,
  include_directories: include_directories('..'),
  dependencies: [criterion_dep, threads_dep])

# The same on virtual time, with filch-sim. That is static, for the kit uses its os/ layer.
simulated_support_dep = declare_dependency(
  sources: support_sources + helper_sources + files('simulated.c'),
  compile_args: emulator_args + ['-DKIT_SIMULATED'],
  link_with: filch_sim_static,
  include_directories: [include_directories('..'), private_include],
  dependencies: [criterion_dep, library_deps])

# For whole programs, without Criterion. The sources take the flags of each program.
kit_dep = declare_dependency(
  sources: files('kit.c'),
  include_directories: [include_directories('..'), public_include],
  dependencies: threads_dep)
check_dep = declare_dependency(sources: files('check.c'))

# With a sanitizer's default options Criterion exits 0 after a report. Prove that ours do not.
planted_faults = {
  'thread': {'race': 'ThreadSanitizer: data race'},
  'address,undefined': {
    'leak': 'LeakSanitizer: detected memory leaks',
    'overflow': 'runtime error: signed integer overflow',
    'use_after_free': 'AddressSanitizer: heap-use-after-free',
  },
}.get(get_option('b_sanitize'), {})
if planted_faults.keys().length() > 0
  planted = executable('planted-faults', 'planted_faults.c', dependencies: test_support_dep)
  foreach fault, report : planted_faults
    test('sanitizer-fails-on-' + fault, find_program('expect-failure'),
      args: [report, planted, '--filter=planted/' + fault])
  endforeach
endif
