FROM alpine
INCLUDE ../snippets/user.inc NAME=web
CMD ["echo", "serving"]
