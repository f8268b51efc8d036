"""A verdict, as the dashboard keeps it."""

import dataclasses
from collections.abc import Collection

from msgspec.structs import replace

from shunter.ci.state import Change
from shunter.ci.views import Card, Cell, Section, Snapshot, Workflow
from shunter.results.checks import Check
from shunter.results.facts import Run
from shunter.results.triage import Failure
from shunter.results.verdict import Platform, State, Verdict, WorkflowResult

_KEPT_FAILURES = 50
_KEPT_EXCERPTS = 10
_KEPT_REPLACED_RUNS = 20
_MAX_ERROR = 200
_NO_VERDICT = "Closed before it had a verdict"
_SHOWN = (
    *("kind", "head", "branch", "base", "open", "merged", "number"),
    *("title", "url", "author", "draft", "labels", "fork"),
)


def as_shown(change: Change) -> Change:
    """Without what no page shows, and any comment or push to the base would alter."""
    return Change(**{name: getattr(change, name) for name in _SHOWN})


def dated(card: Card, runs: Collection[Run]) -> Card:
    """Go by the runs on its commit, since Shunter may have heard of them late and in any order."""
    first = min(runs, key=lambda run: (run.created_at, run.id), default=None)
    if first is None:
        return card
    if card.section != "trunk":
        return replace(card, began_at=min(card.began_at, first.created_at))
    # A push tells its commit's message and address only through its runs.
    change = replace(
        card.change,
        title=first.commit_title or first.title,
        author=first.commit_author,
        url=f"{first.url.partition('/actions/runs/')[0]}/commit/{card.change.head}",
    )
    return replace(card, change=change, began_at=first.created_at, first_run=first.id)


def judged(snapshot: Snapshot, verdict: Verdict, overall: Check) -> Snapshot:
    tracked_runs = [result.tracked for result in verdict.results]
    over = overall.state is not State.PENDING and all(each.finished for each in tracked_runs)
    last_change = max([snapshot.card.began_at, *(each.changed_at for each in tracked_runs)])
    kinds = {each.kind for result in verdict.results for each in result.failures if each.blocks}
    card = replace(
        snapshot.card,
        state=overall.state,
        headline=overall.title,
        ended_at=last_change if over else None,
        cells=tuple(_cell(each, snapshot.card.section) for each in verdict.platforms),
        fails_as_base=kinds == {"base"},
    )
    workflows = tuple(map(_workflow, verdict.results))
    return replace(snapshot, card=card, workflows=workflows, failures=_failures(verdict))


def continued(old: Snapshot | None, new: Snapshot, now: float) -> Snapshot:
    """Carry over what only the earlier snapshots of this test, or of this commit, can tell."""
    waiting = new.card.state is State.WAITING
    new = replace(new, approval_wait=0.0, waiting_since=now if waiting else None)
    if old is None or old.card.change.head != new.card.change.head:
        return new
    new = replace(new, tries=old.tries)
    if new.card.section == "trunk":  # it may have come through the merge queue
        change = replace(new.card.change, number=old.card.change.number)
        new = replace(new, card=replace(new.card, change=change))
    if not is_same_test(old, new):
        return new
    counting = {each.run.id for each in new.workflows if each.run}
    earlier = (*old.replaced, *old.workflows)
    gone = tuple(each for each in earlier if each.run and each.run.id not in counting)
    waited = old.approval_wait
    if old.waiting_since is not None and waiting:
        new = replace(new, waiting_since=old.waiting_since)
    elif old.waiting_since is not None and waited is not None:
        waited += now - old.waiting_since
    return replace(new, replaced=gone[-_KEPT_REPLACED_RUNS:], approval_wait=waited)


def is_same_test(old: Snapshot, new: Snapshot) -> bool:
    # An older snapshot's card began with its test.
    return (old.test_began_at or old.card.began_at) == new.test_began_at


def stopped(snapshot: Snapshot, now: float) -> Snapshot:
    """What had no result when its change closed will get none."""
    workflows = tuple(replace(each, state=_stop(each.state)) for each in snapshot.workflows)
    card = stopped_card(snapshot.card, now)
    return replace(snapshot, card=card, workflows=workflows, blocker="")


def stopped_card(card: Card, now: float) -> Card:
    cells = tuple(replace(cell, state=_stop(cell.state)) for cell in card.cells)
    headline = card.headline if _stop(card.state) is card.state else _NO_VERDICT
    ended_at = card.ended_at or now
    return replace(card, state=_stop(card.state), headline=headline, cells=cells, ended_at=ended_at)


def _stop(state: State) -> State:
    return State.CANCELLED if state in (State.PENDING, State.WAITING) else state


def _importance(failure: Failure) -> tuple[bool, bool]:
    return not failure.blocks, failure.kind == "cancelled"


def _cell(platform: Platform, section: Section) -> Cell:
    first = min(platform.failures, key=_importance, default=None)
    error = ""
    if first is not None and platform.state is State.FAILED:
        # Without a log, the error is seldom more than an exit code.
        where = "" if first.finding and first.finding.headline else f"{first.job.name}: "
        error = where + (first.error or first.detail or "failed")
    elif platform.state is State.TIMED_OUT:
        stuck = (each.tracked.workflow for each in platform.results if each.tracked.stuck)
        error = f"{', '.join(stuck)} timed out"
    return Cell(
        platform.name,
        platform.state,
        platform.passed,
        len(platform.failures),
        platform.running,
        len(platform.recovered),
        sum(job.queued for job in platform.jobs),
        error[:_MAX_ERROR],
        _passes(platform) if section == "trunk" else {},
    )


def _passes(platform: Platform) -> dict[str, bool]:
    """Whether each workflow passed on it. One that runs or was cancelled has no result."""
    failed = {
        each.job.run_id for each in platform.failures if each.blocks and each.kind != "cancelled"
    }
    passes: dict[str, bool] = {}
    for result in platform.results:
        tracked = result.tracked
        if tracked.stuck or (tracked.run and tracked.run.id in failed):
            passes[tracked.workflow] = False
        elif tracked.finished and result.state is not State.CANCELLED:
            passes.setdefault(tracked.workflow, True)
    return passes


def _failures(verdict: Verdict) -> tuple[Failure, ...]:
    failures = (failure for result in verdict.results for failure in result.failures)
    kept = sorted(failures, key=_importance)[:_KEPT_FAILURES]
    # Every pass reads the snapshot, so only the first few causes keep their lines of log.
    shown: dict[object, int] = {}
    for index, each in enumerate(kept):
        if each.finding is not None:
            cause = each.finding.signature, each.kind, each.blocks
            if shown.setdefault(cause, index) != index or len(shown) > _KEPT_EXCERPTS:
                kept[index] = dataclasses.replace(each, finding=replace(each.finding, excerpt=()))
    return tuple(kept)


def _workflow(result: WorkflowResult) -> Workflow:
    tracked = result.tracked
    return Workflow(
        file=tracked.workflow,
        name=tracked.name,
        state=result.state,
        notes=tuple(filter(None, [result.remark, tracked.why])),
        run=tracked.run,
        finished=tracked.finished,
        retrying=tracked.retrying,
    )
