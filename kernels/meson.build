# Each folder adds its host code to these, and the text that NVRTC compiles to device_sources.
kernel_sources = files('steptune.c')
cuda_sources = []  # host code that needs the toolkit's headers
device_sources = []

subdir('core')
subdir('cuda')
subdir('device')
subdir('reference')
subdir('ops')
subdir('model')
subdir('user')
subdir('picks')

if have_cuda
  kernel_sources += cuda_sources
  kernel_sources += custom_target('device_sources',
    input: device_sources,
    output: 'device_sources.c',
    command: [embed, 'table', '@OUTPUT@', meson.current_source_dir(), '@INPUT@'],
  )
endif

system_libraries = [cc.find_library('m'), cc.find_library('dl'), dependency('threads')]

# Static, so that what is built can be copied to a GPU node that lacks it.
jansson = dependency('jansson', static: true)

kernels_library = static_library('kernels', kernel_sources,
  c_args: '-DST_LIBRARY_VERSION="@0@"'.format(meson.project_version()),
  gnu_symbol_visibility: 'hidden',
  dependencies: jansson.partial_dependency(compile_args: true, includes: true),
)
kernels = declare_dependency(
  link_with: kernels_library,
  include_directories: include_directories('.'),
  dependencies: [system_libraries, jansson],
)

# Of the same code, this exports only what steptune.h declares.
hide_jansson = ['-Wl,--exclude-libs,libjansson.a', '-Wl,--wrap=stdin']
embeds_jansson = cc.links('''
  #include <jansson.h>
  __attribute__((visibility("hidden"))) void *__wrap_stdin;
  void *parse(const char *text) { return json_pack("o", json_loads(text, 0, 0)); }''',
  args: ['-shared', '-fPIC', hide_jansson],
  dependencies: jansson,
  name: 'a shared library with jansson inside',
)
libsteptune = shared_library('steptune', embeds_jansson ? 'static_jansson.c' : [],
  link_whole: kernels_library,
  link_args: embeds_jansson ? hide_jansson : [],
  dependencies: [system_libraries, embeds_jansson ? jansson : cc.find_library('jansson')],
  version: meson.project_version(),
  install: true,
)
install_headers('steptune.h')
# Callers need nothing else, whichever way jansson is linked, and no LD_LIBRARY_PATH. nvcc takes
# -Xlinker, but not -Wl.
run_path = get_option('prefix') == '/usr' ? [] : ['-Xlinker', '-rpath=${libdir}']
import('pkgconfig').generate(
  name: 'steptune',
  version: meson.project_version(),
  libraries: ['-L${libdir}', '-lsteptune', run_path],
  description: 'Transformer training kernels in bf16, FP8 and NVFP4',
)
