suites += {'observe': {'sources': files('sampling.c', 'snapshot.c', 'streams.c')}}

if not meson.is_cross_build()
  exhibit = executable('observe-exhibit', 'exhibit.c', dependencies: [kit_dep, check_dep, filch_dep])
  test('observe-formats', find_program('test_formats.py'),
    env: {'EXHIBIT': exhibit.full_path()},
    depends: exhibit,
    timeout: 120)
endif
