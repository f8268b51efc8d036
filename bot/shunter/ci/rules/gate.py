"""Whether a workflow may start. Dispatch, re-runs, failover and the check's text all ask here."""

from dataclasses import dataclass
from typing import Literal

from shunter.ci import timing
from shunter.ci.inbox import HeadSeen
from shunter.ci.state import HeadTest
from shunter.config import Config
from shunter.durations import HOUR, MINUTE


@dataclass(frozen=True, slots=True)
class Wait:
    cause: Literal["approval", "cancelled", "stage", "branch", "pause", "merge"]
    until: float | None = None  # when to try again; None if only an event can end the wait


def wait_for(
    workflow: str, test: HeadTest, cleared: bool, debounce: float, config: Config, now: float
) -> Wait | None:
    """The first reason why the workflow may not start, or None."""
    if not cleared:
        return Wait("approval")
    if workflow in test.user_cancels:
        return Wait("cancelled")
    if workflow in test.stage_waits:
        return Wait("stage")
    if test.branch_refusal:
        return Wait("branch")
    dispatch = test.dispatches.get(workflow)
    earliest = max(debounce, dispatch.not_before if dispatch else 0.0)
    if now < earliest:
        return Wait("pause", earliest)
    if test.merge_wait:
        return Wait("merge", _next_merge_poll(test, config.timeout))
    return None


def debounce(test: HeadTest, seen: HeadSeen | None, config: Config) -> float:
    """Until when a new push must stand before it runs."""
    if not test.pushed:
        return 0.0
    # Only the webhook tells who pushed, and that may be a stranger.
    pusher_unknown = seen is None and test.approved_by is None
    return test.began_at + max(config.debounce, timing.WEBHOOK_LAG if pusher_unknown else 0.0)


def _next_merge_poll(test: HeadTest, timeout: float) -> float | None:
    waited = test.merge_polled_at - test.merge_wait_since
    if waited >= timeout:
        return None
    if test.merge_wait == "conflict":
        return test.merge_polled_at + (MINUTE if test.merge_computing else HOUR)
    return test.merge_polled_at + timing.backoff(waited, 1.0, 2 * timing.SILENCE)
