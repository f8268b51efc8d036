"""How long GitHub's limits hold up `CI` in a busy hour, on a virtual clock."""

import random
import statistics
from collections import Counter
from dataclasses import dataclass

from benchmarks.speed.load import BenchmarkError
from shunter.durations import HOUR
from shunter.simulator import PullRequest, Rig

_RUNNERS = {
    "linux": "linux.large",
    "linux-cuda": "linux.nvidia.gpu",
    "win": "windows.large",
    "macos": "macos.large",
    "rocm": "linux.rocm.gpu",
    "android": "linux.large",
    "xla": "linux.large",
}
_DISPATCHED = "  workflow_dispatch:\n    inputs:\n      shunter-run: {type: string}\n"


@dataclass(frozen=True, slots=True, kw_only=True)
class Load:
    """Each head is a new pull request, with one passing job on each of seven platforms."""

    heads_per_hour: int
    workflows: int  # the jobs are spread over this many
    dispatched: bool = True  # or GitHub starts them, and Shunter watches
    checks_count: bool = False  # toward the 500 creations an hour; then dispatches do too
    hours: float = 2.5


LOADS = {
    "100 heads an hour, checks counted": Load(
        heads_per_hour=100, workflows=1, checks_count=True, hours=4
    ),
    "200 heads an hour, 7 watched workflows": Load(
        heads_per_hour=200, workflows=7, dispatched=False
    ),
    "200 heads an hour, 7 dispatched workflows": Load(heads_per_hour=200, workflows=7),
}


@dataclass(frozen=True, slots=True)
class Delays:
    heads: int  # those measured: where checks count, from an hour after the first refusal
    p95: float
    longest: float
    refusals: int
    calls_per_head: float  # from the installation's quota
    platform_checks: float  # the share that had been posted by the end


async def measure_delays(load: Load, scale: float = 1.0) -> Delays:
    """A head's delay is its wait for its last dispatch, plus that from its last job to `CI`.

    `scale` shrinks the load and GitHub's hourly limits alike.
    """
    async with Rig() as rig:
        github, dice = rig.github, random.Random(1)
        github.limits.checks_are_content = github.limits.dispatches_are_content = load.checks_count
        github.limits.per_hour = round(5000 * scale)
        github.limits.content_per_hour = round(500 * scale)
        repo = github.create_repository("example/busy", _files(load), installed=False)
        repo.install()
        await rig.advance(1)
        began, opened = rig.clock.now(), []
        heads = round(load.heads_per_hour * load.hours * scale)
        for offset in sorted(dice.uniform(0, load.hours * HOUR) for _ in range(heads)):
            await rig.advance(began + offset - rig.clock.now())
            opened.append((rig.clock.now(), repo.open_pull_request()))
        await rig.finish()
        if (verdicts := Counter(pull.verdicts.get("CI") for _, pull in opened))["success"] < heads:
            raise BenchmarkError(f"The heads ended with {dict(verdicts)}.")
        refused = [call.at for call in github.calls if call.status in (403, 429)]
        since = refused[0] + HOUR if refused and load.checks_count else began
        delays = [_delay(at, pull) for at, pull in opened if at >= since]
        if len(delays) < 2:
            raise BenchmarkError("The load ended within an hour of the first refusal.")
        charged = sum(bool(call.installation_id) and call.status != 304 for call in github.calls)
        platforms = sum(len(pull.verdicts) - 1 for _, pull in opened)
        return Delays(
            heads=len(delays),
            p95=statistics.quantiles(delays, n=20, method="inclusive")[-1],
            longest=max(delays),
            refusals=len(refused),
            calls_per_head=charged / heads,
            platform_checks=platforms / (heads * len(_RUNNERS)),
        )


def _delay(opened_at: float, pull: PullRequest) -> float:
    started = max((dispatch.at for dispatch in pull.dispatches), default=opened_at)
    ended = max(job.completed_at or 0.0 for job in pull.jobs)
    writes = (each for each in pull.check_writes if each.name == "CI")
    passed = next(each.written_at for each in writes if each.conclusion == "success")
    return started - opened_at + passed - ended


def _files(load: Load) -> dict[str, str]:
    jobs = [
        f"  {platform}-build:\n    runs-on: {runner}\n    steps: [{{run: make}}]\n"
        for platform, runner in _RUNNERS.items()
    ]
    start = "on: pull_request\n"
    if load.dispatched:
        start = "run-name: ${{ inputs.shunter-run }}\non:\n" + _DISPATCHED
    files = {
        f".github/workflows/ci-{n}.yml": f"{start}jobs:\n{''.join(jobs[n :: load.workflows])}"
        for n in range(load.workflows)
    }
    if load.dispatched:
        listed = (f"  ci-{n}.yml: {{on: pull_request}}\n" for n in range(load.workflows))
        files[".github/shunter.yml"] = "workflows:\n" + "".join(listed)
    return files
