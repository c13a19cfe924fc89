# syntax=myorg/multi-df
# image=base    -t acme/base:${TAG}    base
# image=runtime -t acme/runtime:${TAG} --build-arg TAG runtime
# image=web     -t acme/web:${TAG}     --build-arg TAG web
ARG TAG=latest
