FROM busybox
INCLUDE ../snippets/user.inc
CMD ["echo", "working"]
