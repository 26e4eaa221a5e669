# The ops that users can name, in the order that `list` shows them.
op_names = [
  'quantize',
  'softmax',
  'rope',
  'norm',
  'attention',
  'delta_net',
  'ln_mlp',
  'ffn_fusion',
  'gemm',
  'linear',
]
op_names += ['lm_loss', 'step']  # the examples in the help are of the last two

# Those that are only ever parts of others.
part_names = ['activation', 'regroup', 'embedding', 'fill', 'gate', 'optimizer', 'split']

subdir('minor')
foreach name : part_names + op_names
  subdir(name)
endforeach

# Generated, because ops that registered themselves would vanish from a static library.
op_list = files('list.c.in')
kernel_sources += configure_file(
  input: op_list,
  output: 'list.c',
  configuration: {'NAMES': ') X('.join(op_names)},
)
