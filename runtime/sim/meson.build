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

# The shared library has objects of its own, for it reads thread-locals in another way.
sim_parts = {}
foreach kind, tls_args : {'static': static_tls_args, 'shared': shared_tls_args}
  sim_parts += {kind: [
    static_library('sim-native-' + kind, seam_sources,
      c_args: sim_args + tls_args + ['-include', 'sim/native.h'],
      kwargs: sim_settings),
    static_library('sim-scheduler-' + kind, 'scheduler.c', 'system.c', 'threads.c', sim_calls[1],
      c_args: sim_args + tls_args,
      kwargs: sim_settings),
  ]}
endforeach

# The tests build these once more, with a header of their own.
sim_stepped_sources = portable_sources + files('simulate.c') + [sim_calls[0]]
sim_stepped_args = sim_args + ['-include', 'runtime/sim/inner_calls.h', '-Wno-shadow']

sim_library_args = sim_stepped_args + ['-DFILCH_ATOMICS_HEADER="sim/atomics.h"']
sim_library_settings = library_settings + {
  # Its time goes on changing threads, and a debugger is often at hand.
  'override_options': get_option('optimization') in ['2', '3'] ? ['optimization=1'] : [],
  'install': true,
}

filch_sim_static = static_library('filch-sim', sim_stepped_sources,
  link_whole: sim_parts['static'],
  c_args: sim_library_args + static_tls_args,
  pic: true,
  kwargs: sim_library_settings)

filch_sim_shared = shared_library('filch-sim', sim_stepped_sources,
  link_whole: sim_parts['shared'],
  c_args: sim_library_args + shared_tls_args,
  link_args: shared_link_args,
  link_depends: version_script,
  version: meson.project_version(),
  soversion: 0,
  kwargs: sim_library_settings)

filch_sim_dep = declare_dependency(
  link_with: filch_sim_shared,
  include_directories: public_include,
  dependencies: threads_dep)
filch_sim_static_dep = declare_dependency(
  link_with: filch_sim_static,
  include_directories: public_include,
  dependencies: threads_dep)
meson.override_dependency('filch-sim', filch_sim_dep, static: false)
meson.override_dependency('filch-sim', filch_sim_static_dep, static: true)

import('pkgconfig').generate(
  name: 'filch-sim',
  description: 'filch with deterministic simulation, for tests',
  libraries: ['-L${libdir}', '-lfilch-sim', '-pthread'],
  libraries_private: private_libraries)
