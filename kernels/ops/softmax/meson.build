kernel_sources += files('op.c', 'reference.c', 'rows.c', 'variants.c')
device_sources += files(
  'arithmetic.h',
  'geometry.h',
  'one_read.cu',
  'reference_passes.h',
  'row.cuh',
  'three_pass.cu',
)
