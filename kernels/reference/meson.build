kernel_sources += files(
  'checker.c',
  'formula.c',
  'instruction.c',
  'intervals.c',
  'launch.c',
  'reference.c',
  'slabs.c',
  'temporaries.c',
  'variant.c',
)
device_sources += files(
  'draw.h',
  'formats.h',
  'formula.h',
  'grid.h',
  'instruction.cu',
  'instruction.h',
  'interval_passes.h',
  'matmul.h',
  'passes.cu',
  'passes.h',
  'strips.h',
)
