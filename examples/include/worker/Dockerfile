# syntax=myorg/multi-df
FROM busybox
INCLUDE context:snippets/Dockerfile-user.inc
CMD ["echo", "working"]
