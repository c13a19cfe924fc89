# The same images as services. They need no `depends_on` and no `additional_contexts`.
x-args: &args
  REGISTRY: ${REGISTRY:-127.0.0.1:5000/acme}
  TAG: ${TAG:-latest}
services:
  base:
    image: ${REGISTRY:-127.0.0.1:5000/acme}/base:${TAG:-latest}
    build: base
  web:
    image: ${REGISTRY:-127.0.0.1:5000/acme}/web:${TAG:-latest}
    build: { context: web, args: *args }
  worker:
    image: ${REGISTRY:-127.0.0.1:5000/acme}/worker:${TAG:-latest}
    build: { context: worker, args: *args }
