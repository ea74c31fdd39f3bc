# Each peer is a driver of its own. One that cannot be found is left out.
add_languages('cpp', native: false)
cxx = meson.get_compiler('cpp')

extra_prefix = get_option('peer_prefix')
extra_args = extra_prefix == '' ? [] : ['-idirafter', extra_prefix / 'include']
extra_dirs = extra_prefix == '' ? [] : [extra_prefix / 'lib']
extra_dep = declare_dependency(compile_args: extra_args)

peers = {
  'tbb': {
    'sources': 'tbb.cpp',
    'dependencies': [dependency('tbb', version: '>=2021.6', required: false)],
  },
  'openmp': {
    'sources': 'openmp.c',
    'dependencies': [dependency('openmp', language: 'c', required: false)],
  },
  'glib': {'sources': 'glib.c', 'dependencies': [dependency('glib-2.0', required: false)]},
}

if cxx.has_header('boost/asio/thread_pool.hpp')
  peers += {'asio': {'sources': 'asio.cpp'}}
endif

if cxx.has_header('taskflow/core/task_group.hpp', args: extra_args)
  peers += {
    'taskflow': {
      'sources': 'taskflow.cpp',
      'dependencies': [extra_dep],
      'options': ['cpp_std=c++20'],
    },
  }
endif

if cc.has_header('dispatch/dispatch.h', args: extra_args)
  peers += {
    'dispatch': {
      'sources': 'dispatch.c',
      'dependencies': [extra_dep, cc.find_library('dispatch', dirs: extra_dirs, required: false)],
      'rpath': ':'.join(extra_dirs),
    },
  }
endif

crate_registry = '/usr/share/cargo/registry'
cargo = find_program('cargo', required: false)
crates = run_command('sh', '-c', 'ls -d "$0"/rayon-1* "$0"/tokio-1*', crate_registry, check: false)
if cargo.found() and crates.returncode() == 0
  subdir('rust')
  peers += {
    'rust': {
      'sources': ['rust.c', rust_lib],
      'dependencies': [dependency('dl'), cc.find_library('m')],
    },
  }
endif

foreach name, peer : peers
  found = true
  foreach needed : peer.get('dependencies', [])
    found = found and needed.found()
  endforeach
  if found
    peer_programs += executable('peer-' + name, peer['sources'],
      dependencies: [driver_dep] + peer.get('dependencies', []),
      override_options: ['debug=false', 'b_ndebug=true'] + peer.get('options', []),
      install: true,
      install_dir: peer_dir,
      install_rpath: peer.get('rpath', ''))
  endif
endforeach

javac = find_program('javac', required: false, version: '>=17')
if javac.found()
  peer_programs += custom_target('peer-jdk.jar',
    input: [
      'jdk/Forks.java', 'jdk/Peer.java', 'jdk/Priorities.java', 'jdk/Tally.java', 'jdk/Tasks.java',
      'jdk/Timers.java', 'jdk/Turn.java',
    ],
    output: 'peer-jdk.jar',
    command: [
      'sh', '-c', '"$@" && jar --create --file "${0%.p}" --main-class Peer -C "$0" .',
      '@PRIVATE_DIR@', javac, '-Xlint:all', '-d', '@PRIVATE_DIR@', '@INPUT@',
    ],
    install: true,
    install_dir: peer_dir)
  peer_programs += import('fs').copyfile('jdk/peer-jdk', install: true, install_dir: peer_dir)
endif
