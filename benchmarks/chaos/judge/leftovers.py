"""When all is over, no check is open, and no branch or run has outlived its purpose."""

from collections.abc import Iterator

from benchmarks.chaos.judge import facts
from benchmarks.chaos.project import BENCH, HOUR
from benchmarks.chaos.record import Record, Start, Story

# A lost webhook waits for the sweep, which may have to wait for the hourly quota.
_CANCELLED_WITHIN = 2 * HOUR


def open_checks(record: Record, story: Story) -> Iterator[str]:
    for head in (*story.heads, *story.merge_commits):
        # Also one that a newer check run of the same name hides.
        checks = {write.id: write for write in record.repo.at(head).check_writes}
        for check in checks.values():
            if check.status != "completed":
                yield f"{check.name} on {head[:7]} is still {check.status}: {check.title}"


def stray_branches(record: Record, story: Story) -> Iterator[str]:
    if not story.shape.open and story.branch in record.repo.branches:
        yield f"{story.branch} outlives its pull request"


def unwanted_runs(record: Record, story: Story) -> Iterator[str]:
    for start in story.starts:
        ended = facts.attempts(start.run)[-1].ended
        if start.run.status != "completed":
            yield f"{start.run.workflow} is still {start.run.status}"
        elif not _is_wanted(record, story, start, ended - _CANCELLED_WITHIN, ended):
            yield f"{start.run.workflow} ran on for hours after it was superseded"


def _is_wanted(record: Record, story: Story, start: Start, since: float, until: float) -> bool:
    """Whether it was wanted at any time in between."""
    workflow = start.run.workflow
    if since <= start.at:
        return True
    replaced = any(
        other.run.workflow == workflow and start.at < other.at < since for other in story.starts
    )
    if start.stale or replaced:
        return False
    shapes = [story.shape_at(since), *(each.shape for each in story.changes_in(since, until))]
    return any(
        shape.open
        and record.merged(start.run.head_sha) == (shape.head, shape.base)
        and workflow in {BENCH, *shape.dispatched}
        for shape in shapes
    )
