kernel_sources += files(
  'blueprint.c',
  'draft.c',
  'keys.c',
  'mixers.c',
  'op.c',
  'validate.c',
  'variants.c',
  'weights.c',
)
