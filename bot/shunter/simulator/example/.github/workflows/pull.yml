name: pull
run-name: ${{ inputs.shunter-run }}

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      shunter-run:
        type: string
      label-type:
        type: string
      runners:
        type: string

jobs:
  lint:
    runs-on: ${{ fromJSON(inputs.runners || '{}')['ubuntu-latest'] || 'ubuntu-latest' }}
    steps:
      - uses: actions/checkout@v5
      - run: make lint

  linux:
    name: linux-py3.12-gcc13
    uses: ./.github/workflows/_build-and-test.yml
    with:
      build-runner: ${{ inputs.label-type }}linux.2xlarge
      test-runner: ${{ inputs.label-type }}linux.2xlarge
      shards: "[1, 2, 3, 4]"

  linux-cuda:
    name: linux-cuda12.8-py3.12
    uses: ./.github/workflows/_build-and-test.yml
    with:
      build-runner: ${{ inputs.label-type }}linux.12xlarge
      test-runner: ${{ inputs.label-type }}linux.g5.4xlarge.nvidia.gpu
      shards: "[1, 2, 3, 4]"

  rocm:
    name: linux-rocm-py3.12
    uses: ./.github/workflows/_build-and-test.yml
    with:
      build-runner: ${{ inputs.label-type }}linux.2xlarge
      test-runner: linux.rocm.gpu # only one fleet has these
      shards: "[1, 2]"

  macos:
    name: macos-py3.12-arm64
    uses: ./.github/workflows/_build-and-test.yml
    with:
      build-runner: macos-m2
      test-runner: macos-m2
      shards: "[1, 2]"

  windows:
    name: win-vs2022-py3.12
    uses: ./.github/workflows/_build-and-test.yml
    with:
      build-runner: ${{ inputs.label-type }}windows.4xlarge
      test-runner: ${{ inputs.label-type }}windows.4xlarge
      shards: "[1, 2, 3]"

  docs:
    name: build-docs
    runs-on: ${{ inputs.label-type }}linux.2xlarge
    steps:
      - uses: actions/checkout@v5
      - run: make docs
