"""Comments and buttons become requests. A pass applies each once, and replies to it."""

from msgspec.structs import replace

from shunter import (
    App,
    Call,
    CheckRunEvent,
    CheckSuiteEvent,
    CommentEvent,
    Context,
    Event,
    Origin,
    Pass,
    ReviewEvent,
    describe_commands,
)
from shunter.ci import inbox, messages, replies
from shunter.ci.rules import replies as effects
from shunter.ci.rules.trust import approval_command
from shunter.ci.state import PendingCommand
from shunter.durations import MINUTE
from shunter.github.limits import Priority
from shunter.markdown import code
from shunter.results.verdict import State
from shunter_handlers import branch, cancels, checks, manual_runs, retries, runners, trust

app = App()

_KEPT_IDS = 500
_PATIENCE = 2 * MINUTE  # before a command that an error holds up gets a reply saying so
_NOT_TESTED = "Nothing is being tested here any more."


@app.on(CommentEvent, "created", stored_as="shunter_handlers.comments.commented")
async def commented(event: CommentEvent, ctx: Context) -> None:
    comment, issue = event.comment, event.issue
    if issue.pull_request is not None and comment.user is not None:
        at = comment.created_at.timestamp()
        origin = Origin(f"comment-{comment.id}", comment.user.login, at, comment_id=comment.id)
        author = issue.user.login if issue.user else ""
        await ctx.ci.obey(comment.body or "", comment.user, origin, author=author)


@app.on(ReviewEvent, "submitted", stored_as="shunter_handlers.comments.reviewed")
async def reviewed(event: ReviewEvent, ctx: Context) -> None:
    review = event.review
    if review.user is not None:
        at = review.submitted_at.timestamp() if review.submitted_at else None
        origin = Origin(f"review-{review.id}", review.user.login, at, head=review.commit_id)
        await ctx.ci.obey(review.body or "", review.user, origin, author=event.pull_request.author)


@app.on(
    CheckRunEvent,
    "requested_action",
    "rerequested",
    stored_as="shunter_handlers.buttons.check_pressed",
)
async def check_pressed(event: CheckRunEvent, ctx: Context) -> None:
    check = event.check_run
    button = event.requested_action.identifier if event.requested_action else "retry"
    if ctx.is_own_app(check.app) and button in ("approve", "retry"):
        for target in await ctx.ci.press(button, _button_origin(event, ctx, check.head_sha)):
            await (
                target.retry(check=check.name)
                if button == "retry"
                else target.approve(check.head_sha)
            )


@app.on(CheckSuiteEvent, "rerequested", stored_as="shunter_handlers.buttons.suite_pressed")
async def suite_pressed(event: CheckSuiteEvent, ctx: Context) -> None:
    suite = event.check_suite
    if ctx.is_own_app(suite.app):
        for target in await ctx.ci.press("retry", _button_origin(event, ctx, suite.head_sha)):
            await target.retry()


@app.command("help", role="anyone")
async def help_command(call: Call, ctx: Context) -> str:
    """Lists the commands"""
    table = describe_commands(ctx.services.app.commands.values(), (await ctx.config()).commands)
    return f"{table}\n\nA `NAME` is a workflow, a platform, a job or `all`."


async def apply(ci: Pass) -> None:
    """Apply the requests in order. Permissions were checked when they were made."""
    for request in list(ci.inbox):
        _apply(ci, request)


async def apply_urgent(ci: Pass) -> None:
    """When `apply` could not run: a cancel or an override does not wait for a failing API."""
    for request in list(ci.inbox) if "change" in ci.fresh else ():
        can_cancel = isinstance(request, inbox.Cancel) and ci.testing and ci.test.inputs
        if not ci.testing or can_cancel or isinstance(request, inbox.Override):
            _apply(ci, request)


async def reply(ci: Pass) -> None:
    """Answer the commands that have had their effect, or never will."""
    state, number = ci.state, ci.ctx.lane.pull_number
    for command in list(state.commands):
        if await _answer(ci, command):
            state.commands.remove(command)
    for request in ci.inbox:
        if ci.errors and request.origin and ci.now >= request.at + _PATIENCE:
            text = f"Shunter will retry this command after an error: {code(ci.error_text)}"
            ci.reply(replace(request.origin, id=f"{request.origin.id}/late"), "noted", text)
    if state.replies:
        await ci.save()  # what a reply says must be on disk first
    while state.replies:
        if not ci.ctx.github.affords(Priority.HIGH):
            ci.wake_at(ci.now + MINUTE)
            return
        if number is not None:
            await replies.post(ci.ctx, number, state.replies[0])
        state.replies.pop(0)


def refuse_pending_starts(ci: Pass, cause: str) -> None:
    """After a test has ended. A re-run that the next one took over is still to come."""
    kept = ci.test.reruns if ci.testing else {}
    for command in [each for each in ci.state.commands if each.action == "start"]:
        if kept.keys().isdisjoint(command.keys):
            ci.reply(command.origin, "refused", f"Nothing more was started: {cause}.")
            ci.state.commands.remove(command)


def _apply(ci: Pass, request: inbox.Item) -> None:
    ci.inbox.remove(request)
    origin, is_note = request.origin, isinstance(request, inbox.Refresh) and not request.origin
    if is_note or request.id in ci.state.applied:
        return
    ci.state.applied = [*ci.state.applied, request.id][-_KEPT_IDS:]
    try:
        if not ci.testing:
            raise inbox.Denied(_NOT_TESTED)
        if origin and origin.head not in (None, ci.test.head):
            raise inbox.Denied(f"That was for an earlier commit. The head is {code(ci.test.head)}.")
        match request:
            case inbox.Start():
                _await_start(ci, origin, manual_runs.start(ci, request))
            case inbox.Retry():
                _await_start(ci, origin, retries.retry(ci, request))
            case inbox.Cancel():
                cancels.cancel(ci, request)
            case inbox.Approve():
                trust.approve(ci, request)
                _reset_timeouts(ci)
            case inbox.ChooseRunners():
                runners.set_choice(ci, request)
            case inbox.Override():
                checks.override(ci, request)
            case inbox.Explain() | inbox.Refresh() if origin:
                checks.explain(ci, request)
    except inbox.Denied as refusal:
        ci.reply(origin, "refused", str(refusal))
        if origin is None:
            ci.ctx.log.warning("A handler's request was refused: %s", refusal)


def _await_start(ci: Pass, origin: Origin | None, keys: list[str]) -> None:
    if keys:
        _reset_timeouts(ci)
        ci.reply_later(origin, "start", keys)
    if not ci.cleared and any(each.workflow in keys for each in ci.plan.dispatched):
        command = approval_command(ci.test.head)
        ci.reply(origin, "noted", f"It starts once this commit is approved with {command}.")


def _reset_timeouts(ci: Pass) -> None:
    ci.test.commanded_at = ci.now
    branch.reset_errors(ci)


async def _answer(ci: Pass, command: PendingCommand) -> bool:
    """False while the command's effect is still to come."""
    if not ci.testing:
        ci.reply(command.origin, "noted", _NOT_TESTED)
        return True
    test, runs = ci.test, [each for each in ci.tracked if each.key in command.keys]
    note = effects.later_stages(runs) if command.action == "start" else ""
    match command.action:
        case "why" | "status":
            write = messages.why_reply if command.action == "why" else messages.status_reply
            ci.reply(
                command.origin, "done", write(test.head, ci.verdict, await checks.details_of(ci))
            )
            return True
        case "start":
            blocker = checks.blocker_of(ci)
            planning = test.inputs is None and blocker and blocker.state is State.PENDING
            refusal = None if planning else effects.started(runs, command.keys, blocker)
        case "cancel":
            refusal = effects.cancelled(runs, ci.state.cancels, test.dispatches)
        case "release":
            refusal = effects.released(runs, test.released)
    if refusal is not None:
        ci.reply(command.origin, "refused" if refusal else "done", refusal or note)
    return refusal is not None


def _button_origin(event: Event, ctx: Context, sha: str) -> Origin:
    return Origin(f"button-{ctx.delivery}", event.actor, head=sha, button=True)
