kernel_sources += files('minor.c')
device_sources += files('octet.cuh', 'octet.h')
