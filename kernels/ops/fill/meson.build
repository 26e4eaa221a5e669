kernel_sources += files('op.c')
device_sources += files('fill.cu', 'normal.h', 'reference_passes.h')
