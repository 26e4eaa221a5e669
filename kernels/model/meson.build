kernel_sources += files(
  'builtin.c',
  'config.c',
  'locate.c',
  'members.c',
  'model.c',
  'modules.c',
  'name.c',
  'refusals.c',
  'shapes.c',
)
