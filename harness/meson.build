harness_sources = []

subdir('compare')
subdir('config')
subdir('import')
subdir('verify')
subdir('measure')
subdir('results')
subdir('report')
subdir('tune')
subdir('hints')
subdir('cli')

# Static, so that the program can be copied to a GPU node that lacks it.
yaml = dependency('yaml-0.1', static: true)

harness_library = static_library('harness', harness_sources, dependencies: [kernels, yaml])
harness = declare_dependency(
  link_with: harness_library,
  include_directories: include_directories('.'),
  dependencies: [kernels, yaml],
)
