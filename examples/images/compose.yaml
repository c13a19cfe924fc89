# Building web builds base and runtime on the way, so they need no service and no depends_on.
services:
  web:
    image: acme/web:${TAG:-latest}
    build:
      context: .
      dockerfile: images.Dockerfile
      target: web
      args:
        TAG: ${TAG:-latest}
