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
    # The rig needs Debian and root. Its buildkitd cannot keep its state on the container's own overlay.
    container:
      image: python:3.11-bookworm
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
      - run: hack/test
