foreach name : ['attention_work', 'layer_plans', 'narrow', 'portable', 'tile_order']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [kernels, cmocka]))
endforeach
