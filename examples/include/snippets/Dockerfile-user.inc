# NAME is the user that the image runs as.
ARG NAME=app
RUN echo "$NAME:x:1000:1000::/:/bin/sh" >> /etc/passwd
USER $NAME
