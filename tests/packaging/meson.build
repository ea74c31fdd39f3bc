project('filch-packaging')

# A project of its own, so that `meson test` can order, time and report the checks without
# building the library first. tests/run gives it an empty folder in FILCH_PACKAGING_WORK.
check = find_program('check')
test('tarball', check, args: 'tarball', priority: 1, is_parallel: false, timeout: 300)
foreach name : [
  'debian', 'subproject', 'abi', 'shared', 'static', 'header', 'symbols', 'man', 'cmake',
  'thread_locals', '32_bit',
]
  test(name, check, args: name, timeout: 300)
endforeach
