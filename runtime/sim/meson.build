# filch-sim: the library's sources over another seam. It is three sets of objects.
#   native    the seam's own files, renamed by native.h, for threads outside a simulation
#   stepped   all the others, with a step at each atomic operation and their public calls renamed
#   the rest  the scheduler, and a wrapper for each public call
sim_calls = custom_target('sim-calls',
  input: subject_headers,
  output: ['inner_calls.h', 'wrappers.c'],
  command: [find_program('wrap_calls.py'), '@OUTPUT@', '@INPUT@'])

sim_args = library_args + ['-DFILCH_SIM']
sim_settings = library_settings + {'pic': true, 'build_by_default': false}

sim_native = static_library('sim-native', seam_sources,
  c_args: sim_args + ['-include', 'sim/native.h'],
  kwargs: sim_settings)

sim_scheduler = static_library('sim-scheduler', 'scheduler.c', 'system.c', 'threads.c', sim_calls[1],
  c_args: sim_args,
  kwargs: sim_settings)

# The tests build these once more, with a header of their own.
sim_stepped_sources = portable_sources + files('simulate.c') + [sim_calls[0]]
sim_stepped_args = sim_args + ['-include', 'runtime/sim/inner_calls.h', '-Wno-shadow']

filch_sim_static = static_library('filch-sim', sim_stepped_sources,
  link_whole: [sim_native, sim_scheduler],
  c_args: sim_stepped_args + ['-DFILCH_ATOMICS_HEADER="sim/atomics.h"'],
  # Its time goes on changing threads, and a debugger is often at hand.
  override_options: get_option('optimization') in ['2', '3'] ? ['optimization=1'] : [],
  pic: true,
  install: true,
  kwargs: library_settings)

filch_sim_shared = shared_library('filch-sim',
  link_whole: filch_sim_static,
  link_args: shared_link_args,
  link_depends: version_script,
  version: meson.project_version(),
  soversion: 0,
  install: true,
  kwargs: library_settings)

filch_sim_dep = declare_dependency(
  link_with: filch_sim_shared,
  include_directories: public_include,
  dependencies: threads_dep)
meson.override_dependency('filch-sim', filch_sim_dep)

import('pkgconfig').generate(
  name: 'filch-sim',
  description: 'filch with deterministic simulation, for tests',
  libraries: ['-L${libdir}', '-lfilch-sim', '-pthread'],
  libraries_private: private_libraries)
