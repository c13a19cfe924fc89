# An ordinary bake file. No target names another: `web` and `worker` find `base` by its tag.
variable "REGISTRY" {
  default = "127.0.0.1:5000/acme"
}

variable "TAG" {
  default = "latest"
}

group "default" {
  targets = ["base", "app"]
}

target "common" {
  args      = { REGISTRY = REGISTRY, TAG = TAG }
  platforms = ["linux/amd64", "linux/arm64"]
}

target "base" {
  inherits = ["common"]
  context  = "base"
  tags     = ["${REGISTRY}/base:${TAG}"]
}

target "app" {
  name     = service
  matrix   = { service = ["web", "worker"] }
  inherits = ["common"]
  context  = service
  tags     = ["${REGISTRY}/${service}:${TAG}"]
}
