"""Cancelling runs: those that a person cancels, and those of ours that no longer count."""

from msgspec.structs import replace

from shunter import App, Call, Context, NotFound, Pass, Refused
from shunter.ci import timing
from shunter.ci.inbox import Cancel, Denied
from shunter.ci.rules.heads import check_cancel
from shunter.ci.rules.names import Selection, jobs_named
from shunter.ci.rules.requests import named_runs
from shunter.ci.state import PendingCancel, UserCancel
from shunter.durations import DAY, HOUR
from shunter.markdown import listing
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State
from shunter_handlers import runs

app = App()


@app.command("cancel", usage="[NAME…]", role="author")
async def cancel_command(call: Call, ctx: Context) -> None:
    """Cancels what is running; `CI` does not pass"""
    await call.pull.cancel(*call.args)


def cancel(ci: Pass, request: Cancel) -> None:
    check_cancel(request.origin, ci.test, ci.state.heads_seen)
    verdict = ci.verdict

    def is_running(selection: Selection) -> bool:
        result, run = selection.result, selection.result.tracked.run
        if run and run.finished:
            return result.state is State.PENDING
        if run and selection.parts:
            return not all(job.finished for job in jobs_named(selection.parts, verdict, run.id))
        return not result.tracked.obstacle

    named = named_runs(request, verdict, shares_branch=ci.facts.shares_branch)
    if not (chosen := list(filter(is_running, named))):
        raise Denied("Nothing is running, so there is nothing to cancel.")
    running = [each.result.tracked for each in chosen]
    for tracked in running:
        hold(ci, tracked, request.who)
    ci.audit("command", f"Cancel {', '.join(each.workflow for each in running)}", request.who)
    if whole := [each.result.tracked.workflow for each in chosen if each.parts]:
        note = f"GitHub cancels only whole runs, so every job of {listing(whole)} stops."
        ci.reply(request.origin, "noted", note)
    ci.reply_later(request.origin, "cancel", [each.key for each in running])


def hold(ci: Pass, tracked: TrackedRun, by: str, *, automatic: bool = False) -> None:
    """Cancel a tracked run, or keep it from starting, until `lift`."""
    run_id = tracked.run.id if tracked.run else None
    ci.test.user_cancels[tracked.key] = UserCancel(by, run_id, _attempt(ci, run_id), automatic)


def lift(ci: Pass, *keys: str) -> None:
    """Let these tracked runs start again."""
    for key in keys:
        ci.test.user_cancels.pop(key, None)


def lift_unstarted(ci: Pass) -> None:
    """Lift people's cancels of what has no run."""
    cancels = ci.test.user_cancels.items()
    lift(ci, *(key for key, each in cancels if not each.run_id and not each.automatic))


def add(ci: Pass, run_id: int) -> None:
    """Have `send` cancel a run, unless it is over."""
    run, attempt = ci.facts.runs.get(run_id), _attempt(ci, run_id)
    pending = ci.state.cancels.get(run_id)
    is_over = run is not None and run.finished and run.attempt >= attempt
    if not is_over and (pending is None or pending.attempt < attempt):
        ci.state.cancels[run_id] = PendingCancel(attempt=attempt, requested_at=ci.now)


async def send(ci: Pass) -> None:
    # A person's cancel also covers a run that starts only afterwards.
    for tracked in ci.tracked if ci.testing and ci.test.user_cancels else ():
        if tracked.cancelled_by and tracked.run is not None:
            if cancel := ci.test.user_cancels.get(tracked.key):
                ci.test.user_cancels[tracked.key] = replace(cancel, run_id=tracked.run.id)
            add(ci, tracked.run.id)
    for run_id, pending in list(ci.state.cancels.items()):
        with ci.independently():
            if await _advance(ci, run_id, pending):
                del ci.state.cancels[run_id]
            else:
                ci.wake_at(_next_try(pending))


def _attempt(ci: Pass, run_id: int | None) -> int:
    """The attempt to cancel. After a re-run has been sent, the next one may be starting."""
    run, reruns = ci.facts.runs.get(run_id or 0), ci.test.reruns.values() if ci.testing else ()
    starting = (each.attempt + 1 for each in reruns if each.run_id == run_id and each.sends)
    return max([run.attempt if run else 1, *starting])


async def _advance(ci: Pass, run_id: int, pending: PendingCancel) -> bool:
    """Take the next step toward stopping a run. True when there is none left."""
    if pending.sent_at is not None and not _has_stopped(ci, run_id, pending):
        if not ci.is_due(_next_try(pending)):
            return False
        await runs.read_run(ci, run_id)
    if _has_stopped(ci, run_id, pending) or ci.now > pending.requested_at + DAY:
        return True
    if pending.sent_at is None:
        await ci.save()  # or, after a crash, the run would count and seem cancelled by a person
    try:
        await ci.ctx.repo.cancel(run_id, force=pending.accepted)
        pending.accepted = True
    except NotFound:
        if ci.now > pending.requested_at + timing.GRACE:
            return True  # deleted, and not just listed late
    except Refused as refusal:
        # A 409 says that it is over, or not yet queued. The next poll tells which.
        if refusal.status != 409:
            ci.ctx.log.warning("GitHub refused to cancel run %d: %s", run_id, refusal.message)
            pending.refusal = refusal.message
    pending.sent_at = ci.now
    return False


def _next_try(pending: PendingCancel) -> float:
    sent_at, pause = pending.sent_at or 0.0, timing.FORCE_CANCEL if pending.accepted else 10.0
    return sent_at + timing.backoff(sent_at - pending.requested_at, pause, HOUR)


def _has_stopped(ci: Pass, run_id: int, pending: PendingCancel) -> bool:
    run = ci.facts.runs.get(run_id)
    if run is None:
        return False
    if run.attempt < pending.attempt:
        return ci.now > pending.requested_at + timing.GRACE  # it never began
    # A later attempt than the one we meant is somebody's deliberate re-run.
    return run.status == "completed" or (pending.accepted and run.attempt > pending.attempt)
