name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup update stable && rustup component add clippy rustfmt
      - run: .ci/run
        shell: bash -el {0}

  dependencies:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check licenses bans sources

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15, target: x86_64-apple-darwin}
          - {runner: windows-2022, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      # Spares the Windows build an assembler.
      AWS_LC_SYS_PREBUILT_NASM: "1"
      # Each runner compiles for its own processor, and the C compiler has no prefix there.
      CC_aarch64_unknown_linux_musl: musl-gcc
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup target add "$TARGET"
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - name: Download the manifests of the default Flux version
        run: gh release download v2.9.4 --repo fluxcd/flux2 --pattern manifests.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
      - run: ci/release.sh build programs "$TARGET"
        env:
          BOWLINE_EMBED_MANIFESTS: ${{ github.workspace }}/manifests.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: programs/${{ matrix.target }}

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [test, dependencies, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag names the version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/download-artifact@v4
        with:
          path: programs
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: release
          create-args: crane
      - name: Package
        env:
          # Only Terraform's registry needs these: a private OpenPGP key without a passphrase, and its fingerprint.
          PRIVATE_KEY: ${{ secrets.PROVIDER_SIGNING_KEY }}
          SIGNING_KEY: ${{ vars.PROVIDER_SIGNING_FINGERPRINT }}
        run: |
          if [ -n "$SIGNING_KEY" ]; then gpg --batch --import <<< "$PRIVATE_KEY"; fi
          ci/release.sh package programs release "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          ci/release.sh image programs "ghcr.io/${GITHUB_REPOSITORY,,}"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/assets/*
