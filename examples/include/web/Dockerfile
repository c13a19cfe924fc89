# syntax=myorg/multi-df
FROM alpine
INCLUDE context:snippets/Dockerfile-user.inc NAME=web
CMD ["echo", "serving"]
