op_names = ['quantize', 'softmax', 'rope', 'norm', 'attention', 'delta_net', 'ln_mlp', 'ffn_fusion', 'gemm', 'linear', 'lm_loss', 'step']

subdir('activation')
subdir('regroup')
foreach name : ['minor', 'embedding', 'fill', 'gate', 'optimizer', 'split']
  subdir(name)
endforeach

declarations = []
addresses = []
foreach name : op_names
  subdir(name)
  declarations += 'extern const struct op @0@_op;'.format(name)
  addresses += '&@0@_op'.format(name)
endforeach

# Generated, because ops that registered themselves would vanish from a static library.
kernel_sources += configure_file(
  input: 'list.c.in',
  output: 'list.c',
  configuration: {'DECLARATIONS': '\n'.join(declarations), 'ADDRESSES': ', '.join(addresses)},
)
