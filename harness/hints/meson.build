harness_sources += files(
  'completions.c',
  'glossary.c',
  'schema.c',
  'schema_kernels.c',
  'schema_parts.c',
)

# Each is installed under the name that its shell looks for.
foreach shell, place : {
  'bash': 'bash-completion/completions/steptune',
  'fish': 'fish/vendor_completions.d/steptune.fish',
  'zsh': 'zsh/site-functions/_steptune',
}
  script = 'shells/completion.' + shell
  harness_sources += embed_text.process(script)
  install_data(script, install_dir: get_option('datadir'), rename: place)
endforeach
