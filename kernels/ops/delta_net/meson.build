kernel_sources += files('chunked.c', 'op.c', 'reference.c')
device_sources += files(
  'chunk.cuh',
  'chunks.h',
  'convolve.cu',
  'gate.cu',
  'geometry.h',
  'gradients.cu',
  'reference_gradients.h',
  'reference_passes.h',
  'scan.cu',
  'solve.cu',
  'walk.cuh',
)
