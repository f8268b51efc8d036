"""`after` and `cancel_on_failure`. Both go by the verdict's word on what has passed or failed."""

from collections.abc import Collection, Sequence

from shunter.ci.state import Change, StageWait
from shunter.markdown import code, listing
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State, WorkflowResult

_UNDER_WAY = (State.PENDING, State.WAITING)


def stage_wait(
    after: Sequence[str], results: Sequence[WorkflowResult], expected: Collection[str] = ()
) -> StageWait | None:
    """What a workflow still waits for. One with no result does not apply, unless `expected`."""
    waiting, failed = [], []
    for workflow in after:
        own = [each for each in results if each.tracked.workflow == workflow]
        unpassed = [each for each in own if each.state is not State.PASSED]
        if any(each.state not in _UNDER_WAY or each.tracked.kept_back for each in unpassed):
            failed.append(workflow)
        elif unpassed or (not own and workflow in expected):
            waiting.append(workflow)
    return StageWait(tuple(failed or waiting), bool(failed)) if failed or waiting else None


def describe(workflow: str, wait: StageWait) -> str:
    """In Markdown, to follow the workflow's name."""
    earlier, early = listing(list(wait.after)), code(f"/ci run {workflow}")
    if wait.failed:
        return (
            f"did not run, because {earlier} did not pass. "
            f"A successful `/ci retry` starts it, and {early} does so now"
        )
    return f"waits for {earlier} to pass. {early} starts it now"


def has_failed_for_good(result: WorkflowResult) -> bool:
    """While a retry or an excuse may still come, the verdict calls a run pending."""
    tracked = result.tracked
    if result.state is not State.FAILED or tracked.run is None or tracked.cancelled_by:
        return False
    # A run that has only tested too little fails the verdict, and says nothing against the commit.
    if result.failures:
        return any(each.blocks for each in result.failures)
    return tracked.run.conclusion in ("failure", "startup_failure")


def attempt_of(tracked: TrackedRun) -> tuple[int, int] | None:
    return (tracked.run.id, tracked.run.attempt) if tracked.run else None


def still_stands(result: WorkflowResult, failures: Collection[tuple[int, int]]) -> bool:
    """Whether it is one of these failures, and has been neither retried nor excused since."""
    is_over = result.tracked.retrying or result.retry_due or result.state is State.PASSED
    return attempt_of(result.tracked) in failures and not is_over


def would_use_runners(result: WorkflowResult) -> bool:
    tracked = result.tracked
    if tracked.cancelled_by or tracked.obstacle:
        return False
    if tracked.run is None:
        return tracked.awaited
    return tracked.running or tracked.retrying or result.retry_due


def to_cancel(others: Sequence[TrackedRun], causes: Sequence[TrackedRun]) -> list[TrackedRun]:
    """A stage that waits for one of either is left out: it stays unstarted by itself."""
    stopped = {each.workflow for each in (*others, *causes)}
    return [each for each in others if stopped.isdisjoint(each.after)]


def is_own(tracked: TrackedRun, change: Change, *, shares_branch: bool, pushes: bool) -> bool:
    """Whether a run serves this change alone. With `pushes`, so does one of its branch."""
    if tracked.dispatched:
        return True
    event = tracked.run.event if tracked.run else tracked.key.partition(":")[0]
    if event == "push":
        is_ours = pushes and (tracked.run is None or tracked.run.branch == change.branch)
    else:
        is_ours = event.startswith(change.kind)
    return is_ours and not shares_branch
