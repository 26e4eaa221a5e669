kernel_sources += files('cublaslt.c', 'elementwise.c', 'hopper.c', 'op.c', 'portable.c', 'reference.c')
device_sources += files(
  'code_packer.cuh',
  'elementwise.cu',
  'finisher.cuh',
  'function.h',
  'handover.cuh',
  'hopper.cu',
  'hopper.h',
  'octets.cuh',
  'portable.cu',
  'reference_passes.h',
  'tile_packer.cuh',
)
