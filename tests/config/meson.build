config_fixture = static_library('config_fixture', 'fixture.c', dependencies: [harness, cmocka])

foreach name : ['keys', 'sweep', 'files']
  test('config-' + name, executable('test_' + name, 'test_' + name + '.c',
    link_whole: config_fixture,
    dependencies: [harness, cmocka],
  ), timeout: 120)
endforeach
