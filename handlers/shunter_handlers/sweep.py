"""Finding the pull requests and merge groups whose webhooks never came."""

from msgspec import Struct, field

from shunter import App, Context, Wake
from shunter.ci import configs, inbox, timing
from shunter.ci.rules.heads import QUEUE_PREFIX
from shunter.ci.storage import Storage
from shunter.ci.translate import change_from
from shunter.durations import MINUTE
from shunter.github import models
from shunter.lanes import Lane
from shunter_handlers.recheck import recheck_passes

app = App()

# GitHub allows an installation 900 reads of one endpoint a minute. Sweeps that fall due together,
# after an install or an outage, are spread once, and stay apart from then on.
_PER_MINUTE = 200


class LastSweep(Struct):
    at: float
    heads: dict[int, str] = field(default_factory=dict)  # of the open pull requests
    rechecked: int = 0  # the pull request at which `recheck_passes` stopped


@app.on(Wake, "repo", stored_as="shunter_handlers.timers.sweep")
async def sweep(event: Wake, ctx: Context) -> None:
    """Compare the open pull requests with the last sweep, and wake those that differ."""
    storage, now = Storage(ctx.store, ctx.repository.id), ctx.clock.now()
    key = storage.key("census")
    last = await ctx.store.get(key, LastSweep)
    if last is not None and 0 <= now - last.at < timing.SWEEP:
        ctx.wake(after=last.at + timing.SWEEP - now)
        return
    minute = f"sweeps/{ctx.repository.installation}/{now // MINUTE:.0f}"
    if await ctx.store.increment(minute, ttl=2 * MINUTE) > _PER_MINUTE:
        ctx.wake(after=MINUTE)
        return

    current = LastSweep(now)
    tracked = await storage.open_pulls()
    for pull in await ctx.repo.open_pulls():
        current.heads[pull.number] = pull.head.sha
        known = tracked.pop(pull.number, None)
        if known is None and not _has_changed(ctx, pull, last):
            if last is None:
                storage.note_dormant(pull.number, pull.head.sha)
        elif not (known and change_from(pull).fingerprint.startswith(known)):
            _refresh(ctx, storage, pull.number)
    for number, fingerprint in tracked.items():
        if fingerprint:  # it was open when last seen
            _refresh(ctx, storage, number)
    await _sweep_merge_queue(ctx, storage)
    if await configs.any_blocked(ctx):
        await configs.load_config(ctx)
    current.rechecked = await recheck_passes(ctx, current.heads, last.rechecked if last else 0)
    await ctx.store.put(key, current)
    ctx.wake(after=now + timing.SWEEP - ctx.clock.now())


def _has_changed(ctx: Context, pull: models.PullRequest, last: LastSweep | None) -> bool:
    """What was open before the App came stays untouched until someone pushes to it."""
    if last is None:
        return pull.created_at.timestamp() > ctx.repository.since
    is_old = pull.number < max(last.heads, default=0)  # our clock may have been wrong at `since`
    if (
        is_old
        and pull.number not in last.heads
        and pull.updated_at.timestamp() < ctx.repository.since
    ):
        return False  # it slipped between two pages
    return last.heads.get(pull.number) != pull.head.sha


def _refresh(ctx: Context, storage: Storage, number: int) -> None:
    storage.add_to_inbox(Lane.of_pull(ctx.repository.id, number), inbox.Refresh(at=ctx.clock.now()))


async def _sweep_merge_queue(ctx: Context, storage: Storage) -> None:
    stored = await configs.stored_config(ctx)
    listed = stored.config.workflows.values() if stored else ()
    # A group that GitHub starts runs for is found through those runs' webhooks as well.
    if not any(workflow.on.merge_group for workflow in listed):
        return
    for ref in await ctx.repo.branches(QUEUE_PREFIX):
        note = inbox.Appeared(ref.ref.removeprefix("refs/heads/"), at=ctx.clock.now())
        storage.add_to_inbox(Lane.of_commit(ctx.repository.id, ref.object.sha), note)
