"""The repository under test, and what its config means, said again without the bot's help."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

MINUTE, HOUR = 60.0, 3600.0

PULL, TRUNK, CUDA, BENCH, LINT = "pull.yml", "trunk.yml", "cuda.yml", "bench.yml", "lint.yml"
SMOKE = "smoke.yml"
TRUNK_LABEL, FLEET_LABEL, FLEET_PREFIX = "ciflow/trunk", "runner/lf", "lf."
MAIN, RELEASE = "main", "release"
TAKE_A_FLEET = (PULL, TRUNK)
AFTER = {CUDA: (LINT, PULL)}
RETRIED_UNASKED = "win-build"
PILOT = "pilot"  # whom the rollout puts on the other fleet
STARVED_AFTER = 10 * MINUTE
QUEUE_TIMEOUT = 3 * HOUR

# Some jobs end within the grace period, where a second re-run would be accepted. One takes so
# long that it must have been cancelled if nobody wants it.
DURATIONS = {
    "linux-build": 6 * MINUTE,
    "linux-test*": 9 * MINUTE,
    "win-build": 2 * MINUTE,
    "macos-build": 3 * HOUR,
    "cuda-build": 25 * MINUTE,
    "linux-bench": 4 * MINUTE,
    "linux-smoke": 3 * MINUTE,
    "lint": 1 * MINUTE,
}
PLATFORMS = {"linux": "linux", "win": "windows", "macos": "macos", "cuda": "linux-cuda"}

Area = Literal["src", "cuda", "docs"]


class Fate(Enum):
    """The job that fails on a commit, and the attempt in which it does. None is every one."""

    SOUND = ("", None)
    BROKEN = ("linux-test (2)", None)
    UNTIDY = ("lint", None)
    FLAKY = (RETRIED_UNASKED, 1)
    SHAKY = ("linux-test (1)", 1)
    BREAKS_TRUNK = ("linux-smoke", None)

    def fails(self, job: str, attempt: int) -> bool:
        name, when = self.value
        return job == name and when in (None, attempt)


@dataclass(frozen=True, slots=True)
class Shape:
    """All of a pull request that decides what is to run."""

    head: str
    base: str
    area: Area
    labels: frozenset[str]
    open: bool
    pilot: bool = False

    @property
    def dispatched(self) -> set[str]:
        applies = {
            PULL: self.area != "docs",
            CUDA: self.area == "cuda",
            TRUNK: TRUNK_LABEL in self.labels,
        }
        return {workflow for workflow, wanted in applies.items() if wanted}

    @property
    def prefix(self) -> str:
        return FLEET_PREFIX if self.pilot or FLEET_LABEL in self.labels else ""


_CONFIG = f"""\
workflows:
  {PULL}:
    on:
      pull_request: {{paths-ignore: ["docs/**"]}}
      merge_group:
  {TRUNK}:
    on: {{label: {TRUNK_LABEL}}}
  {CUDA}:
    on:
      pull_request: {{paths: ["cuda/**"]}}
    after: [{", ".join(AFTER[CUDA])}]
  {BENCH}:
    command_inputs: [suite]
runners:
  experiments: {{lf: {{rollout_perc: 0}}}}
  users: ["@{PILOT},lf"]
  labels: {{{FLEET_LABEL}: lf}}
  failover: {{queued_over: {STARVED_AFTER:.0f}s}}
retry:
  rules:
    - {{job: {RETRIED_UNASKED}}}
"""
_FLEET = "${{ inputs.label-type }}"


def _job(name: str, runner: str, *keys: str) -> str:
    lines = [f'runs-on: "{runner}"', *keys, "steps: [{run: make}]"]
    return f"  {name}:\n" + "".join(f"    {line}\n" for line in lines)


def _dispatchable(name: str, inputs: list[str], *jobs: str) -> str:
    declared = [
        f"      {each}: {{type: string}}\n" for each in ("shunter-run", "head-sha", *inputs)
    ]
    return (
        f"name: {name}\nrun-name: ${{{{ inputs.shunter-run }}}}\n"
        f"on:\n  workflow_dispatch:\n    inputs:\n{''.join(declared)}jobs:\n{''.join(jobs)}"
    )


_WORKFLOWS = {
    PULL: _dispatchable(
        "pull",
        ["label-type"],
        _job("linux-build", f"{_FLEET}linux.large"),
        _job(
            "linux-test",
            f"{_FLEET}linux.large",
            "needs: linux-build",
            "strategy: {fail-fast: false, matrix: {shard: [1, 2]}}",
        ),
        _job("win-build", f"{_FLEET}windows.large"),
    ),
    TRUNK: _dispatchable("trunk", ["label-type"], _job("macos-build", f"{_FLEET}macos.large")),
    CUDA: _dispatchable("cuda", [], _job("cuda-build", "linux.nvidia.gpu")),
    BENCH: _dispatchable("bench", ["suite"], _job("linux-bench", "linux.large")),
    LINT: "name: lint\non: [pull_request, merge_group]\njobs:\n" + _job("lint", "ubuntu-latest"),
    SMOKE: "on: {push: {branches: [main]}}\njobs:\n" + _job("linux-smoke", "ubuntu-latest"),
}
FILES = {
    ".github/shunter.yml": _CONFIG,
    **{f".github/workflows/{name}": text for name, text in _WORKFLOWS.items()},
}
