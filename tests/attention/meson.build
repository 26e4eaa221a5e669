test('attention_check', executable('test_attention_check',
  'test_attention_check.c', 'flash_model.c', '../verify/rig.c',
  include_directories: include_directories('../verify'),
  dependencies: [harness, cmocka],
), suite: 'attention', timeout: 240)

test('attention_tuning', executable('test_attention_tuning', 'test_attention_tuning.c',
  dependencies: [kernels, cmocka],
), suite: 'attention')
