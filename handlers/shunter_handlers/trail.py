"""The audit trail of what happens on GitHub itself: its buttons, and its merge queue."""

import re
from collections.abc import Sequence

from shunter import App, Context, MergeGroupEvent, Pass
from shunter.ci import views
from shunter.ci.rules import heads
from shunter.ci.state import AuditEntry, Change
from shunter.ci.storage import HISTORY_KEPT, Storage
from shunter.ci.views import QueueEntry, Snapshot, Workflow
from shunter.lanes import Lane
from shunter.results.facts import Run
from shunter.results.triage import Failure, was_cancelled
from shunter.results.verdict import Verdict

app = App()

_NOBODY = "GitHub"  # where it names no person
# No field of a run or of its webhook says who cancelled it. This annotation on its jobs does.
_CANCELLER = re.compile(r"The run was canceled by @([\w-]{1,39}(?:\[bot\])?)\.?")
_ENDINGS = {
    "": "joined the merge queue",
    "merged": "was merged",
    "dequeued": "was dequeued",
    "invalidated": "was dropped, as what was ahead of it changed",
}


@app.on(MergeGroupEvent, "checks_requested", "destroyed")
async def group_changed(event: MergeGroupEvent, ctx: Context) -> None:
    """Tell both the group's trail and its pull request's."""
    sha, now, repository_id = event.merge_group.head_sha, ctx.clock.now(), ctx.repository.id
    number = heads.change_on(event.merge_group.head_ref.removeprefix("refs/heads/"), sha).number
    if number is None:
        return
    ending = "" if event.action == "checks_requested" else event.reason or "dequeued"
    key = views.key(repository_id, "group", number, sha)
    known = await ctx.store.get(key, QueueEntry)
    if known is None or (ending and not known.ending):
        entry = QueueEntry(sha, known.at if known else now, ending)
        ctx.store.put_later(key, entry, ttl=HISTORY_KEPT)
    text = f"Merge group {sha[:7]} of #{number} {_ENDINGS.get(ending, 'left the queue')}"
    line = AuditEntry(f"group-{ctx.delivery}", now, "queue", text, event.actor or _NOBODY, sha)
    for lane in (ctx.lane, Lane.of_pull(repository_id, number)):
        Storage(ctx.store, repository_id).note_audit(lane, [line])


async def was_merged(ci: Pass, group: Change) -> bool:
    key = views.key(ci.ctx.repository.id, "group", group.number, group.head)
    entry = await ci.ctx.store.get(key, QueueEntry)
    return entry is not None and entry.ending == "merged"


def note_changes(ci: Pass, old: Snapshot | None, new: Snapshot, verdict: Verdict) -> None:
    """Compare two snapshots of one test, so that what polling finds is told as well."""
    known = {each.run.id: each for each in old.workflows if each.run} if old else {}
    for result in verdict.results:
        if (run := result.tracked.run) is None:
            continue
        _note_start(ci, known.get(run.id), run)
        tracked = result.tracked
        by_shunter = tracked.cancelled_by or tracked.retrying
        if tracked.finished and not by_shunter and was_cancelled(tracked, result.failures):
            _note_cancel(ci, run, result.failures)
    # A check that is red at the first failure stays so, while more platforms fail.
    stays = old is not None and old.card.state is new.card.state
    if old and stays and new.card.ended_at and old.card.headline != new.card.headline:
        ci.audit("verdict", new.card.headline)


def _note_start(ci: Pass, before: Workflow | None, run: Run) -> None:
    earlier = before.run if before else None
    was_held = earlier is not None and earlier.held
    is_new_attempt = run.attempt > (earlier.attempt if earlier else 1)
    if run.held or not (was_held or is_new_attempt):
        return
    # Only a new attempt names who started it.
    who = run.triggered_by if is_new_attempt else ""
    asked = run.id in ci.test.released if was_held else before is None or before.retrying
    if asked and (not who or who.endswith("[bot]")):
        return  # Shunter did it, and the trail has who asked for that
    at = run.started_at if is_new_attempt and run.started_at else run.updated_at
    if was_held:
        _note(ci, run, at, "approval", f"Approved the held run of {run.workflow} on GitHub", who)
    else:
        _note(ci, run, at, "retry", f"Re-ran {run.workflow} on GitHub, attempt {run.attempt}", who)


def _note_cancel(ci: Pass, run: Run, failures: Sequence[Failure]) -> None:
    errors = (each.error for each in failures if each.job.conclusion == "cancelled")
    named = next(filter(None, map(_CANCELLER.fullmatch, errors)), None)
    text = f"Cancelled {run.workflow} on GitHub"
    _note(ci, run, run.updated_at, "cancel", text, named[1] if named else "")


def _note(ci: Pass, run: Run, at: float, kind: str, text: str, who: str) -> None:
    """Its key comes from the run, so telling it again replaces the entry."""
    name = f"{kind}-{run.id}-{run.attempt}"
    entry = AuditEntry(name, at, kind, text, who or _NOBODY, ci.test.head)
    ci.storage.note_audit(ci.ctx.lane, [entry])
