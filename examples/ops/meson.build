# steptune with soft_cap among its ops, as if that folder were in kernels/ops/. The tests run it.
kernels_device_sources = device_sources
kernel_sources = []
device_sources = []
subdir('soft_cap')

# These two tables take the place of the library's.
kernel_sources += configure_file(
  input: op_list,
  output: 'list.c',
  configuration: {'NAMES': ') X('.join(['soft_cap'] + op_names)},
)
if have_cuda
  kernel_sources += custom_target('example_device_sources',
    output: 'device_sources.c',
    command: [
      embed, 'table', '@OUTPUT@',
      meson.project_source_root() / 'kernels', kernels_device_sources,
      meson.project_source_root() / 'examples', device_sources,
    ],
  )
endif

example_op = declare_dependency(
  link_whole: static_library('example_op', kernel_sources,
    include_directories: include_directories('..'),
    dependencies: kernels.partial_dependency(includes: true),
  ),
)
executable('steptune-soft-cap', harness_main, dependencies: [example_op, harness])
