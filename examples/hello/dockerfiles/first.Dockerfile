FROM alpine AS a
RUN printf Hello > /a
