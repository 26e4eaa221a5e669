executable('steptune-scoped', 'scoped.c', dependencies: harness)
