harness_sources += files(
  # What both processes know.
  'channel.c', 'fields.c', 'messages.c', 'outcome.c', 'protocol.c', 'settings.c',
  # The supervisor.
  'cards.c', 'child.c', 'fleet.c', 'supervisor.c',
  # The worker.
  'algorithms.c', 'arena.c', 'baseline.c', 'bench.c', 'board.c', 'breakdown.c', 'case.c',
  'cpu_stopwatch.c', 'entrant.c', 'gpu/timeline.c', 'rounds.c', 'statistics.c', 'survey.c',
  'worker.c',
)

if have_cuda
  harness_sources += files(
    'gpu/recording.c', 'gpu/splits.c', 'gpu/stopwatch.c', 'gpu/tracer.c', 'gpu/track.c',
  )
  harness_sources += embed_text.process('gpu/instruments.cu')
endif
