name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # This is the oldest major version that the package supports. The runtime's tests fetch the image's Node themselves.
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # With micromamba the tests get Python 3.8, and torch's CPU build in place of PyPI's CUDA build of several GB.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The tests of the image need root, so they skip here.
      - run: .ci/run
