# Pushing a tag such as v0.1.0 publishes the image, the chart and the archives.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # Debian 12's C library is old enough for the binary to run on most systems.
          - { name: linux-amd64, runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { name: linux-arm64, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { name: macos-arm64, runner: macos-15, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false
      - name: Check that the tag is the version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Choose Rust
        if: runner.os == 'macOS'
        run: rustup default 1.95
      - name: Take Debian's fixes to what the image holds
        if: runner.os == 'Linux'
        run: apt-get update && apt-get install --yes --only-upgrade libc6 libgcc-s1 ca-certificates
      - name: Build
        run: cargo xtask dist --image "ghcr.io/$(tr '[:upper:]' '[:lower:]' <<<"$GITHUB_REPOSITORY")"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: |
            dist/*.tar
            dist/*.tar.gz
            dist/*.tgz
            dist/*.cdx.json
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v5
      - name: Gather the files
        run: |
          mkdir release
          cp ./*/*.tar.gz ./*/*.cdx.json linux-amd64/*.tgz release
          for processor in amd64 arm64; do
            cp "linux-$processor/porthole-image.tar" "release/porthole-image-$processor.tar"
          done
          cd release
          sha256sum -- * >../SHA256SUMS
          mv ../SHA256SUMS .
      - name: Push the image and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for processor in amd64 arm64; do
            skopeo copy "oci-archive:release/porthole-image-$processor.tar" "docker://$image-$processor"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          helm push "release/porthole-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Make the release
        run: gh release create "$GITHUB_REF_NAME" release/* --verify-tag --notes "CHANGELOG.md says what is new, and how to upgrade."
