harness_sources += files(
  'comparison.c',
  'json.c',
  'junit.c',
  'matches.c',
  'notices.c',
  'table.c',
  'verdict.c',
)
