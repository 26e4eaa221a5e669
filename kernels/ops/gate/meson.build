kernel_sources += files('op.c')
device_sources += files('gate.cu', 'reference_passes.h')
