kernel_sources += files(
  'dequantize.c',
  'op.c',
  'outlet.c',
  'outlet_launches.c',
  'outlet_reference.c',
  'reference.c',
  'tiled.c',
)
device_sources += files(
  'chores.cu',
  'copy.h',
  'decode.cuh',
  'decode.h',
  'delivery.h',
  'dequantize.cu',
  'outlet.cuh',
  'passes.cuh',
  'patch.cuh',
  'small.cu',
  'tiled.cu',
  'tiled.h',
)
