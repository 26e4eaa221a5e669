kernel_sources += files('keys.c', 'op.c', 'packing.c')
device_sources += files('samples.h', 'scores.h')

kernel_sources += files('reference.c', 'reference_sheet.c')
device_sources += files('reference_bands.h', 'reference_passes.h', 'reference_weights.h')

# What the GPU variants share.
kernel_sources += files('chores.c', 'packs.c', 'padding.c', 'phases.c')
device_sources += files(
  'chores.cu',
  'chores.h',
  'gradient_terms.cuh',
  'scores.cuh',
  'softmax.cuh',
  'store.cuh',
  'task.cuh',
  'weights.cuh',
  'work.h',
)

# The Hopper variant.
kernel_sources += files('hopper.c', 'tuning.c')
device_sources += files(
  'backward.cu',
  'backward_tiles.cuh',
  'forward.cu',
  'frame.cuh',
  'geometry.h',
  'query_gradient.cuh',
  'query_sums.cuh',
  'sums.cuh',
)

# The portable variant.
kernel_sources += files('portable.c', 'portable_tuning.c')
device_sources += files(
  'portable_dkdv.cu',
  'portable_dq.cu',
  'portable_forward.cu',
  'portable_frame.cuh',
  'portable_geometry.h',
  'portable_products.cuh',
)
