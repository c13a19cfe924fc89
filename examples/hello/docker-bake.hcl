target "default" {
  target   = "final"
  contexts = { dockerfiles = "dockerfiles" }
  args     = { BUILDKIT_SYNTAX = "myorg/multi-df" }
  output   = ["type=local,dest=out"]
}
