kernel_sources += files('builtin.c', 'model.c', 'modules.c', 'name.c')
