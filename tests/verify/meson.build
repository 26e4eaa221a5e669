foreach name : ['chain', 'checker', 'formulas', 'instruction', 'outlets', 'randomness', 'slabs', 'walk']
  test(name, executable('test_' + name, 'test_' + name + '.c', 'rig.c',
    dependencies: [harness, cmocka],
  ), suite: 'verify', timeout: 120)
endforeach

if have_cuda and add_languages('cpp', native: false, required: false)
  test('conversions', executable('test_conversions', 'test_conversions.cpp',
    cpp_args: cuda_arguments,
    include_directories: include_directories('../../kernels'),
  ), suite: 'verify')
else
  test('conversions (needs the CUDA toolkit and a C++ compiler)', find_program('sh'),
    args: ['-c', 'exit 77'],
    suite: 'verify',
  )
endif
