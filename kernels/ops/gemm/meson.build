kernel_sources += files('cublaslt.c', 'factors.c', 'hopper.c', 'hopper_launch.c', 'op.c', 'reference.c')
kernel_sources += have_cuda ? [] : files('cublaslt_absent.c')
kernel_sources += files('cublaslt_feed.c', 'hopper_tuning.c')
cuda_sources += files('cublaslt_algorithm.c', 'cublaslt_call.c')
device_sources += files(
  'coefficients.h',
  'cublaslt_feed.cu',
  'cublaslt_tiles.h',
  'decode.cu',
  'epilogue.cuh',
  'hopper.cu',
  'hopper.h',
  'hopper_loop.cuh',
  'hopper_split.cuh',
  'hopper_stages.cuh',
  'tile_order.h',
)

kernel_sources += files('narrow.c', 'narrow_tuning.c')
device_sources += files(
  'narrow.cu',
  'narrow_decode.cu',
  'narrow_geometry.h',
  'narrow_nvfp4.cuh',
  'narrow_nvfp4.h',
  'narrow_stage.cuh',
)

kernel_sources += files('portable.c', 'portable_launch.c', 'portable_tuning.c')
device_sources += files(
  'portable.cu',
  'portable_chores.cu',
  'portable_geometry.h',
  'portable_loop.cuh',
  'portable_ring.cuh',
  'portable_tile.cuh',
)
