kernel_sources += files('match.c', 'parts.c', 'picks.c', 'planning.c')
