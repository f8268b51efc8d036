"""Failover: a run leaves its fleet only for an outage, and does not wait an outage out."""

import math
from collections.abc import Iterator

from benchmarks.chaos.project import FLEET_LABEL, FLEET_PREFIX, HOUR, STARVED_AFTER, Shape
from benchmarks.chaos.record import Record, Start, Story

# A lost webhook waits for a poll, which may have to wait for the hourly quota.
_MOVED_WITHIN = STARVED_AFTER + 2 * HOUR


def is_move(earlier: Start, later: Start) -> bool:
    return (earlier.prefix, later.prefix) == (FLEET_PREFIX, "")


def right_prefixes(record: Record, shape: Shape, time: float) -> set[str]:
    """A fleet that a label chose is kept, whatever happens to it."""
    starved = time >= record.outage_began + STARVED_AFTER
    return {shape.prefix, ""} if starved and FLEET_LABEL not in shape.labels else {shape.prefix}


def stranded_runs(record: Record, story: Story) -> Iterator[str]:
    for start in story.starts:
        for job in start.run.all_jobs if start.prefix == FLEET_PREFIX else ():
            due = job.created_at + _MOVED_WITHIN
            changes = story.changes_in(start.at, due)
            shapes = [story.shape_at(start.at), *(change.shape for change in changes)]
            pinned = any(FLEET_LABEL in shape.labels for shape in shapes)
            if not pinned and (job.started_at or job.completed_at or math.inf) > due:
                yield f"{start.run.workflow} waited for hours on a dead fleet, and was not moved"
                break
