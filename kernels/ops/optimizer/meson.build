kernel_sources += files('adamw.c', 'gradient_norm.c', 'optimizer.c')
device_sources += files('constants.h', 'optimizer.cu', 'reference_passes.h')
