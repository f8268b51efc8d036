"""Merge groups and trunk: the commits that a pull request leads to."""

import math
from collections import Counter
from collections.abc import Iterator

from benchmarks.chaos.judge import facts, fleets
from benchmarks.chaos.project import LINT, PULL, QUEUE_TIMEOUT, SMOKE
from benchmarks.chaos.record import Group, Record, Story
from shunter.simulator import CheckRun, Run

_NEEDED = {"group": (PULL, LINT), "trunk": (SMOKE,)}


def _runs(record: Record, sha: str, where: str, time: float = math.inf) -> list[Run | None]:
    """The newest run until then of each workflow that must pass there."""
    newest = {
        run.workflow: run
        for run in record.repo.runs
        if run.head_sha == sha and run.created_at <= time
    }
    return [newest.get(workflow) for workflow in _NEEDED[where]]


def _conclusions(record: Record, sha: str) -> list[CheckRun]:
    writes = record.repo.at(sha).check_writes
    return [write for write in writes if write.name == "CI" and write.conclusion]


def unearned_passes(record: Record, story: Story) -> Iterator[str]:
    """A group's commit becomes trunk's, and keeps the pass that it earned in the queue."""
    for sha in story.merge_commits:
        queued = any(group.sha == sha for group in story.groups)
        for write in _conclusions(record, sha):
            time = write.written_at
            runs = _runs(record, sha, "group" if queued else "trunk", time)
            earned = all(run and facts.had_passed(run, time) for run in runs)
            if write.conclusion in facts.PASSING and not earned:
                where = "merge group" if queued else "trunk commit"
                yield f"CI passed on the {where} {sha[:7]} at {time:.0f}, before its runs had"


def needless_ejections(record: Record, story: Story) -> Iterator[str]:
    for group in story.groups:
        first = next(iter(_conclusions(record, group.sha)), None)
        if first is None or first.conclusion in facts.PASSING or first.written_at >= group.ended:
            continue
        if not _had_failed(record, group, first.written_at) and not facts.dispatch_kept_failing(
            group, PULL
        ):
            yield f"the merge group {group.sha[:7]} was ejected as {first.conclusion} without cause"


def _had_failed(record: Record, group: Group, time: float) -> bool:
    """A failure that has earned a retry is no cause yet, unless the retry was a new run."""
    runs = [run for run in record.repo.runs if run.head_sha == group.sha and run.event != "push"]
    failures = [
        job
        for run in runs
        for job in run.all_jobs
        if job.conclusion == "failure" and (job.completed_at or math.inf) <= time
    ]
    return len(failures) > 1 or any(not facts.earned_retry(job.run) for job in failures)


def unjudged_groups(record: Record, story: Story) -> Iterator[str]:
    for group in story.groups:
        timed_out = group.ended >= group.webhook.at + QUEUE_TIMEOUT
        judged = any(write.written_at < group.ended for write in _conclusions(record, group.sha))
        if timed_out and not judged and record.is_logged(group.webhook):
            yield f"the merge group {group.sha[:7]} never got a verdict"


def surplus_runs(record: Record, story: Story) -> Iterator[str]:
    for group in story.groups:
        moves = sum(map(fleets.is_move, group.starts, group.starts[1:]))
        titles = Counter(start.inputs["shunter-run"] for start in group.starts)
        reruns = sum(
            start.run.attempt - 1 - facts.earned_retry(start.run) > 0 for start in group.starts
        )
        if len(group.starts) > 1 + min(moves, 1) or len(titles) < len(group.starts) or reruns:
            yield f"{PULL} ran more often than called for on the merge group {group.sha[:7]}"


def wrong_trunk_verdict(record: Record, story: Story) -> Iterator[str]:
    """Trunk is not swept, so the bot must have had some webhook about the run."""
    if story.landed is None:
        return
    [run] = _runs(record, story.landed, "trunk")
    assert run is not None
    heard = any(
        webhook.event == "workflow_run"
        and webhook.payload["workflow_run"]["id"] == run.id
        and record.is_logged(webhook)
        for webhook in record.github.webhooks.sent
    )
    verdict = record.repo.at(story.landed).verdicts.get("CI", "missing")
    if heard and verdict != run.conclusion:
        yield f"CI on trunk at {story.landed[:7]} is {verdict}, and should be {run.conclusion}"
