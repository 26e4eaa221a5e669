foreach name : ['coverage', 'devices']
  test(name, executable('test_' + name, 'test_' + name + '.c',
    c_args: '-DBLACKWELL_CONFIG="@0@"'.format(meson.project_source_root() / 'configs/blackwell.yaml'),
    dependencies: [harness, cmocka],
  ), suite: 'cards', timeout: 120)
endforeach
