bench_include = include_directories('.')
peer_dir = get_option('libexecdir') / 'filch-bench'

# Adapters jump straight into their libraries; see driver/adapter.h.
bench_args = ['-fno-plt', '-Wno-missing-field-initializers']

# The kernels, compiled once, so that every C and C++ pool runs the same machine code.
driver_lib = static_library('bench-driver',
  'driver/driver.c',
  'driver/fork_jobs.c',
  'driver/futures.c',
  'driver/groups.c',
  'driver/loops.c',
  'driver/priorities.c',
  'driver/request.c',
  'driver/tally.c',
  'driver/tasks.c',
  'driver/timers.c',
  'driver/turn.c',
  c_args: bench_args,
  pic: false,
  include_directories: bench_include)
driver_dep = declare_dependency(
  link_with: driver_lib,
  compile_args: bench_args,
  include_directories: bench_include,
  dependencies: threads_dep)

up_from_bindir = ''
foreach part : get_option('bindir').split('/')
  up_from_bindir += '../'
endforeach

installed_rpath = '$ORIGIN/' + up_from_bindir + get_option('libdir')

filch_bench = executable('filch-bench',
  'baseline/future.c',
  'baseline/group.c',
  'baseline/heap.c',
  'baseline/pool.c',
  'baseline/ring.c',
  'harness/compare.c',
  'harness/machine.c',
  'harness/main.c',
  'harness/measure.c',
  'harness/options.c',
  'harness/pools.c',
  'harness/process.c',
  'harness/results.c',
  'harness/sweep.c',
  'harness/table.c',
  'harness/wide.c',
  'harness/workloads.c',
  'pools/filch.c',
  'pools/filch_calls.c',
  'pools/mutex.c',
  'pools/serial.c',
  c_args: [
    '-DCOMPILER="@0@ @1@"'.format(cc.get_id(), cc.version()),
    '-DPEERS_FROM_BINDIR="@0@"'.format(up_from_bindir + peer_dir),
  ],
  dependencies: [driver_dep, filch_dep, dependency('jansson'), cc.find_library('m')],
  # Under a private prefix, too, it must find the library that was installed with it.
  install_rpath: get_option('prefix') == '/usr' ? '' : installed_rpath,
  install: true)

install_man('filch-bench.1')

peer_programs = []
if get_option('peers')
  subdir('peers')
endif

subdir('counts')
