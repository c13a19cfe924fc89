# toolchain holds what all services are compiled with
FROM ${BASE_IMAGE} AS toolchain
WORKDIR /src
COPY libs/ libs/

# runtime is what all services run on
FROM ${BASE_IMAGE} AS runtime
ARG RELEASE
LABEL org.opencontainers.image.version=${RELEASE}
USER nobody
CMD ["/app/run"]
