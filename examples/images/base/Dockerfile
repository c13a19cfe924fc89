FROM alpine
COPY motd /etc/motd
ENV SITE=/srv/site
