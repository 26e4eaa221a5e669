test('results', executable('test_results', 'test_results.c', dependencies: [harness, cmocka]))
test('standings', executable('test_standings', 'test_standings.c', dependencies: [harness, cmocka]))
test('escape', executable('test_escape', 'test_escape.c', dependencies: [harness, cmocka]))
test('reading', executable('test_reading', 'test_reading.c', dependencies: [harness, cmocka]))
