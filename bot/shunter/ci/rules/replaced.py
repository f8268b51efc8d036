"""Which watched runs could change the verdict by being run again, even if others replaced them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from shunter.results.facts import Run, RunDetails, RunFacts, latest_jobs

# Each label or edit of a title can start a run and cancel the last one.
_MOST_CANCELLED = 5


def could_count_again(seen: Iterable[tuple[str, Run]], facts: RunFacts) -> set[int]:
    """The ids of those that have ended. Each comes with the key of its trigger."""
    by_trigger: dict[str, list[Run]] = defaultdict(list)
    for key, run in sorted(seen, key=lambda each: -each[1].id):
        if run.finished and run.conclusion != "skipped":
            by_trigger[key].append(run)
    return {run.id for runs in by_trigger.values() for run in _not_outdone(runs, facts)}


def _not_outdone(newest_first: Iterable[Run], facts: RunFacts) -> Iterator[Run]:
    """Each job's last run, and cancelled runs, back to a run that left nothing out.

    On a shared branch that run may be another pull request's, and outdoes none.
    """
    ran: set[str] = set()
    cancelled = 0
    for run in newest_first:
        if run.conclusion == "cancelled":
            cancelled += 1
            if cancelled <= _MOST_CANCELLED:
                yield run
            continue
        details = facts.details.get(run.id) or RunDetails()
        jobs = latest_jobs(details.jobs.values())
        own = {job.name for job in jobs if not job.skipped and job.conclusion != "cancelled"}
        if own - ran:
            yield run
        is_whole = details.listed_attempt >= run.attempt and own == {job.name for job in jobs}
        if is_whole and not facts.shares_branch:
            return
        ran |= own
