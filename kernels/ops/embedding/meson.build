kernel_sources += files('op.c', 'reference.c')
device_sources += files('embedding.cu', 'reference_passes.h')
