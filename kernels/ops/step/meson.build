kernel_sources += files('blueprint.c', 'keys.c', 'op.c', 'validate.c', 'variants.c', 'weights.c')
