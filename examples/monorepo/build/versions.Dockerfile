# BASE_IMAGE is what every service is built on
ARG BASE_IMAGE=alpine
# RELEASE is stamped into every service
ARG RELEASE=1.4.0
