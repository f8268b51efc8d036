"""When to ask GitHub for what webhooks have not told."""

import re

from shunter.ci import timing
from shunter.ci.rules.tracking import long_queued
from shunter.ci.state import HeadTest, Poll
from shunter.durations import MINUTE
from shunter.results.tracked import TrackedRun

_SKIP_CI = re.compile(
    r"(?im)\[(?:skip ci|ci skip|no ci|skip actions|actions skip)\]|^skip-checks: ?true"
)
_LONGEST_SILENCE = 30 * MINUTE
_ALL_JOBS_DONE = 2 * MINUTE  # the run's own `completed` should have come by then


def next_listing(test: HeadTest, timeout: float, *, announced: bool) -> float | None:
    """When to list the runs on the head, while one that GitHub should start is missing."""
    if test.listed_at < test.began_at:
        # With no webhook for this head, its runs may be long over and send none either.
        return test.began_at + (timing.WEBHOOK_LAG if announced else 0.0)
    waited = test.listed_at - test.began_at
    if waited >= timeout:
        return None
    if waited >= timing.MISSING_RUN:
        return test.listed_at + waited
    pause = timing.backoff(2 * waited, timing.WEBHOOK_LAG, timing.SILENCE)
    return min(test.listed_at + pause, test.began_at + timing.MISSING_RUN)


def skip_marker(message: str) -> str:
    """What in a commit's message keeps GitHub from starting its runs. Empty if nothing does."""
    found = _SKIP_CI.search(message)
    return found[0].strip() if found else ""


def next_poll(tracked: TrackedRun, last: Poll, deadline: float, *, sparing: bool) -> float | None:
    """When to read a run again. `deadline` is when it times out."""
    run = tracked.run
    if run is None or tracked.finished:
        return None
    if run.finished and not tracked.listed:
        return last.jobs_at + 10.0 if last.jobs_at >= run.updated_at else 0.0
    if last.at >= deadline:
        return None
    pause = timing.backoff(last.at - tracked.changed_at, timing.SILENCE, _LONGEST_SILENCE)
    if any(job.status == "in_progress" for job in tracked.jobs):  # which explains the silence
        pause = timing.SILENCE_ON_SHORT_QUOTA if sparing else _LONGEST_SILENCE
    times = [deadline, max(last.at, tracked.changed_at) + pause]
    all_done = run.finished or all(job.finished for job in tracked.jobs)
    if all_done and last.at <= tracked.changed_at:
        times.append(tracked.changed_at + _ALL_JOBS_DONE)
    queued = [
        job.created_at + timing.LONG_QUEUE
        for job in long_queued(tracked, float("inf"))
        if job.created_at is not None
        and job.created_at + timing.LONG_QUEUE > max(last.at, last.jobs_at)
        and ", ".join(job.labels) not in tracked.starved_labels
    ]
    if queued:
        times.append(max(min(queued), last.at + timing.GRACE))
    return min(times)
