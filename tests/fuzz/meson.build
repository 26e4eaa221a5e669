# tools/fuzz builds `fuzzer`, with clang and sanitizers.
targets = files(
  'damage.c',
  'target.c',

  'config.c',
  'expression.c',
  'model.c',
  'picks.c',
  'results.c',
  'safetensors.c',
)
wrapped = []
foreach name : ['realpath', '__realpath_chk', 'read_file', 'dimension_set']
  wrapped += '-Wl,--wrap=' + name
endforeach

executable('mutate', 'mutate.c', targets,
  link_args: wrapped,
  dependencies: harness,
  override_options: ['optimization=0'],  # compiles sooner, and the time goes to the readers
)
if cc.get_id() == 'clang'
  executable('fuzzer', 'libfuzzer.c', targets,
    link_args: [wrapped, '-fsanitize=fuzzer'],
    dependencies: harness,
    build_by_default: false,
  )
endif
