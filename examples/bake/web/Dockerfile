ARG REGISTRY=127.0.0.1:5000/acme
ARG TAG=latest
FROM ${REGISTRY}/base:${TAG}
COPY main.sh /usr/local/bin/main
CMD ["sh", "/usr/local/bin/main"]
