test('lm_loss', executable('test_lm_loss', 'test_lm_loss.c', '../verify/rig.c',
  dependencies: [harness, cmocka],
))
