- id: multi-df-check
  name: multi-df check
  description: Lints Dockerfiles, and looks for errors in how they link.
  language: python
  entry: multi-df check
  # The files are checked as a set, since one may use another's stages. Your own `args` replace these.
  args: [.]
  pass_filenames: false
  files: (?i)(^|[/.])(dockerfile|containerfile)(\.[^/]*)?$|\.dockerignore$
