suites += {
  'pool': {
    'sources': files(
      'admission.c', 'config.c', 'hooks.c', 'host.c', 'interruption.c', 'rejection.c', 'resize.c',
      'scheduling.c', 'shutdown.c', 'stats.c', 'workers.c'),
    'c_args': ['-DPROJECT_VERSION="@0@"'.format(meson.project_version())],
  },
  'pool-stress': {'sources': files('stress.c')},
  'pool-memory': {
    'sources': files('memory.c'),
    # Static, so that the linker can redirect the library's allocations.
    'internal': true,
    'link_args': ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=mmap64'],
    'c_args': plain_build ? ['-DMEASURE_RESIDENT_SIZE'] : [],
  },
}

# Sanitizers and qemu-user do not support new threads in the child of a threaded process.
if plain_build
  test('pool-exit', executable('test-pool-exit', 'exit.c', dependencies: filch_dep), timeout: 60)
endif
