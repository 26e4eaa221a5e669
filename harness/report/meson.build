harness_sources += files(
  'block.c',
  'dashboards.c',
  'escape.c',
  'figures.c',
  'grid.c',
  'html.c',
  'page.c',
  'page_data.c',
  'picks.c',
  'recipes.c',
  'remarks.c',
  'report.c',
  'table.c',
  'training.c',
  'variants.c',
  'winners.c',
)

subdir('html')
