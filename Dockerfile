# PYTHON_IMAGE is any glibc image with Python 3.13 and pip under /usr/local.
ARG PYTHON_IMAGE=python:3.13-slim

# To build offline, replace this stage with a folder of wheels: --build-context wheels=DIR
FROM scratch AS wheels

FROM ${PYTHON_IMAGE} AS python

# Everything runs on the build platform, so another architecture needs no emulator.
FROM --platform=$BUILDPLATFORM ${PYTHON_IMAGE} AS dependencies
ARG TARGETARCH
RUN --mount=from=wheels,target=/wheels \
    --mount=source=requirements.lock,target=/requirements.lock <<'END'
set -eu
case "$TARGETARCH" in
  amd64) machine=x86_64 ;;
  arm64) machine=aarch64 ;;
  *) echo "multi-df is built for amd64 and arm64, not $TARGETARCH" >&2; exit 1 ;;
esac
offline=$([ -z "$(ls /wheels)" ] || echo --no-index --find-links=/wheels)
python -m pip install --quiet --no-cache-dir --disable-pip-version-check --root-user-action=ignore --no-compile \
  --require-hashes --only-binary=:all: --platform="manylinux2014_$machine" --platform="manylinux_2_28_$machine" \
  --target=/out/opt/multi-df --requirement=/requirements.lock $offline
find /out/opt/multi-df/networkx -name tests -prune -exec rm -r {} +
END
# The official image ships the standard library without byte-code, and a frontend starts afresh for every build.
RUN --mount=from=python,source=/usr/local/lib,target=/library <<'END'
set -eu
mkdir -p /out/usr/local/lib
cp -R "/library/$(python -c 'import sys; print("python%d.%d" % sys.version_info[:2])')" /out/usr/local/lib/
rm -rf /out/usr/local/lib/*/site-packages /out/usr/local/lib/*/test
python -m compileall -q -f -s /out -p / --invalidation-mode unchecked-hash /out
find /out/usr ! -type d ! -name '*.pyc' -exec rm {} +
END

FROM --platform=$BUILDPLATFORM ${PYTHON_IMAGE} AS package
COPY frontend/multidf/__init__.py /out/opt/multi-df/multidf/
COPY frontend/multidf/base /out/opt/multi-df/multidf/base
COPY frontend/multidf/compiler /out/opt/multi-df/multidf/compiler
COPY frontend/multidf/gateway /out/opt/multi-df/multidf/gateway
RUN python -m compileall -q -f -s /out -p / --invalidation-mode unchecked-hash /out

FROM python
COPY --from=dependencies /out /
COPY --from=package /out /
ENV PYTHONPATH=/opt/multi-df
# hack/release adds the version, revision, date and source.
LABEL org.opencontainers.image.title="multi-df" \
      org.opencontainers.image.description="A BuildKit frontend that links many Dockerfiles into one build"
LABEL moby.buildkit.frontend.network.none="true" \
      moby.buildkit.frontend.caps="moby.buildkit.frontend.inputs,moby.buildkit.frontend.subrequests,moby.buildkit.frontend.contexts,moby.buildkit.frontend.gitquerystring,moby.buildkit.frontend.contexts.zstd"
ENTRYPOINT ["/usr/local/bin/python3", "-S", "-P", "-X", "utf8", "-m", "multidf.gateway"]
