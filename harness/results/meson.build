harness_sources += files(
  'clearing.c',
  'csv.c',
  'decimal.c',
  'export.c',
  'files.c',
  'folder.c',
  'group.c',
  'import.c',
  'journal.c',
  'manifest.c',
  'manifest_joining.c',
  'pairs.c',
  'pieces.c',
  'pool.c',
  'record.c',
  'record_reader.c',
  'row.c',
  'runs.c',
  'scanner.c',
  'selection.c',
  'selection_json.c',
  'shard.c',
  'standings.c',
)

# Naming the repository keeps git from describing one that merely lies above an unpacked archive.
describe = ('git --git-dir="$0/.git" --work-tree="$0" describe --always --dirty --abbrev=12 ' +
            '--exclude="*" 2>/dev/null || echo unknown')
harness_sources += vcs_tag(
  command: ['sh', '-c', describe, meson.project_source_root()],
  input: configure_file(
    input: 'version.c.in',
    output: 'version.c.in',
    configuration: {'VERSION': meson.project_version(), 'VCS_TAG': '@VCS_TAG@'},
  ),
  output: 'version.c',
  fallback: 'unknown',
)
