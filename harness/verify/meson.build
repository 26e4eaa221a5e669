harness_sources += files(
  'dump.c',
  'guards.c',
  'inputs.c',
  'labels.c',
  'safetensors.c',
  'trial.c',
  'verify.c',
)
