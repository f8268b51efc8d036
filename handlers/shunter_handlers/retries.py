"""Running failed jobs again: on request, or by the config's rules."""

from functools import partial

from msgspec.structs import replace

from shunter import App, Call, Context, Pass, Refused, Unavailable
from shunter.ci import timing
from shunter.ci.inbox import Denied, Origin, Retry
from shunter.ci.once import send_once
from shunter.ci.rules.fleets import on_other_fleet
from shunter.ci.rules.names import widened
from shunter.ci.rules.requests import named_runs
from shunter.ci.rules.retries import (
    can_retry,
    comes_too_late,
    how_to_retry,
    is_repeated,
    jobs_asked_for,
    still_wanted,
    what_else_runs,
)
from shunter.ci.rules.trust import approval_command
from shunter.ci.state import MAX_SENDS, Rerun
from shunter.markdown import code, listing
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import WorkflowResult
from shunter_handlers import cancels, dispatch, runs

app = App()


@app.command("retry", usage="[NAME…]", role="author")
async def retry_command(call: Call, ctx: Context) -> None:
    """Runs the failed jobs again; the author may once the commit is approved"""
    await call.pull.retry(*call.args)


def retry(ci: Pass, request: Retry) -> list[str]:
    """Returns the keys of the tracked runs that will run again."""
    if request.origin and request.origin.as_guest and not ci.cleared:
        raise Denied(
            "This commit is not approved, so only people with write access may retry it. "
            f"One of them can comment {approval_command(ci.test.head)}."
        )
    has_failed = partial(can_retry, verdict=ci.verdict)
    named = named_runs(request, ci.verdict, shares_branch=ci.facts.shares_branch, prefer=has_failed)
    blocked = bool(ci.test.branch_refusal) or ci.test.merge_wait in ("conflict", "stale")
    chosen = [
        (tracked, each.parts)
        for each in named
        if (tracked := each.result.tracked)
        if has_failed(each) or (blocked and tracked.dispatched and not tracked.run)
    ]
    retried = [tracked for tracked, _ in chosen]
    chosen = [(tracked, parts) for tracked, parts in chosen if not is_repeated(tracked, retried)]
    if not chosen:
        raise Denied(_why_nothing([each.result.tracked for each in named], request))
    for tracked, parts in chosen:
        earlier = ci.test.reruns.get(tracked.key) if tracked.retrying else None
        if earlier and comes_too_late(parts, earlier, ci.verdict):
            raise Denied(
                f"GitHub has just been asked to re-run one job of {code(tracked.workflow)}. "
                "Ask again once it has started."
            )
    for tracked, parts in chosen:
        add(ci, tracked, parts=parts, origin=request.origin)
    ci.audit("command", f"Retry {', '.join(each.workflow for each, _ in chosen)}", request.who)
    if busy := [each.workflow for each, _ in chosen if each.running and not each.stuck]:
        note = f"{listing(busy)} is still running. Its failed jobs will be retried when it ends."
        ci.reply(request.origin, "noted", note)
    return [each.key for each, _ in chosen]


def _why_nothing(named: list[TrackedRun], request: Retry) -> str:
    if missing := [each for each in named if each.obstacle]:
        return f"{code(missing[0].workflow)} has no run: {missing[0].obstacle}."
    if waiting := [each for each in named if each.after and request.patterns]:
        return f"{code(waiting[0].workflow)} {waiting[0].waiting}."
    where = f" in {code(names, 80)}" if (names := " ".join(request.patterns)) else ""
    return f"Nothing has failed{where}, so there is nothing to retry. `/ci run NAME` runs it anew."


def add(
    ci: Pass,
    tracked: TrackedRun,
    *,
    failed_only: bool = True,
    parts: tuple[str, ...] = (),
    origin: Origin | None = None,
) -> None:
    """Have a workflow, or some platforms and jobs of it, run again once its run has ended."""
    cancels.lift(ci, tracked.key)
    earlier = ci.test.reruns.get(tracked.key) if tracked.retrying else None
    if tracked.key in ci.test.dispatches and (tracked.obstacle or tracked.stuck):
        _dispatch_again(ci, tracked)
    elif earlier and not earlier.sends:
        earlier.parts = widened(earlier.parts, parts)
        earlier.failed_only &= failed_only
    elif (run := tracked.run) is not None and not tracked.retrying:
        if tracked.stuck:
            cancels.add(ci, run.id)
        ci.test.refused_retries.pop(str(run.id), None)
        ci.test.reruns[tracked.key] = Rerun(
            run_id=run.id,
            attempt=run.attempt,
            failed_only=failed_only,
            parts=parts,
            origin=origin if parts else None,
        )


async def choose(ci: Pass) -> None:
    """Add the automatic retries, and settle how each run that has ended is to run again."""
    test = ci.test
    if test.inputs is None:  # until there is a plan, no run is tracked
        return
    for result in ci.verdict.results if ci.config.retry.rules else ():
        if result.retry_due and result.tracked.finished:
            if not result.tracked.retrying:
                ci.audit("retry", f"Retrying {result.tracked.workflow} by the config's rules")
            add(ci, result.tracked)
    if test.reruns:
        test.reruns = still_wanted(test.reruns, ci.tracked)
    for result in ci.verdict.results if test.reruns else ():
        rerun = test.reruns.get(result.tracked.key)
        if rerun and result.tracked.finished and not rerun.sends:
            _settle(ci, result, rerun)


def _settle(ci: Pass, result: WorkflowResult, rerun: Rerun) -> None:
    key, asked = result.tracked.key, jobs_asked_for(result, rerun, ci.verdict)
    sent = ci.test.dispatches.get(key)
    moved = sent is not None and on_other_fleet(sent, ci.test.fleets.get(key))
    how = how_to_retry(result, rerun, asked, fleet_changed=moved)
    if how and rerun.parts and (note := what_else_runs(result, how, asked)):
        _tell(ci, rerun, note)
    rerun.job_id = asked[0].id if how == "one job" else None
    if how is None:
        del ci.test.reruns[key]
    elif how == "dispatch":
        _dispatch_again(ci, result.tracked)
    elif how != "one job":
        rerun.failed_only, rerun.parts = how == "failed jobs", ()


def _tell(ci: Pass, rerun: Rerun, note: str) -> None:
    if origin := rerun.origin:  # one command may need a note about each of several runs
        ci.reply(replace(origin, id=f"{origin.id}/{rerun.run_id}"), "noted", note)


async def rerun(ci: Pass) -> None:
    for tracked in ci.tracked if ci.test.reruns else ():
        # The commit was cleared when it was dispatched, but a late webhook can name a stranger.
        may_start = not tracked.dispatched or ci.wait_for(tracked.workflow) is None
        if tracked.retrying and tracked.finished and not tracked.cancelled_by and may_start:
            if tracked.dispatched and ci.test.reruns[tracked.key].may_send:
                ci.require("trust")
            with ci.independently():
                await _send(ci, tracked, ci.test.reruns[tracked.key])


async def _send(ci: Pass, tracked: TrackedRun, rerun: Rerun) -> None:
    async def may_have_started() -> bool:
        if rerun.may_send or ci.is_due(rerun.next_poll):
            await runs.read_run(ci, rerun.run_id)
            rerun.polled_at = ci.now
        run = ci.facts.runs.get(rerun.run_id)
        if run is None or run.attempt > rerun.attempt:
            ci.wake_at(ci.now + timing.WEBHOOK_LAG)  # to poll the new attempt
            return True
        if rerun.may_send and rerun.sends >= MAX_SENDS:
            _give_up(ci, tracked, "GitHub started no new attempt")
            return True
        return not rerun.may_send

    async def request() -> None:
        try:
            if rerun.job_id is None:
                await ci.ctx.repo.rerun(rerun.run_id, failed_only=rerun.failed_only)
            else:
                await ci.ctx.repo.rerun_job(rerun.job_id)
            ci.audit("retry", f"Re-ran {tracked.workflow}, as attempt {rerun.attempt + 1}")
        except Refused as refusal:
            if "already running" not in refusal.message:  # then someone else has re-run it
                raise

    try:
        await send_once(rerun, ci.now, save=ci.save, look=may_have_started, send=request)
    except Unavailable as error:
        ci.ctx.log.warning("No clear answer about a re-run of %s: %s", tracked.workflow, error)
        ci.wake_at(ci.now + timing.WEBHOOK_LAG)
    except Refused as refusal:
        if rerun.job_id is None:
            _give_up(ci, tracked, refusal.message)
        else:
            await _after_refused_job(ci, tracked, rerun, refusal.message)
    ci.wake_at(rerun.next_poll)


async def _after_refused_job(ci: Pass, tracked: TrackedRun, rerun: Rerun, cause: str) -> None:
    await runs.read_run(ci, rerun.run_id)  # a job of an earlier attempt is refused too
    if (run := ci.facts.runs.get(rerun.run_id)) and run.attempt == rerun.attempt:
        jobs = f"all {'failed ' * rerun.failed_only}jobs of {code(tracked.workflow)}"
        _tell(ci, rerun, f"GitHub refused to re-run one job ({code(cause)}), so {jobs} run again.")
        rerun.job_id, rerun.parts = None, ()
    ci.wake_at(ci.now + 1.0)


def _give_up(ci: Pass, tracked: TrackedRun, cause: str) -> None:
    rerun = ci.test.reruns.pop(tracked.key)
    ci.audit("retry", f"{tracked.workflow} could not be re-run: {cause}")
    if tracked.dispatched:
        _dispatch_again(ci, tracked)
    else:
        ci.test.refused_retries[str(rerun.run_id)] = rerun.attempt


def _dispatch_again(ci: Pass, tracked: TrackedRun) -> None:
    dispatch.repeat(ci, tracked.workflow, attempts_used=tracked.run.attempt if tracked.run else 0)
    ci.audit("retry", f"Dispatching {tracked.workflow} anew")
