test('split', executable('test_split', 'test_split.c', dependencies: [harness, cmocka]))

pretend_cards = declare_dependency(
  sources: files('cards.c'),
  link_args: ['-Wl,--wrap=machine_open', '-Wl,--wrap=survey', '-Wl,--wrap=measure_case'],
)
