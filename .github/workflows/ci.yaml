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

  archive:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15, target: x86_64-apple-darwin}
          - {runner: windows-2022, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      # Spares the Windows build an assembler.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup target add "$TARGET"
      - run: cargo build --release --locked --package bowline --target "$TARGET"
      - name: Pack
        run: |
          name="bowline-$TARGET"
          mkdir "$name"
          cp -r README.md LICENSE completions docs man schema templates "$name"
          if [[ $TARGET == *windows* ]]; then
            cp "target/$TARGET/release/bowline.exe" "$name" && 7z a "$name.zip" "$name"
          else
            cp "target/$TARGET/release/bowline" "$name" && tar czf "$name.tar.gz" "$name"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            bowline-*.tar.gz
            bowline-*.zip

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [test, dependencies, archive]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum bowline-* > checksums.txt
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes bowline-* checksums.txt
        env:
          GH_TOKEN: ${{ github.token }}
