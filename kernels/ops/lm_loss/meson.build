kernel_sources += files('chores.c', 'cross_entropy.c', 'op.c', 'reference.c', 'variants.c')
device_sources += files(
  'chores.cu',
  'one_read.cu',
  'reference_passes.h',
  'token.cuh',
  'two_reads.cu',
)
