"""A seeded day in the life of the example repository."""

import itertools
import random
from collections.abc import Callable
from pathlib import Path

from shunter.config import CONFIG_PATH
from shunter.durations import HOUR, MINUTE
from shunter.simulator import PullRequest, Rig
from shunter.simulator.actions.state import Job
from shunter.simulator.rules import matches

_MORE_CONFIG = """\
  failover:
    queued_over: 20m

retry:
  rules:
    - {job: "*rocm*"}
    - {job: "* / test (3)"}
"""
_MEMBERS = ("mira", "tom", "ines", "kofi", "yuki", "lena", "arjun", "sofia")
_OUTSIDERS = ("newcomer", "drive-by", "student42")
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
_BUGS = (
    ("win-* / test (2)", "Test", "test_softmax_half: expected 0.5, got nan"),
    ("linux-cuda* / build", "Build", "softmax.cu(88): identifier 'half2' is undefined"),
    ("macos-* / test (1)", "Test", "test_mps_matmul: tensors differ by 0.03"),
    ("lint", "Run make lint", "ops/reduce.py:41: unused import"),
)
_FLAKES = {
    "linux-rocm-py3.12 / test (1)": 0.25,
    "linux-cuda12.8-py3.12 / test (3)": 0.12,
    "win-vs2022-py3.12 / test (3)": 0.08,
    "macos-py3.12-arm64 / test (2)": 0.08,
}
_MINUTES = {"*": (3, 5, 7), "* / build": (9, 12, 15, 18), "* / test*": (22, 27, 31, 36, 42)}
_CAPACITY = {"linux.g5.*": 12, "lf.linux.2xlarge": 6, "macos-m2": 7}

_BETWEEN_PULLS = 25 * MINUTE
_ATTENTION = 10 * MINUTE  # how often people look at their pull requests
_FIRST_OUTAGE, _BETWEEN_OUTAGES, _OUTAGE = 2 * HOUR, 5 * HOUR, 1.5 * HOUR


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
        for name, chance in _FLAKES.items():
            message = "test_distributed_barrier: timed out after 300 s"
            repo.fail_jobs(_by_chance(name, chance, 0), step="Test", message=message, attempt=1)

        self._repeat(self._open_pull, 1.0, _BETWEEN_PULLS)
        self._repeat(self._attend, _ATTENTION, _ATTENTION)
        self._repeat(self._break_fleet, _FIRST_OUTAGE, _BETWEEN_OUTAGES)

    def _repeat(self, action: Callable[[], None], first: float, pause: float) -> None:
        def act() -> None:
            action()
            self._repeat(action, pause * self._random.uniform(0.5, 1.5), pause)

        self._github.timeline.after(first, act)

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
            job, step, message = _BUGS[number // 3 % len(_BUGS)]
            branch = f"shunter/pr-{number}"
            bug = self._repo.fail_jobs(job, step=step, message=message, branch=branch)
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
