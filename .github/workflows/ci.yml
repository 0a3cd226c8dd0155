name: CI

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
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      # The real data is not in the repository.
      TAILCAST_SKIP_DATA_TESTS: "1"
      # PyPI's torch brings gigabytes of CUDA.
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          # The tests run on the version in .python-version, and the wheel's demo on the latest.
          python-version: |
            3.14
            3.15
      - uses: actions/setup-node@v7
        with:
          node-version-file: .node-version
      - run: bash .ci/run
