kernel_sources += files(
  'adapters.c',
  'bias_gradient.c',
  'layer.c',
  'members.c',
  'op.c',
  'projection.c',
  'projection_reference.c',
  'projector.c',
  'reduction.c',
  'reference.c',
  'variants.c',
)
device_sources += files('bias_gradient.cu', 'reduction.cu', 'reduction_work.h')
