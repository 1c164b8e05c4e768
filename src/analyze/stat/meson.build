sources += files(
  'call_tree.c',
  'live.c',
  'print_folded.c',
  'print_json.c',
  'print_openmetrics.c',
  'print_pprof.c',
  'print_text.c',
  'rows.c',
  'spans.c',
  'stacks.c',
  'tables.c',
  'writer.c',
)
