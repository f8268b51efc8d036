"""Approval: no stranger's code runs without approval of that exact commit."""

from shunter import App, Call, Context, Pass, Refused
from shunter.ci.inbox import Approve, needs_runs
from shunter.ci.people import strangers_among
from shunter.ci.rules.trust import check_approval, check_text_approval, text_of
from shunter_handlers import cancels

app = App()

_RECENT = 15.0  # spares a second look-up after the debounce of a push


@app.command("approve", usage="SHA")
async def approve_command(call: Call, ctx: Context) -> None:
    """Lets that commit run, with the repository's secrets"""
    await call.pull.approve(call.args[0].strip("`.,") if call.args else "")


async def check(ci: Pass) -> None:
    """Find out who behind the head is not trusted. Each start of a run has that done again."""
    test, people = ci.test, ci.people
    is_recent = test.vetted == people and 0 <= ci.now - test.vetted_at < _RECENT
    unvetted = test.vetted != people and bool(ci.plan.dispatched or ci.routes)
    asked = any(map(needs_runs, ci.inbox)) or (ci.must_read("trust") and not is_recent)
    if (unvetted or asked) and test.approved_by is None:
        config = await ci.ctx.config()
        test.strangers = tuple(await strangers_among(ci.ctx, people, config.trust))
        test.vetted, test.vetted_at, is_recent = people, ci.now, True
    if is_recent or test.approved_by is not None:
        ci.fresh.add("trust")


def approve(ci: Pass, request: Approve) -> None:
    check_approval(request.sha, request.origin, ci.test, ci.state.heads)
    at = (request.origin and request.origin.at) or request.at
    check_text_approval(at, ci.change, ci.test, ci.state.edited_at)
    ci.state.approved_text = text_of(ci.change)
    if not ci.cleared:  # a cancel from before there was anything to cancel
        cancels.lift_unstarted(ci)
    ci.test.approved_by, ci.test.released = request.who, {}
    ci.audit("approval", f"Approved {ci.test.head}", request.who)
    held = [each.key for each in ci.tracked if each.run and each.run.held]
    ci.reply_later(request.origin, "release", held)


async def release_runs(ci: Pass) -> None:
    """Approving a commit also releases its runs that GitHub holds for a maintainer."""
    test = ci.test
    for tracked in ci.tracked if test.approved_by is not None else ():
        if (run := tracked.run) and run.held and run.id not in test.released:
            try:
                await ci.ctx.repo.release_run(run.id)
                test.released[run.id] = ""
            except Refused as refusal:
                test.released[run.id] = refusal.message
