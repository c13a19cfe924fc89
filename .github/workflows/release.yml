name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      - run: hack/release "ghcr.io/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME"
        env:
          MULTIDF_SOURCE_URL: ${{ github.server_url }}/${{ github.repository }}
      - uses: actions/upload-artifact@v6
        with:
          name: wheel
          path: dist/*.whl
          if-no-files-found: error
