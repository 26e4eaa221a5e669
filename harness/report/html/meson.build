page_parts = {
  'page.css': files('theme.css', 'layout.css'),
  'page.js': files(
    'format.js',
    'lists.js',
    'data.js',
    'elements.js',
    'marks.js',
    'axis.js',
    'plot.js',
    'explore.js',
    'answer.js',
    'frontier.js',
    'throughput.js',
    'roofline.js',
    'kernels.js',
    'steps.js',
    'charts.js',
    'history.js',
    'table.js',
    'detail.js',
    'main.js',
  ),
}

harness_sources += embed_text.process('page.html')
foreach whole, parts : page_parts
  joined = custom_target(whole, input: parts, output: whole, command: ['cat', '@INPUT@'], capture: true)
  harness_sources += embed_text.process(joined)
endforeach
