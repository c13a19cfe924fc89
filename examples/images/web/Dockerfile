ARG TAG=latest

FROM busybox AS pages
COPY . /pages
RUN cat /pages/*.txt > /index.txt

FROM acme/runtime:${TAG}
COPY --from=pages /index.txt .
