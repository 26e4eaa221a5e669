harness_sources += files(
  'baseline.c',
  'docket.c',
  'dump.c',
  'guards.c',
  'inputs.c',
  'labels.c',
  'safetensors.c',
  'trial.c',
  'verify.c',
  'walk.c',
)
