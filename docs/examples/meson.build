# Each example is NAME.c, a whole program that checks its own result. The tests build and run them.
examples = ['build_graph', 'compressor', 'connections', 'growth', 'hash_folder', 'heartbeat',
  'hedged_request', 'merge_sort', 'observing', 'retry']
example_libraries = {'compressor': dependency('zlib'), 'hash_folder': dependency('zlib')}
example_args = {'build_graph': ['-j', '2'], 'hash_folder': [meson.current_source_dir()]}

foreach name : examples
  test('example-' + name,
    executable('example-' + name, name + '.c',
      dependencies: [filch_dep, threads_dep, example_libraries.get(name, [])]),
    args: example_args.get(name, []),
    timeout: 60)
endforeach

test('example-simulation',
  executable('example-simulation', 'simulation.c', dependencies: filch_sim_dep), timeout: 60)

server = executable('example-server', 'server.c', dependencies: [filch_dep, threads_dep])
if not meson.is_cross_build()
  test('example-server', find_program('test_server.py'),
    env: {'SERVER': server.full_path()}, depends: server, timeout: 180)
endif

# Clients of other libraries, which are neither instrumented nor installed for a cross build.
if not instrumented and not meson.is_cross_build()
  fftw_and_jxl = executable('example-fftw_and_jxl', 'fftw_and_jxl.c', dependencies: [
    filch_dep, cc.find_library('fftw3_threads'), dependency('fftw3'),
    dependency('libjxl'), dependency('libjxl_threads')])
  uv_server = executable('example-uv_server', 'uv_server.c',
    dependencies: [filch_dep, dependency('libuv'), dependency('zlib')])
  if plain_build
    test('example-fftw_and_jxl', fftw_and_jxl, timeout: 60)
    test('example-uv_server', find_program('test_uv_server.py'),
      env: {'SERVER': uv_server.full_path()}, depends: uv_server, timeout: 60)
  endif
endif
