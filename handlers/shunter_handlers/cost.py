"""Cost: the repository's lane bills each run that has ended, and sums up its hours and days.

A bill replaces the run's last one and sums are made anew, so billing twice changes nothing.
Job events cost nothing here: their jobs are in the store already.
"""

from collections import defaultdict
from collections.abc import Iterable

from shunter import App, Context, GitHubError, Pass, Wake, WorkflowRunEvent
from shunter.ci import configs, views
from shunter.ci.bills import save_periods
from shunter.ci.fleet_storage import FleetStorage
from shunter.ci.rules import heads
from shunter.ci.storage import HISTORY_KEPT, LIVE_JOBS_KEPT, Storage
from shunter.ci.translate import job_from, run_from
from shunter.ci.views import Snapshot
from shunter.config import Config
from shunter.durations import DAY, HOUR, MINUTE
from shunter.fleet.cost import Bill, Dimension, charges, cost_line, spend_of
from shunter.fleet.fleets import owner_of
from shunter.fleet.pools import pool_of
from shunter.fleet.report import Setup
from shunter.lanes import Lane
from shunter.results.facts import Job, Run
from shunter.results.platforms import platform_of, strip_prefix

app = App()

_RUNS_PER_TURN = 200
_PAGE = 500
_DELAY = 2 * MINUTE
_KEPT = HISTORY_KEPT + DAY  # from the start of the day, so that all its parts expire together


@app.on(WorkflowRunEvent, "completed", polled=False)
async def run_ended(event: WorkflowRunEvent, ctx: Context) -> None:
    bill_soon(ctx, run_from(event.workflow_run))


def bill_soon(ctx: Context, run: Run) -> None:
    """In a minute or two, by when the last of its job events has come."""
    if run.finished and run.conclusion != "skipped":
        due = ctx.clock.now() // MINUTE * MINUTE + _DELAY
        key = _key(ctx, "due", f"{due:012.0f}", run.id)
        ctx.store.put_later(key, run, ttl=LIVE_JOBS_KEPT, rank=run.rank)
        ctx.store.wake(str(Lane("repo", ctx.repository.id)), due)


def note_changes(ci: Pass, old: Snapshot | None, new: Snapshot) -> None:
    """Bill again a run whose jobs have now been listed, or that another has replaced."""
    for each in new.workflows:
        if each.run and each.finished and (old is None or each not in old.workflows):
            bill_soon(ci.ctx, each.run)
    for each in new.replaced:
        if each.run and (old is None or each not in old.replaced):
            ci.ctx.store.put_later(_key(ci.ctx, "replaced", each.run.id), True, ttl=_KEPT)
            bill_soon(ci.ctx, each.run)


async def line_for_check(ci: Pass) -> str:
    """Empty while a run goes on, or each job that ends would have the check written again."""
    tracked_runs = [result.tracked for result in ci.verdict.results]
    if not tracked_runs or not all(each.finished for each in tracked_runs):
        return ""
    runs: list[tuple[Iterable[Job], bool]] = [(each.all_jobs, False) for each in tracked_runs]
    old = await ci.ctx.store.get(views.snapshot_key(ci.ctx.lane), Snapshot)
    if old is not None and old.test_began_at == ci.test.began_at:
        earlier = {each.run.id for each in (*old.replaced, *old.workflows) if each.run}
        for run_id in sorted(earlier - {each.run.id for each in tracked_runs if each.run}):
            runs.append(((await ci.storage.details(run_id)).jobs.values(), True))
    spend = spend_of(runs, ci.config.runners.prices)
    return f"**Cost:** {cost_line(spend)}." if spend.minutes else ""


@app.on(Wake, "repo")
async def bill_runs(event: Wake, ctx: Context) -> None:
    store, now = ctx.store, ctx.clock.now()
    noted = await store.scan(_key(ctx, "due", ""), Run, limit=_RUNS_PER_TURN + 1)
    times = {key: float(key.split("/")[-2]) for key, _ in noted}
    due = {key: run for key, run in noted[:_RUNS_PER_TURN] if times[key] <= now}
    if later := [at for key, at in times.items() if key not in due]:
        ctx.wake(after=max(min(later) - now, 1.0))
    if not due:
        return
    stored = await configs.stored_config(ctx)
    config = stored.config if stored else Config()
    setup = await FleetStorage(store, ctx.repository.id).setup()
    hours: set[int] = set()
    for run in {run.id: run for run in due.values()}.values():
        for hour, bill in (await _bills_by_hour(ctx, run, config, setup)).items():
            _save(ctx, hour, bill, "run", f"{hour:012}", run.id)
            hours.add(hour)
    for hour in hours:
        bill = await _sum(ctx, "run", f"{hour:012}")
        _save(ctx, hour, bill, "hour", f"{_day_of(hour):012}", hour)
    for day in set(map(_day_of, hours)):
        _save(ctx, day, await _sum(ctx, "hour", f"{day:012}"), "day", f"{day:012}")
    if hours:
        await save_periods(store, ctx.repository.id, now)
    if await store.get(_key(ctx, "since"), float) is None:
        # Not by the runs' own times: a pass may bill one that ended long before the others.
        store.put_later(_key(ctx, "since"), min(times.values()) - _DELAY)
    for key, run in due.items():
        store.put_later(key, run, ttl=0)


async def _bills_by_hour(ctx: Context, run: Run, config: Config, setup: Setup) -> dict[int, Bill]:
    """A job is filed under the hour in which it ended."""
    replaced = bool(await ctx.store.get(_key(ctx, "replaced", run.id), bool))
    change, bills = await _change_of(ctx, run), defaultdict[int, Bill](Bill)
    for job, spend in charges(await _jobs(ctx, run), config.runners.prices, replaced=replaced):
        pool = _pool_of(job, setup)
        name, *labels = (strip_prefix(each, setup.prefixes) for each in (job.name, *job.labels))
        names: dict[Dimension, str] = {
            "fleet": owner_of(pool, setup.prefixes, setup.tables),
            "platform": platform_of(name, labels, run.workflow, config.platforms),
            "workflow": run.workflow,
            "change": change,
            "label": pool,
        }
        bills[int(job.changed_at // HOUR * HOUR)].charge(spend, names)
    return bills


def _pool_of(job: Job, setup: Setup) -> str:
    """Every runner is in some group, which matters only if the job may have asked for it."""
    grouped = pool_of(job.labels, job.runner_group, job.run_id)
    asked = grouped in setup.tables or not job.labels
    return grouped if asked else pool_of(job.labels, run_id=job.run_id)


async def _jobs(ctx: Context, run: Run) -> Iterable[Job]:
    """GitHub is asked only about a run that no pass has listed, and whose events have gaps."""
    storage = Storage(ctx.store, ctx.repository.id)
    details = await storage.details(run.id)
    jobs = details.jobs.values()
    expected = run.conclusion in ("success", "failure")
    lost = not all(job.finished for job in jobs)
    lost |= expected and len({job.attempt for job in jobs}) < run.attempt
    if lost and details.listed_attempt < run.attempt and not ctx.github.quota_low:
        try:
            for job in details.newer(map(job_from, await ctx.repo.jobs(run.id))).values():
                details.jobs[job.id] = job
                storage.note_job(job)
        except GitHubError as error:
            ctx.log.warning("The cost of run %d may lack some jobs: %s", run.id, error)
    return details.jobs.values()


async def _change_of(ctx: Context, run: Run) -> str:
    """`#12` for a pull request and its merge groups, or else what started the run."""
    repository = ctx.repository
    number = Storage(ctx.store, repository.id).lane_of(run).pull_number
    if run.event.startswith("pull_request") or run.event == "workflow_run":
        number = await ctx.store.get(views.key(repository.id, "head", run.tested_sha), int)
    elif number is None:
        number = heads.change_on(run.branch, run.head_sha).number
    if number is not None:
        return f"#{number}"
    return "trunk" if (run.event, run.branch) == ("push", repository.default_branch) else run.event


async def _sum(ctx: Context, *parts: object) -> Bill:
    """Page by page, since a busy hour has thousands."""
    total, after = Bill(), None
    while page := await ctx.store.scan(_key(ctx, *parts, ""), Bill, after=after, limit=_PAGE):
        total, after = Bill.sum([total, *(bill for _, bill in page)]), page[-1][0]
    return total


def _save(ctx: Context, at: int, bill: Bill, *parts: object) -> None:
    ctx.store.put_later(_key(ctx, *parts), bill, ttl=_day_of(at) + _KEPT - ctx.clock.now())


def _day_of(moment: int) -> int:
    return int(moment // DAY * DAY)


def _key(ctx: Context, *parts: object) -> str:
    return views.key(ctx.repository.id, "cost", *parts)
