"""A small repository with nothing wrong in it, for tests to spoil."""

CONFIG = ".github/shunter.yml"
PULL = ".github/workflows/pull.yml"
BUILD = ".github/workflows/_build.yml"
ACTION = "tools/setup/action.yml"

FILES = {
    CONFIG: """\
workflows:
  pull.yml:
    on: pull_request
    inputs:
      mode: fast
runners:
  experiments:
    lf: {rollout_perc: 10}
  labels:
    runner/lf: lf
""",
    PULL: """\
name: pull
run-name: ${{ inputs.shunter-run }}
on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      shunter-run: {type: string}
      label-type: {type: string}
      pr-number: {type: string}
      mode: {type: choice, options: [fast, full], required: true}
concurrency:
  group: pull-${{ inputs.pr-number || github.sha }}
  cancel-in-progress: true
jobs:
  build:
    uses: ./.github/workflows/_build.yml
  test:
    if: always()
    runs-on: ${{ inputs.label-type }}linux.large
    steps:
      - run: |
          make
          make test
""",
    BUILD: """\
on: workflow_call
jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: ./tools/setup
""",
    ACTION: """\
runs:
  using: composite
  steps:
    - run: echo ready
      shell: bash
""",
}


def edited(*edits):
    """The files, after each (path, old, new) replacement. A new path starts out empty."""
    files = dict(FILES)
    for path, old, new in edits:
        assert old in files.get(path, "")
        files[path] = files.get(path, "").replace(old, new, 1)
    return {path: text.encode() for path, text in files.items()}
