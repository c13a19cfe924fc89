FROM busybox
COPY motd /etc/motd
