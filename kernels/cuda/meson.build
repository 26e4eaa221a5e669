kernel_sources += files('binary.c', 'cache.c', 'products.c', 'signature.c')
kernel_sources += have_cuda ? [] : files('absent.c')
cuda_sources += files(
  'compiler.c',
  'cublaslt.c',
  'driver.c',
  'gpu.c',
  'launch.c',
  'stand_ins.c',
  'unit.c',
)
device_sources += files('libc.cuh', 'probe.cuh')
