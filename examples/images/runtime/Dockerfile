ARG TAG=latest
FROM acme/base:${TAG}
COPY --chmod=755 show /usr/local/bin/show
WORKDIR ${SITE}
CMD ["show"]
