"""Pull request events, and following a change from one head to the next."""

from msgspec.structs import replace

from shunter import App, Context, Pass, PullRequestEvent, PushEvent, Unavailable
from shunter.ci import timing
from shunter.ci.inbox import Appeared, Disappeared, HeadSeen, Refresh
from shunter.ci.rules import heads
from shunter.ci.state import Change
from shunter.ci.translate import change_from
from shunter_handlers import commands, dispatch, polled_events, triggers

app = App()

_KEPT_WEBHOOKS = 50


@app.on(PullRequestEvent, "opened", "synchronize", "reopened", polled=False)
async def head_arrived(event: PullRequestEvent, ctx: Context) -> None:
    pull = event.pull_request
    ctx.ci.head_arrived(pull, action=event.action or "", sender=event.actor, before=event.before)
    ctx.ci.pull_changed(pull)


@app.on(PullRequestEvent, "labeled", "unlabeled", polled=False)
async def labels_changed(event: PullRequestEvent, ctx: Context) -> None:
    # A bot that labels a thousand old pull requests as stale must not start a thousand runs.
    if await ctx.ci.follows(event.pull_request) or (
        event.action == "labeled" and event.label and await ctx.ci.uses_label(event.label.name)
    ):
        ctx.ci.pull_changed(event.pull_request)


@app.on(
    PullRequestEvent, "edited", "ready_for_review", "converted_to_draft", "stacked", polled=False
)
async def plan_may_change(event: PullRequestEvent, ctx: Context) -> None:
    starts_ci = event.action == "ready_for_review" or "base" in event.changes
    if starts_ci or await ctx.ci.follows(event.pull_request):
        ctx.ci.pull_changed(event.pull_request)


@app.on(PullRequestEvent, "closed", polled=False)
async def closed(event: PullRequestEvent, ctx: Context) -> None:
    ctx.ci.pull_changed(event.pull_request)


@app.on(PushEvent)
async def config_may_change(event: PushEvent, ctx: Context) -> None:
    if event.ref == f"refs/heads/{ctx.repository.default_branch}":
        await ctx.ci.config(fresh=True)


async def read(ci: Pass) -> None:
    """Take in the notes of webhooks, and read the pull request if anything may have changed."""
    for item in ci.inbox:
        if isinstance(item, HeadSeen) and item not in ci.state.heads_seen:
            ci.state.heads_seen = [*ci.state.heads_seen, item][-_KEPT_WEBHOOKS:]
            _remember_heads(ci, item.before, item.sha)
        elif isinstance(item, Appeared | Disappeared):
            _follow_branch(ci, item)
    if (number := ci.ctx.lane.pull_number) is None:
        ci.fresh.add("change")  # a commit on a branch has nothing that could change
    elif ci.must_read("change"):
        await _read_pull(ci, number)
        ci.fresh.add("change")
    ci.inbox = [item for item in ci.inbox if item.id or (isinstance(item, Refresh) and item.runs)]


async def _read_pull(ci: Pass, number: int) -> None:
    recent = (item for item in ci.inbox if ci.now <= item.at + timing.GRACE)
    announced = max((item.changed_at for item in recent if isinstance(item, Refresh)), default=0.0)
    pull, before = await ci.ctx.repo.pull(number), ci.state.change
    if pull is not None:
        if before is None and pull.created_at.timestamp() > ci.ctx.repository.since:
            polled_events.found_pull(ci, [("opened", "")], since=0.0)
        _follow(ci, change_from(pull))
    elif before is not None and not announced:
        _follow(ci, replace(before, open=False))  # GitHub has removed it
    if announced and (pull is None or ci.change.updated_at < announced):
        ci.wake_at(ci.now + 5.0)
        raise Unavailable(0, "GitHub's API does not show yet what its webhook announced")


def _follow_branch(ci: Pass, note: Appeared | Disappeared) -> None:
    known, default = ci.state.change, ci.ctx.repository.default_branch
    change = heads.change_on(note.branch, ci.ctx.lane.name or "")
    if isinstance(note, Disappeared):
        if (known or change).kind == "merge_group":
            _follow(ci, replace(known or change, open=False))
    elif known is None or heads.stage_of(change, default) > heads.stage_of(known, default):
        _follow(ci, change)


def _follow(ci: Pass, change: Change) -> None:
    """A new head, a new base or a close ends the test. An open change always has one."""
    state, before, ended, cause = ci.state, ci.state.change, None, ""
    if before is not None and change.updated_at < before.updated_at:
        return  # a lagging replica answered
    actions = heads.actions_between(before, change) if change.is_pull else []
    polled_events.found_pull(ci, actions, since=before.updated_at if before else 0.0)
    if before is not None and ci.testing and (cause := heads.why_test_ends(before, change)):
        dispatch.drop_all(ci)
        ci.audit("head", f"Stopped testing, as {cause}")
        ended, state.test = state.test, None
    state.change = change
    if change.open and state.test is None:
        state.test = heads.new_test(change, ended, state.heads, ci.now)
        ci.audit("head", f"Testing {change.head[:7]} against {change.base}")
    if cause:
        commands.refuse_pending_starts(ci, cause)
    if state.test is not None:
        state.test.ready |= not change.draft
        if change.is_pull:
            triggers.note(ci, actions, before)
            state.test.history = heads.with_moment(state.test, change, actions)
        starts_runs = state.test.inputs.reacts_to if state.test.inputs else ()
        if any(action in starts_runs for action, _ in actions):
            state.test.expect_runs(ci.now + timing.WEBHOOK_LAG)
    _remember_heads(ci, change.head)
    if change.is_pull:
        ci.storage.index_pull(change)


def _remember_heads(ci: Pass, *shas: str | None) -> None:
    ci.state.heads = list(dict.fromkeys([*ci.state.heads, *filter(None, shas)]))
