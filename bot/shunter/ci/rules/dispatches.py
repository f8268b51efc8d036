"""Which run belongs to a dispatch. Runs are matched by nonce, never as "the newest run"."""

from collections.abc import Sequence
from dataclasses import dataclass

from shunter.ci import timing
from shunter.ci.rules.inputs import nonces_in
from shunter.ci.state import Dispatch
from shunter.durations import HOUR, MINUTE
from shunter.results.facts import Run


@dataclass(frozen=True, slots=True)
class Match:
    run_id: int | None
    stale: Sequence[int] = ()  # runs that GitHub started on another commit
    twins: Sequence[int] = ()  # further runs of the same dispatch


def match_run(dispatch: Dispatch, runs: Sequence[Run], commit: str | None) -> Match:
    """`runs` are those that `workflow_dispatch` started on our branch, and are not ignored."""
    own = {
        run.id: run
        for run in runs
        if run.id == dispatch.run_id
        or (run.workflow == dispatch.workflow and dispatch.nonce in nonces_in(run.title))
    }
    if not own and dispatch.run_id is None:
        own = {run.id: run for run in _untitled(dispatch, runs, commit)[:1]}
    stale = [run.id for run in own.values() if run.head_sha != commit]
    kept, twins = None if dispatch.run_id in stale else dispatch.run_id, []
    for run_id in sorted(own.keys() - {*stale, kept}):
        if kept is None:
            kept = run_id
        elif _replaces(own[run_id], kept, own.get(kept)):
            twins.append(kept)
            kept = run_id
        else:
            twins.append(run_id)
    return Match(kept, stale, twins)


def next_search(dispatch: Dispatch, now: float, *, superseded: bool = False) -> float | None:
    """When to list runs next in search of this dispatch's run, or of a twin."""
    if dispatch.run_id is None and dispatch.next_poll is not None:
        return dispatch.next_poll
    unaccounted = dispatch.sends > 1 or (superseded and dispatch.run_id is None)
    if dispatch.sent_at is None or not unaccounted or now >= dispatch.sent_at + HOUR:
        return None
    last = max(dispatch.polled_at, dispatch.sent_at)
    return last + timing.backoff(last - dispatch.sent_at, MINUTE, timing.SILENCE)


def _untitled(dispatch: Dispatch, runs: Sequence[Run], commit: str | None) -> list[Run]:
    """A run whose file is broken never gets its title, so it is matched by commit and time."""
    return [
        run
        for run in runs
        if (run.workflow, run.head_sha) == (dispatch.workflow, commit)
        and run.created_at >= dispatch.requested_at - MINUTE
        and not nonces_in(run.title)
        and run.by_app
        and (dispatch.unsent or run.conclusion == "startup_failure")
    ]


def _replaces(twin: Run, kept_id: int, kept: Run | None) -> bool:
    """In a concurrency group the younger of two twins cancels the older, so it is kept."""
    if twin.conclusion == "cancelled":
        return False
    if kept is not None and kept.finished:
        return kept.conclusion == "cancelled"
    return twin.id > kept_id
