test('minor', executable('test_minor',
  'bench.c', 'test_columns.c', 'test_embedding.c', 'test_fill.c', 'test_minor.c', 'test_optimizer.c',
  '../verify/rig.c',
  dependencies: [harness, cmocka],
), timeout: 300)
