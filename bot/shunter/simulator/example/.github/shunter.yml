workflows:
  pull.yml:
    on:
      pull_request:
        branches-ignore: [nightly]
  docker-builds.yml:
    on:
      pull_request:
        paths: [.ci/docker/**]
  trunk.yml:
    on:
      label: ciflow/trunk

runners:
  rollout: example/minitorch#7
  fleets:
    big:
      ubuntu-latest: linux-x64-8core
  labels:
    runner/big: big
    runner/lf: lf
    runner/default: -lf
