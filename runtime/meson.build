# What filch-sim replaces inside a simulation.
seam_sources = files(
  'os/clock.c',
  'os/cpus.c',
  'os/futex.c',
  'os/membarrier.c',
  'os/pages.c',
  'os/pause.c',
  'os/resident.c',
  'os/thread.c',
  'os/traits.c',
  'base/rcu.c',
  'base/spin.c',
)
portable_sources = files(
  'base/parking_lot.c',
  'base/slab.c',
  'base/thread_number.c',
  'sched/compact.c',
  'sched/context.c',
  'sched/fork.c',
  'sched/priority.c',
  'sched/push.c',
  'sched/remove.c',
  'sched/sched.c',
  'sched/take.c',
  'sched/wheel.c',
  'pool/activity.c',
  'pool/callback_threads.c',
  'pool/config.c',
  'pool/create.c',
  'pool/drop.c',
  'pool/ending.c',
  'pool/enqueue.c',
  'pool/executor.c',
  'pool/forking.c',
  'pool/held.c',
  'pool/here.c',
  'pool/interrupt.c',
  'pool/liveness.c',
  'pool/process.c',
  'pool/reclaim.c',
  'pool/reject.c',
  'pool/release.c',
  'pool/run.c',
  'pool/search.c',
  'pool/shared.c',
  'pool/shutdown.c',
  'pool/signal.c',
  'pool/spares.c',
  'pool/stats.c',
  'pool/status.c',
  'pool/stolen_fork.c',
  'pool/threads.c',
  'pool/timer_thread.c',
  'pool/unwind.c',
  'pool/wait.c',
  'pool/workers.c',
  'tasks/await.c',
  'tasks/completions.c',
  'tasks/copy.c',
  'tasks/dependency.c',
  'tasks/end.c',
  'tasks/future.c',
  'tasks/group.c',
  'tasks/group_wait.c',
  'tasks/help.c',
  'tasks/invoke.c',
  'tasks/join.c',
  'tasks/labels.c',
  'tasks/loop.c',
  'tasks/mailbox.c',
  'tasks/member.c',
  'tasks/promise.c',
  'tasks/ready.c',
  'tasks/reduce.c',
  'tasks/schedule.c',
  'tasks/slice.c',
  'tasks/submit.c',
  'tasks/task.c',
  'tasks/tie.c',
  'tasks/timeout.c',
  'observe/held.c',
  'observe/histogram.c',
  'observe/metrics.c',
  'observe/observatory.c',
  'observe/sampling.c',
  'observe/snapshot.c',
  'observe/text.c',
  'observe/trace.c',
)
library_sources = seam_sources + portable_sources

public_include = include_directories('include')
private_include = [root_include, include_directories('.'), public_include]
library_deps = [dependency('liburcu-bp'), dependency('ck'), threads_dep]
needs_libm = host_machine.cpu_family() not in ['x86_64', 'aarch64'] # for os/fp_mode.h
if needs_libm
  library_deps += cc.find_library('m')
endif

library_args = [
  '-DFILCH_VERSION="@0@"'.format(meson.project_version()),
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wvla',
] + cc.get_supported_arguments(
  '-fno-semantic-interposition',
  '-fno-plt',
  # gcc warns of each fence under ThreadSanitizer; ours only order a store before a load.
  '-Wno-tsan',
)
if get_option('tests')
  library_args += '-DFILCH_ASSERTIONS'
endif
if cc.get_id() == 'gcc'
  # By default it runs out of room for inlining, and leaves calls to one-line atomics in hot paths.
  library_args += ['--param=inline-unit-growth=300', '--param=large-function-growth=400']
endif
if host_machine.cpu_family() == 'x86_64'
  # Lets a prefetch ask for a line in order to write it. Older processors treat that as a no-op.
  library_args += '-mprfchw'
  # gcc would clear a frame or a task with `rep stos`, which takes longer to start than a call.
  library_args += cc.get_supported_arguments('-mstringop-strategy=libcall')
endif

# The submit path reads thread-locals. The initial-exec model makes each read one load, but a module
# that uses it must fit all its thread-locals into the loader's small static reserve.
if cc.get_define('__GLIBC__', prefix: '#include <limits.h>') != ''
  shared_tls_args = ['-ftls-model=initial-exec']
  # An archive may become part of a plug-in, so it keeps the default model, which the linker relaxes
  # in an executable. Not descriptors: on x86-64 before glibc 2.40, their slow path clobbers vector
  # registers (glibc bug 31372).
  static_tls_args = []
else
  # musl has no such reserve, and its dlopen() refuses initial-exec. Descriptors are the next best.
  shared_tls_args = cc.get_supported_arguments('-mtls-dialect=gnu2')
  static_tls_args = shared_tls_args
endif

library_settings = {
  'include_directories': private_include,
  'dependencies': library_deps,
  # filch.h makes its own declarations visible again.
  'gnu_symbol_visibility': 'hidden',
}

# Plain machine code, so that any compiler can link it.
filch_static = static_library('filch', library_sources,
  c_args: library_args + static_tls_args,
  pic: true,
  install: true,
  kwargs: library_settings)

# Link-time optimisation inlines across the layers.
lto_args = [cc.get_id() == 'gcc' ? '-flto=auto' : '-flto']
use_lto = (not instrumented and get_option('optimization') not in ['0', 'g']
  and cc.links('int main(void) { return 0; }', args: lto_args, name: 'link-time optimisation'))
shared_args = shared_tls_args + (use_lto ? lto_args : [])

version_script = meson.current_source_dir() / 'filch.map'
shared_link_args = [
  '-Wl,--version-script=' + version_script,
  '-Wl,-Bsymbolic-functions',
  # Threads that have submitted run our destructors when they exit, even after dlclose().
  '-Wl,-z,nodelete',
]
filch_shared = shared_library('filch', library_sources,
  c_args: library_args + shared_args,
  link_args: shared_args + shared_link_args,
  link_depends: version_script,
  version: meson.project_version(),
  soversion: 0,
  install: true,
  kwargs: library_settings)

umbrella_header = files('include/filch.h')
# In the order in which filch.h(3) presents them.
subject_headers = files(
  'include/filch/base.h',
  'include/filch/status.h',
  'include/filch/clock.h',
  'include/filch/hooks.h',
  'include/filch/config.h',
  'include/filch/pool.h',
  'include/filch/promise.h',
  'include/filch/execute.h',
  'include/filch/task.h',
  'include/filch/future.h',
  'include/filch/invoke.h',
  'include/filch/completions.h',
  'include/filch/group.h',
  'include/filch/parallel.h',
  'include/filch/current.h',
  'include/filch/stats.h',
  'include/filch/snapshot.h',
  'include/filch/trace.h',
)
install_headers(umbrella_header)
sim_header = files('include/filch/sim.h')
install_headers(subject_headers, sim_header, 'include/filch/linkage.h', subdir: 'filch')

filch_dep = declare_dependency(
  link_with: filch_shared,
  include_directories: public_include,
  dependencies: threads_dep)
filch_static_dep = declare_dependency(
  link_with: filch_static,
  include_directories: public_include,
  dependencies: threads_dep)
# The first also answers a parent project that does not say which it wants.
meson.override_dependency('filch', filch_dep, static: false)
meson.override_dependency('filch', filch_static_dep, static: true)

# For tests of the parts that filch.h does not declare.
filch_internal_dep = declare_dependency(
  link_with: filch_static,
  include_directories: private_include,
  dependencies: library_deps)

# Spelled out: derived from the targets, they would hand users our dependencies' compiler flags.
private_libraries = ['-lurcu-bp', '-lurcu-common', '-lck'] + (needs_libm ? ['-lm'] : [])
import('pkgconfig').generate(
  name: 'filch',
  description: 'Lock-free executor for C',
  libraries: ['-L${libdir}', '-lfilch', '-pthread'],
  libraries_private: private_libraries)

subdir('sim')
