bench_tests = find_program('test_bench.py')
many_cpus = shared_module('many-cpus', 'many_cpus.c')
bench_env = {'FILCH_BENCH': filch_bench.full_path(), 'MANY_CPUS': many_cpus.full_path()}

bench_cases = ['Workloads']
if plain_build
  bench_cases += ['CommandLine', 'Drivers', 'SavedResults', 'Charts']
endif
if get_option('peers')
  bench_cases += 'Peers'
endif

foreach name : bench_cases
  test('bench-' + name.to_lower(), bench_tests,
    args: name,
    env: bench_env,
    depends: [filch_bench, many_cpus] + peer_programs,
    timeout: 180)
endforeach
