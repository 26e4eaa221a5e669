test('internal_keys', executable('test_internal_keys', 'test_internal_keys.c', '../verify/rig.c',
  dependencies: [harness, cmocka],
))

executable('dump_problems', 'dump_problems.c', dependencies: harness)
