harness_sources += files('axolotl.c', 'import.c', 'modules.c', 'recipe.c', 'unmodelled.c')
