"""A working day on the reference `pull.yml`: what `after` and `cancel_on_failure` save and cost.

    python -m benchmarks.stages ../shared/corpus/converted/pytorch

The real server runs on a virtual clock, so the figures do not depend on the machine.
"""

import asyncio
import math
import random
import statistics
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks.failover import DAY, HOUR, MINUTE, row
from shunter.simulator import PullRequest, Rig

LINT = "on: pull_request\njobs: {lint: {runs-on: ubuntu-latest, steps: [{run: make lint}]}}\n"
CONFIGS = {
    "Neither": "workflows: {pull.yml: {on: pull_request}}",
    "`after`": "workflows: {pull.yml: {on: pull_request, after: [lint.yml]}}",
    "`cancel_on_failure`": "workflows: {pull.yml: {on: pull_request}}\n"
    "cancel_on_failure: [lint.yml]",
}


@dataclass(frozen=True)
class Day:
    checkout: Path
    repository: str
    opened_at: list[int]
    untidy: set[int]  # the indexes of those whose first commit fails lint
    lint_minutes: int
    fix_after: int | None


@dataclass(frozen=True)
class Result:
    runner_hours: float
    wasted_hours: float  # on the commits that failed lint
    minutes: dict[str, list[float]]  # from a commit's push to `CI`'s first conclusion, by that


async def play(day: Day, config: str) -> Result:
    files = {".github/shunter.yml": config, ".github/workflows/lint.yml": LINT}
    events = [(at, index, False) for index, at in enumerate(day.opened_at)]
    if day.fix_after is not None:
        delay = (day.lint_minutes + day.fix_after) * MINUTE
        events += [(day.opened_at[index] + delay, index, True) for index in day.untidy]

    async with Rig() as rig:
        repo = rig.github.create_repository(day.repository, files, folder=day.checkout)
        pulls: dict[int, PullRequest] = {}
        pushed_at: dict[str, float] = {}
        failing: set[str] = set()
        repo.set_duration("lint", day.lint_minutes * MINUTE)
        repo.fail_jobs(lambda job: job.name == "lint" and job.run.head_sha in failing)
        start = rig.clock.now()
        for at, index, is_fix in sorted(events):
            await rig.advance(start + at - rig.clock.now())
            if is_fix:
                pulls[index].push()
            else:
                pulls[index] = repo.open_pull_request()
                failing |= {pulls[index].head} if index in day.untidy else set()
            pushed_at[pulls[index].head] = rig.clock.now()
        await rig.finish()

        minutes: dict[str, list[float]] = {"success": [], "failure": []}
        for head, since in pushed_at.items():
            writes = repo.at(head).check_writes
            first = next(each for each in writes if each.name == "CI" and each.conclusion)
            if first.conclusion != ("failure" if head in failing else "success"):
                raise click.ClickException(f"A wrong verdict on {head[:7]}: {first.title}")
            minutes[first.conclusion].append((first.written_at - since) / MINUTE)
        hours = {False: 0.0, True: 0.0}
        for index, pull in pulls.items():
            fixed_at = pushed_at[pull.head] if pull.head not in failing else math.inf
            for job in (job for run in pull.runs for job in run.jobs):
                if job.started_at and job.completed_at:
                    is_wasted = index in day.untidy and job.run.created_at < fixed_at
                    hours[is_wasted] += (job.completed_at - job.started_at) / HOUR
        return Result(sum(hours.values()), hours[True], minutes)


@click.command(context_settings={"show_default": True})
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--repo", default="pytorch/pytorch", help="The name that its workflows test for.")
@click.option("--seed", default=1)
@click.option("--pulls", default=20, type=click.IntRange(10, 1000))
@click.option("--lint-minutes", default=10, type=click.IntRange(1, 300))
@click.option(
    "--fix-after",
    type=click.IntRange(1),
    help="Minutes from a failure of lint to the push that fixes it. By default none comes.",
)
def main(
    checkout: Path, repo: str, seed: int, pulls: int, lint_minutes: int, fix_after: int | None
) -> None:
    dice = random.Random(seed)
    opened_at = sorted(dice.sample(range(DAY), pulls))
    untidy = set(dice.sample(range(pulls), round(pulls / 10)))
    day = Day(checkout, repo, opened_at, untidy, lint_minutes, fix_after)
    results = {name: asyncio.run(play(day, config)) for name, config in CONFIGS.items()}
    row("Key", "Runner-hours", "On failed commits", "Saved", "Minutes to a pass", "To a failure")
    row("---", *["--:"] * 5)
    for name, result in results.items():
        saved = 1 - result.runner_hours / results["Neither"].runner_hours
        medians = (f"{statistics.median(each):.0f}" for each in result.minutes.values())
        row(
            name,
            f"{result.runner_hours:,.0f}",
            f"{result.wasted_hours:.1f}",
            f"{saved:.1%}",
            *medians,
        )


if __name__ == "__main__":
    main()
