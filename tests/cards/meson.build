foreach name : ['devices']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [harness, cmocka]),
    suite: 'cards', timeout: 120)
endforeach
