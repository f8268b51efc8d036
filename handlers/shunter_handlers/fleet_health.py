"""The health of a repository's runner queues: count job events, and confirm what looks starved."""

from collections.abc import Sequence

from shunter import App, Context, Wake
from shunter.ci import configs, timing
from shunter.ci.fleet_storage import SLOT, FleetStorage
from shunter.ci.storage import Storage
from shunter.ci.translate import job_from
from shunter.config import Config, FailoverConfig
from shunter.fleet.fleets import all_prefixes, table_owners
from shunter.fleet.health import Health, assess, checks_due, witnesses
from shunter.fleet.queues import (
    BUCKET,
    FeedItem,
    Queues,
    Waiting,
    absorb,
    bucket_of,
    buckets_for,
    measure_waits,
    report_of,
)
from shunter.fleet.report import Setup
from shunter.fleet.tallies import OpenBucket
from shunter.github import NotFound
from shunter.lanes import Lane
from shunter.runners import Rollout

app = App()

_CHECKS_PER_WAKE = 20
# Without failover a label is still called starved, on the check and on the dashboard.
_WATCH_ONLY = FailoverConfig(queued_over=timing.LONG_QUEUE)


@app.on(Wake, "repo", stored_as="shunter_handlers.fleet.watch_fleets")
async def watch_fleets(event: Wake, ctx: Context) -> None:
    storage, now = FleetStorage(ctx.store, ctx.repository.id), ctx.clock.now()
    stored = await configs.stored_config(ctx)
    config = stored.config if stored else Config()
    await _note_setup(storage, config, await configs.known_rollout(ctx, config))
    queues, before = await storage.queues(), await storage.health()
    if not await _read_feed(ctx, storage, queues):
        return
    policy = config.runners.failover or _WATCH_ONLY
    confirmed: set[int] = set()
    try:
        await _confirm(ctx, storage, queues, before, policy, confirmed)
    finally:
        trunk = await _trunk_lanes(ctx, queues) if confirmed else set()
        health = assess(queues, before, confirmed, policy, now, trunk)
        if health != before:
            storage.save(health)
        _wake_affected(ctx, queues, before, health, now)
    if due := checks_due(queues, health, policy):
        # The end of the bucket, so that each shows how long its oldest job has waited.
        at = min(*due.values(), bucket_of(now + SLOT) + BUCKET - 1)
        ctx.wake(after=max(at - now, SLOT))


async def _note_setup(storage: FleetStorage, config: Config, rollout: Rollout) -> None:
    runners = config.runners
    percentages = {each.name: each.percent for each in rollout.experiments}
    prefixes = all_prefixes(runners, percentages)
    known = await storage.setup()
    setup = Setup(
        # An experiment that has ended still owns its labels in the statistics.
        prefixes=tuple(sorted({*known.prefixes, *prefixes} - {""})),
        tables=known.tables | table_owners(runners),
        rollout=percentages,
        failover=runners.failover is not None,
        probe_percent=runners.failover.probe_percent if runners.failover else 0.0,
    )
    if setup != known:
        storage.save(setup)


async def _read_feed(ctx: Context, storage: FleetStorage, queues: Queues) -> bool:
    """Returns whether there is anything to look at."""
    # A slot that another replica may still be writing to is left, and read again next time.
    closed = (ctx.clock.now() // SLOT - 1) * SLOT
    slots: set[float] = set()
    buckets: dict[int, OpenBucket] = {}
    async for items in storage.feed():
        await _count(ctx, storage, queues, buckets, items)
        slots |= {item.at // SLOT * SLOT for item in items}
    if not slots and not queues.waiting:
        return False
    await _save(ctx, storage, queues, buckets)
    await storage.clear_feed(slot for slot in slots if slot < closed)
    return True


async def _count(
    ctx: Context,
    storage: FleetStorage,
    queues: Queues,
    buckets: dict[int, OpenBucket],
    items: Sequence[FeedItem],
) -> None:
    buckets |= await storage.buckets(buckets_for(items, ctx.clock.now()) - buckets.keys())
    absorb(queues, buckets, items, (await storage.setup()).tables)


async def _save(
    ctx: Context, storage: FleetStorage, queues: Queues, buckets: dict[int, OpenBucket]
) -> None:
    now = ctx.clock.now()
    buckets |= await storage.buckets({bucket_of(now)} - buckets.keys())
    measure_waits(queues, buckets, now)
    await storage.save_counts(queues, buckets)


async def _confirm(
    ctx: Context,
    storage: FleetStorage,
    queues: Queues,
    health: Health,
    policy: FailoverConfig,
    confirmed: set[int],
) -> None:
    """A lost webhook looks like a waiting job, so read the runs that make a label look starved."""
    now = ctx.clock.now()
    for _ in range(_CHECKS_PER_WAKE):
        by_label, due = queues.by_label(), checks_due(queues, health, policy)
        suspects = (job for label in due if due[label] <= now for job in witnesses(by_label[label]))
        job = next((job for job in suspects if job.run_id not in confirmed), None)
        if job is None:
            return
        buckets: dict[int, OpenBucket] = {}
        await _count(ctx, storage, queues, buckets, await _read_run(ctx, queues, job))
        await _save(ctx, storage, queues, buckets)
        confirmed.add(job.run_id)


async def _trunk_lanes(ctx: Context, queues: Queues) -> set[str]:
    """Of the lanes with waiting jobs. A job's branch proves nothing: forks have a `main` too."""
    storage, trunk = Storage(ctx.store, ctx.repository.id), set()
    for lane in map(Lane.parse, {job.lane for job in queues.waiting.values()}):
        state = await storage.state(lane) if lane.kind == "commit" else None
        if state and state.change and state.change.branch == ctx.repository.default_branch:
            trunk.add(str(lane))
    return trunk


async def _read_run(ctx: Context, queues: Queues, suspect: Waiting) -> list[FeedItem]:
    try:
        jobs = [job_from(job) for job in await ctx.repo.jobs(suspect.run_id)]
    except NotFound:
        jobs = []
    now = ctx.clock.now()
    listed = {job.id for job in jobs}
    for job_id, job in list(queues.waiting.items()):
        if job.run_id == suspect.run_id and job_id not in listed:
            del queues.waiting[job_id]
    return list(filter(None, (report_of(job, suspect.lane, now) for job in jobs)))


def _wake_affected(ctx: Context, queues: Queues, old: Health, new: Health, now: float) -> None:
    """A change on one label can free a run that waits on another: the fallback may be back."""
    before, after = old.labels(now, "starved"), new.labels(now, "starved")
    if before != after:
        stuck = (job for job in queues.waiting.values() if job.label in before | after)
        for lane in sorted({job.lane for job in stuck}):
            ctx.store.wake(lane)
