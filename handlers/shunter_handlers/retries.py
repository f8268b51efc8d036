"""Running failed jobs again: on request, or by the config's rules."""

from shunter import App, Call, Context, Pass, Refused, Unavailable
from shunter.ci import timing
from shunter.ci.inbox import Denied, Retry
from shunter.ci.once import send_once
from shunter.ci.rules.fleets import on_other_fleet
from shunter.ci.rules.requests import behind_check, named_results
from shunter.ci.rules.retries import can_retry, how_to_retry
from shunter.ci.rules.trust import approval_command
from shunter.ci.state import MAX_SENDS, Rerun
from shunter.markdown import code, listing
from shunter.results.tracked import TrackedRun
from shunter_handlers import cancels, dispatch, runs

app = App()


@app.command("retry", usage="[WORKFLOW…]", role="author")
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
    verdict = ci.verdict
    named = named_results(request, verdict, shares_branch=ci.facts.shares_branch)
    results = behind_check(request.check, named, verdict)
    blocked = bool(ci.test.branch_refusal) or ci.test.merge_wait in ("conflict", "stale")
    chosen = [
        each.tracked
        for each in results
        if can_retry(each) or (blocked and each.tracked.dispatched and not each.tracked.run)
    ]
    if not chosen:
        if missing := [each.tracked for each in results if each.tracked.obstacle]:
            raise Denied(f"{code(missing[0].workflow)} has no run: {missing[0].obstacle}.")
        raise Denied("Nothing has failed, so there is nothing to retry. `/ci run` runs it anew.")
    for tracked in chosen:
        add(ci, tracked)
    ci.audit("command", f"Retry {', '.join(each.workflow for each in chosen)}", request.who)
    if busy := [each.workflow for each in chosen if each.running and not each.stuck]:
        note = f"{listing(busy)} is still running. Its failed jobs will be retried when it ends."
        ci.reply(request.origin, "noted", note)
    return [each.key for each in chosen]


def add(ci: Pass, tracked: TrackedRun, *, failed_only: bool = True) -> None:
    """Have a workflow run again, once its run has ended."""
    cancels.lift(ci, tracked.key)
    if tracked.key in ci.test.dispatches and (tracked.obstacle or tracked.stuck):
        _dispatch_again(ci, tracked)
    elif (run := tracked.run) is not None and not tracked.retrying:
        if tracked.stuck:
            cancels.add(ci, run.id)
        rerun = Rerun(run_id=run.id, attempt=run.attempt, failed_only=failed_only)
        ci.test.reruns[tracked.key] = rerun


async def choose(ci: Pass) -> None:
    """Add the automatic retries, and settle how each run that has ended is to run again."""
    test = ci.test
    for result in ci.verdict.results if ci.config.retry.rules else ():
        if result.retry_due and result.tracked.finished and not result.tracked.retrying:
            ci.audit("retry", f"Retrying {result.tracked.workflow} by the config's rules")
            add(ci, result.tracked)
    retrying = {each.key: each for each in ci.tracked if each.retrying} if test.reruns else {}
    for key, rerun in list(test.reruns.items()):
        tracked, sent = retrying.get(key), test.dispatches.get(key)
        if tracked is None or (tracked.cancelled_by and not rerun.sends):
            del test.reruns[key]
        elif tracked.finished and not rerun.sends:
            moved = sent is not None and on_other_fleet(sent, test.fleets.get(key))
            how = how_to_retry(tracked, rerun, fleet_changed=moved)
            rerun.failed_only = how == "failed jobs"
            if how is None:
                del test.reruns[key]
            elif how == "dispatch":
                _dispatch_again(ci, tracked)


async def rerun(ci: Pass) -> None:
    for tracked in ci.tracked if ci.test.reruns else ():
        # The commit was cleared when it was dispatched, but a late webhook can name a stranger.
        may_start = not tracked.dispatched or ci.wait_for(tracked.workflow) is None
        if tracked.retrying and tracked.finished and not tracked.cancelled_by and may_start:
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
            await ci.ctx.repo.rerun(rerun.run_id, failed_only=rerun.failed_only)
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
        _give_up(ci, tracked, refusal.message)
    ci.wake_at(rerun.next_poll)


def _give_up(ci: Pass, tracked: TrackedRun, cause: str) -> None:
    rerun = ci.test.reruns.pop(tracked.key)
    ci.audit("retry", f"{tracked.workflow} could not be re-run: {cause}")
    if tracked.dispatched:
        _dispatch_again(ci, tracked)
    else:
        ci.test.refused_retries[tracked.key] = rerun.attempt


def _dispatch_again(ci: Pass, tracked: TrackedRun) -> None:
    dispatch.repeat(ci, tracked.workflow, attempts_used=tracked.run.attempt if tracked.run else 0)
    ci.audit("retry", f"Dispatching {tracked.workflow} anew")
