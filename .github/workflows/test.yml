name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Python ${{ matrix.python }} (make ${{ matrix.target }})
    runs-on: ubuntu-latest
    # The tests install Debian's Slurm and browsers, and make namespaces and FUSE mounts.
    container:
      image: python:${{ matrix.python }}-bookworm
      options: --privileged --init
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: '3.10', target: oldest }
          - { python: '3.11', target: test }
          - { python: '3.12', target: test }
          - { python: '3.13', target: newest }
          - { python: '3.14', target: newest }
          - { python: '3.15', target: newest }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make ${{ matrix.target }} PYTHON=python${{ matrix.python }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: screenshots-${{ matrix.python }}
          path: test-results/
          if-no-files-found: ignore
