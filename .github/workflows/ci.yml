name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run

  kernels:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        arch: [x86-64, aarch64]
    steps:
      - run: >-
          apt-get update && apt-get install -y --no-install-recommends ca-certificates git
          python3-dev clang-19 libclang-rt-19-dev gcc-aarch64-linux-gnu libc6-dev-arm64-cross
          mmdebstrap qemu-user
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v6
      - run: git config --global --add safe.directory "$PWD" && .ci/kernels ${{ matrix.arch }}

  # Each wheel runs the demo: see [tool.cibuildwheel] in pyproject.toml.
  wheels:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    needs: tests
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    steps:
      - uses: actions/checkout@v5
      - run: pipx run --spec "cibuildwheel>=3,<4" cibuildwheel --output-dir dist
      - if: runner.os == 'Linux'
        run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist/
          if-no-files-found: error
