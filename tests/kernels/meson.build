foreach name : ['attention_work', 'hopper', 'layer_plans', 'narrow', 'portable', 'tile_order']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [kernels, cmocka]))
endforeach

test('ops', executable('test_ops', 'test_ops.c', dependencies: [example_op, kernels, cmocka]),
  timeout: 300,
)
