name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # fixtures/setup.sh installs Debian's packages, and the agents' walls need user namespaces.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0
      - run: cargo test --locked --no-fail-fast
      - name: Prove what only a Mac can
        if: ${{ !cancelled() }}
        run: |
          mkdir "$RUNNER_TEMP/vault"
          cargo run --locked -p relevo -- -C "$RUNNER_TEMP/vault" init
          cargo run --locked -p relevo -- -C "$RUNNER_TEMP/vault" doctor --self-test

  archive:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0
      - run: .ci/release
      - uses: actions/upload-artifact@v4
        with:
          name: relevo-${{ matrix.system }}
          path: target/dist/*.tar.gz
