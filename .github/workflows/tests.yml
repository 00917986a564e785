name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Install reggnn, with torch for the CPU
        run: |
          python -m pip install uv
          uv pip install --system --torch-backend cpu --constraint constraints.txt --editable ".[book,dask,dev]"
      - name: Check style and types
        if: runner.os == 'Linux'
        run: |
          ruff check
          ruff format --check
          mypy
      - name: Run the tests
        run: python -m pytest -n 2 --dist worksteal
