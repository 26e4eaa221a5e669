kernel_sources += files('op.c')
device_sources += files('reference_passes.h', 'soft_cap.cu')
