"""Running something again: a re-run where GitHub allows one, otherwise a new dispatch."""

from typing import Literal

from shunter.ci.state import Rerun
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State, WorkflowResult


def can_retry(result: WorkflowResult) -> bool:
    tracked = result.tracked
    if tracked.cancelled_by:
        return True
    if tracked.run is None and not tracked.dispatched:
        return False
    ended_badly = result.state in (State.FAILED, State.CANCELLED, State.TIMED_OUT)
    return ended_badly or any(failure.kind != "tolerated" for failure in result.failures)


def how_to_retry(
    tracked: TrackedRun, rerun: Rerun, *, fleet_changed: bool
) -> Literal["failed jobs", "all jobs", "dispatch"] | None:
    """For a run that has ended. None if it passed while the retry was waiting for that."""
    assert tracked.run is not None
    # GitHub re-runs the failed jobs only of a run that it does not count as a success.
    refusable = not tracked.jobs or (rerun.failed_only and tracked.run.conclusion == "success")
    if refusable and tracked.jobs and not any(job.unsuccessful for job in tracked.jobs):
        return None
    if tracked.dispatched and (refusable or fleet_changed):
        return "dispatch"
    return "failed jobs" if rerun.failed_only and not refusable else "all jobs"
