project('steptune', 'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-ffp-contract=off',  # scale arithmetic must round as the GPU's does
  '-fno-strict-aliasing',  # settings are read and written through each op's own struct
  '-Wshadow', '-Wvla', '-Wstrict-prototypes', '-Wmissing-prototypes',
  language: 'c',
)

# Only the toolkit's headers are needed: its libraries are loaded at run time.
fs = import('fs')
cuda_roots = []
if get_option('cuda') == 'auto'
  cuda_roots += run_command('sh', '-c', 'echo "$CUDA_HOME"', check: true).stdout().strip()
  cuda_roots += run_command('sh', '-c',
    'nvcc=$(command -v nvcc) && nvcc=$(readlink -f "$nvcc") && echo "${nvcc%/bin/nvcc}"',
    check: false,
  ).stdout().strip()
  cuda_roots += ['/usr/local/cuda', '/usr']
elif get_option('cuda') != 'none'
  cuda_roots += get_option('cuda')
endif

cuda_root = ''
cuda_version = 0
cuda_arguments = []
foreach root : cuda_roots
  folders = []
  foreach folder : ['include', 'targets' / host_machine.cpu_family() + '-linux/include',
                    'extras/CUPTI/include']
    if root != '' and fs.is_dir(root / folder)
      folders += root / folder
    endif
  endforeach

  arguments = []
  headers = {}
  foreach folder : folders
    arguments += folder == '/usr/include' ? [] : ['-isystem' + folder]
    foreach header : ['cuda.h', 'nvrtc.h', 'cublasLt.h', 'cupti.h']
      headers += fs.is_file(folder / header) ? {header: true} : {}
    endforeach
  endforeach
  if headers.keys().length() < 4
    continue
  endif

  version = cc.get_define('CUDA_VERSION', prefix: '#include <cuda.h>', args: arguments).to_int()
  if version >= 12090
    cuda_root = root
    cuda_version = version
    cuda_arguments = arguments
    break
  endif
endforeach

have_cuda = cuda_root != ''
cuda_needs = 'cuda.h, nvrtc.h, cublasLt.h and cupti.h of CUDA 12.9 or later'
if not have_cuda and get_option('cuda') == 'auto'
  message('Building for the CPU only: found no toolkit with', cuda_needs)
elif not have_cuda and get_option('cuda') != 'none'
  error(get_option('cuda'), 'lacks some of', cuda_needs)
endif
summary('CUDA toolkit', have_cuda ? cuda_root : 'none (CPU only)')

add_project_arguments(
  cuda_arguments,
  '-DST_HAVE_CUDA=@0@'.format(have_cuda.to_int()),
  '-DST_CUDA_MAJOR=@0@'.format(cuda_version / 1000),
  '-DST_CUDA_ROOT="@0@"'.format(cuda_root),
  language: 'c',
)

subdir('tools')
subdir('kernels')
subdir('harness')

steptune = executable('steptune', harness_main, dependencies: harness, install: true)
product = [steptune, libsteptune]

# Where the program looks. It is laid out as the checkout is, so that the manual's paths hold there.
shipped = 'share/steptune'
install_data('README.md', install_dir: shipped)
install_data('tools/capture.py', 'tools/peers.py', install_dir: shipped / 'tools')
foreach folder : ['configs', 'docs', 'examples', 'results/cpu', 'results/h100', 'tools/capturelib',
                  'tools/peerlib', 'tools/python']
  install_subdir(folder, install_dir: shipped / folder, strip_directory: true,
    exclude_directories: ['__pycache__', 'ops/__pycache__', 'pytorch/__pycache__',
                          'steptune/__pycache__'],
  )
endforeach
install_symlink('libsteptune.so.0', install_dir: shipped / 'tools/python/steptune',
  pointing_to: '../../../../..' / get_option('libdir') / 'libsteptune.so.0',
)
if meson.can_run_host_binaries()
  product += custom_target('schema', output: 'steptune.schema.json', command: [steptune, 'schema'],
    capture: true, install: true, install_dir: shipped,
  )
endif

# All that is installed, without the tests.
alias_target('product', product)

subdir('examples/ops')
subdir('tests')

# The same program with variants that go wrong on purpose, for the tests.
executable('steptune-planted', planted_sources, dependencies: [harness, pretend_cards])

# And with tunings whose times are known, on a clock of its own.
executable('steptune-tunable', tunable_sources, dependencies: [harness, pretend_cards],
  link_args: ['-Wl,--wrap=cpu_stopwatch', '-Wl,--wrap=endurance_protocol'],
)
