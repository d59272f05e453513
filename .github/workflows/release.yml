name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

jobs:
  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Check that the tag is the version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml

      - run: .ci/release-image "$RUNNER_TEMP"

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.runner }}
          path: ${{ runner.temp }}/image-*.tar.gz
          compression-level: 0

  publish:
    needs: image
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: read # for the images
      contents: write # for the release
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - run: |
          gh run download "$GITHUB_RUN_ID"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*/image-*.tar.gz
