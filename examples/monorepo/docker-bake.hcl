variable "SERVICES" {
  default = ["api", "mailer", "web", "worker"]
}

target "default" {
  matrix = { service = SERVICES }
  name   = service
  target = service
  tags   = ["myorg/${service}"]
  args = {
    MULTIDF_DUPLICATES = "local"
    MULTIDF_SHARE      = join(",", SERVICES)
  }
}
