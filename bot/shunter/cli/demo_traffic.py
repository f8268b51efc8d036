"""A seeded day in the life of the example repository."""

import itertools
import random
from collections.abc import Callable
from pathlib import Path

from shunter.cli.demo_logs import BUGS, FLAKE, ON_TRUNK, OTHER_FLAKE
from shunter.config import CONFIG_PATH
from shunter.durations import HOUR, MINUTE
from shunter.simulator import PullRequest, Rig
from shunter.simulator.actions.state import Job
from shunter.simulator.rules import matches

_MORE_CONFIG = """\
  failover:
    queued_over: 20m
  prices:
    "lf.*gpu": 0.019
    "*.nvidia.gpu": 0.027
    "*.12xlarge": 0.034
    "*windows.*": 0.023
    "*linux.2xlarge": 0.006
    macos-m2: 0.018

retry:
  rules:
    - {job: "*rocm*"}
    - {job: "* / test (3)"}
"""
_MEMBERS = ("mira", "tom", "ines", "kofi", "yuki", "lena", "arjun", "sofia")
_OUTSIDERS = ("newcomer", "drive-by", "student42")
_DEPENDENCIES = ("cuDNN", "NCCL", "oneDNN", "pybind11", "fmt", "Triton")
_TITLES = (
    "Fuse the softmax kernel",
    "Fix an overflow in cumsum on int8",
    "Add bfloat16 support to layer_norm",
    "Cache cuDNN plans between calls",
    "Document the autograd hooks",
    "Drop Python 3.9 from the wheels",
    "Vectorise the CPU path of gelu",
    "Release the GIL in DataLoader workers",
    "Handle empty tensors in scatter_add",
    "Upgrade the ROCm image",
    "Make dropout deterministic under a seed",
    "Speed up sparse matmul on Apple silicon",
    "Remove the deprecated legacy optimisers",
    "Check shapes earlier in conv2d",
    "Avoid a copy in Tensor.contiguous",
    "Support long paths on Windows",
    "Add a fused AdamW step",
    "Fix a leak in the CUDA allocator",
    "Type the functional API",
    "Shard checkpoints by parameter size",
    "Reuse workspaces in batched LU",
    "Warn about in-place writes to views",
    "Use pinned memory for host copies",
)
_FLAKES = {
    "linux-rocm-py3.12 / test (1)": (0.25, FLAKE),
    "linux-cuda12.8-py3.12 / test (3)": (0.12, FLAKE),
    "win-vs2022-py3.12 / test (3)": (0.08, OTHER_FLAKE),
    "macos-py3.12-arm64 / test (2)": (0.08, OTHER_FLAKE),
}
_MINUTES = {"*": (3, 5, 7), "* / build": (9, 12, 15, 18), "* / test*": (22, 27, 31, 36, 42)}
_CAPACITY = {"linux.g5.*": 12, "lf.linux.2xlarge": 6, "macos-m2": 7}

_BETWEEN_PULLS = 25 * MINUTE
_ATTENTION = 10 * MINUTE  # how often people look at their pull requests
_FIRST_OUTAGE, _BETWEEN_OUTAGES, _OUTAGE = 2 * HOUR, 5 * HOUR, 1.5 * HOUR
_BETWEEN_PUSHES = 80 * MINUTE  # straight to trunk
_TRUNK_BREAKS, _TRUNK_IS_FIXED = 1.5 * HOUR, 8 * HOUR


class Traffic:
    """People who open pull requests and answer their verdicts, while the rig's time passes."""

    def __init__(self, rig: Rig, example: Path) -> None:
        self._github = github = rig.github
        self._random = random.Random(7)
        self._numbers = itertools.count(101)
        self._open: list[PullRequest] = []
        self._bugs: dict[str, Callable[[], None]] = {}  # how to fix each, by the head that has it

        config = (example / CONFIG_PATH).read_text(encoding="utf-8") + _MORE_CONFIG
        self._repo = repo = github.create_repository(
            "example/minitorch", {CONFIG_PATH: config}, folder=example
        )
        repo.open_rollout_issue((example / "rollout.txt").read_text(encoding="utf-8"), number=7)
        for login in _MEMBERS:
            repo.set_role(login, "write")
        for pattern, size in _CAPACITY.items():
            github.runners.set_capacity(pattern, size)
        for pattern, choices in _MINUTES.items():
            for place, minutes in enumerate(choices):
                # The newest rule that matches holds, so these chances make an even spread.
                repo.set_duration(_by_chance(pattern, 1 / (place + 1), minutes), minutes * MINUTE)
        for name, (chance, log) in _FLAKES.items():
            repo.fail_jobs(_by_chance(name, chance, 0), step="Test", log=log, attempt=1)
        self._broken = (
            github.timeline.now() + _TRUNK_BREAKS,
            github.timeline.now() + _TRUNK_IS_FIXED,
        )
        repo.fail_jobs(self._meets_trunks_bug, step=ON_TRUNK.step, log=ON_TRUNK.log)
        self._push("Release 2.4.0")
        github.timeline.after(_TRUNK_BREAKS, lambda: self._push("Keep checkpoints open for reuse"))
        github.timeline.after(_TRUNK_IS_FIXED, lambda: self._push("Close checkpoints after saving"))

        self._repeat(self._open_pull, 1.0, _BETWEEN_PULLS)
        self._repeat(self._push, 2 * _BETWEEN_PUSHES, _BETWEEN_PUSHES)
        self._repeat(self._attend, _ATTENTION, _ATTENTION)
        self._repeat(self._break_fleet, _FIRST_OUTAGE, _BETWEEN_OUTAGES)

    def _repeat(self, action: Callable[[], None], first: float, pause: float) -> None:
        def act() -> None:
            action()
            self._repeat(action, pause * self._random.uniform(0.5, 1.5), pause)

        self._github.timeline.after(first, act)

    def _push(self, message: str = "") -> None:
        message = message or f"Update the pin of {self._random.choice(_DEPENDENCIES)}"
        changed = [f"third_party/pin_{self._github.timeline.now():.0f}.txt"]
        self._repo.commit(changed=changed, message=message, by=self._random.choice(_MEMBERS))

    def _meets_trunks_bug(self, job: Job) -> bool:
        since, until = self._broken
        return since <= job.run.created_at < until and matches(ON_TRUNK.jobs, job)

    def _open_pull(self, author: str | None = None) -> None:
        number = next(self._numbers)
        fork = author is None and number % 5 == 3
        title = _TITLES[number % len(_TITLES)]
        pull = self._repo.open_pull_request(
            number=number,
            title=title,
            author=author or self._random.choice(_OUTSIDERS if fork else _MEMBERS),
            fork=fork,
            branch=f"{title.split()[-1].lower()}-{number}",
            changed=[f"{'.ci/docker' if number % 11 == 0 else 'csrc'}/change_{number}.cpp"],
            labels=["ciflow/trunk"] if number % 4 == 0 else [],
            draft=number % 9 == 0,
        )
        self._open.append(pull)
        if number % 3 == 0:
            jobs, step, log = BUGS[number // 3 % len(BUGS)]
            bug = self._repo.fail_jobs(jobs, step=step, log=log, branch=f"shunter/pr-{number}")
            self._bugs[pull.head] = bug.remove
        if number % 7 == 0:
            pull.comment("/ci runners lf")

    def _attend(self) -> None:
        for pull in self._open:
            if self._random.random() < 0.25:
                self._answer(pull)
        self._open = [pull for pull in self._open if pull.is_open]

    def _answer(self, pull: PullRequest) -> None:
        verdict = pull.verdicts.get("CI")
        if verdict == "action_required":
            pull.comment(f"/ci approve {pull.head}")
        elif any(run.status != "completed" for run in pull.runs):
            return
        elif verdict == "failure" and pull.head in self._bugs:
            if self._random.random() < 0.4:
                self._bugs.pop(pull.head)()
                pull.push(message="Fix the failure")
        elif verdict == "failure" and any(map(self._meets_trunks_bug, pull.jobs)):
            if pull.number % 2:
                pull.comment("/ci override Windows fails in the same way on trunk")
        elif verdict == "failure":
            pull.comment("/ci retry")
        elif verdict == "success" and self._random.random() < 0.5:
            pull.merge()

    def _break_fleet(self) -> None:
        self._github.runners.outage("lf.*", _OUTAGE)
        self._open_pull("mira")  # the rollout keeps her on that fleet, so there is a run to move


def _by_chance(pattern: str, chance: float, salt: int) -> Callable[[Job], bool]:
    def applies(job: Job) -> bool:
        return matches(pattern, job) and random.Random(f"{job.id}/{salt}").random() < chance

    return applies
