target "default" {
  target   = "final"
  contexts = { dockerfiles = "dockerfiles" }
  args     = { BUILDKIT_SYNTAX = "myorg/multi-df" }
  # With BUILDKIT_SYNTAX no entry file is needed. This one keeps ./Dockerfile out of the example.
  dockerfile = "syntax-only.Dockerfile"
  output     = ["type=local,dest=out"]
}
