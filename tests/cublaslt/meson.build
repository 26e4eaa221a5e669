if have_cuda
  bench = static_library('cublaslt_bench', 'bench.c', 'stand_in.c', 'stand_in_factors.c',
    dependencies: [kernels.partial_dependency(compile_args: true, includes: true), cmocka],
  )
  foreach name : ['calls', 'cards']
    test(name, executable('test_' + name, 'test_' + name + '.c',
      link_with: bench,
      dependencies: [kernels, cmocka],
    ), suite: 'cublaslt', timeout: 120)
  endforeach
else
  test('cublaslt (needs the CUDA toolkit)', find_program('sh'), args: ['-c', 'exit 77'])
endif
