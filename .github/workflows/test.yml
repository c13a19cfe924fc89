name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # The rig needs Debian, Go and root. Its buildkitd cannot keep its state on the container's own overlay.
    container:
      image: golang:1.26-bookworm
      options: --privileged
      volumes:
        - rig:/rig
    env:
      MULTIDF_RIG_HOME: /rig
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The checkout belongs to the runner's user, and the tests run as root.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # Debian's own Python is older than 3.11.5.
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          environment-name: test
          create-args: python=3.11
      - run: micromamba run --name test hack/test
