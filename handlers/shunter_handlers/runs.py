"""Workflow runs and their jobs: their webhooks, and polling for what those have not told."""

from collections.abc import Iterable

from msgspec.structs import replace

from shunter import App, Context, NotFound, Pass, WorkflowJobEvent, WorkflowRunEvent
from shunter.ci import timing
from shunter.ci.rules.polling import next_listing, next_poll, skip_marker
from shunter.ci.rules.replaced import could_count_again
from shunter.ci.rules.tracking import deadline, long_queued, replaceable_until
from shunter.ci.rules.unlisted import can_skip_list
from shunter.ci.rules.watching import watched_runs
from shunter.ci.state import Poll
from shunter.ci.translate import job_from, run_from
from shunter.durations import HOUR
from shunter.github import models
from shunter.results.facts import Run
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State
from shunter_handlers import cost, polled_events

app = App()


@app.on(WorkflowRunEvent, polled=False)
async def run_changed(event: WorkflowRunEvent, ctx: Context) -> None:
    ctx.ci.run_changed(event.workflow_run)


@app.on(WorkflowJobEvent, polled=False)
async def job_changed(event: WorkflowJobEvent, ctx: Context) -> None:
    ctx.ci.job_changed(event.workflow_job)
    polled_events.heard(event, ctx)


async def read(ci: Pass) -> None:
    """Poll what is due. One run that cannot be read holds up nothing, unless all are required."""
    if not ci.testing:
        return
    earlier_errors, everything = len(ci.errors), ci.must_read("runs")
    with ci.independently():
        await _find_watched_runs(ci, everything or ci.must_read("head"))
        if everything or ci.must_read("reruns"):
            await _look_for_reruns(ci, may_list=not everything and _is_sparing(ci))
    seen: set[str] = set()
    # What one run skipped can make an older one count too.
    while unseen := [each for each in ci.tracked if each.key not in seen]:
        for tracked in unseen:
            seen.add(tracked.key)
            if tracked.run and (everything or ci.is_due(_next_poll(ci, tracked))):
                with ci.independently():
                    await _poll(ci, tracked, tracked.run.id, everything)
    ci.wake_at(_next_listing(ci))
    polls = (_next_poll(ci, each) for each in ci.tracked)
    ci.wake_at(*(max(when, ci.now + 10.0) for when in polls if when is not None))
    is_required = everything or ci.must_read("head") or ci.must_read("reruns")
    if len(ci.errors) > earlier_errors and is_required:
        raise ci.errors.pop()
    if everything:
        ci.fresh.add("runs")


async def learn(ci: Pass, listed: Iterable[models.WorkflowRun]) -> None:
    """Record runs that the API has shown."""
    for run in map(run_from, listed):
        known = ci.facts.runs.get(run.id)
        if known is not None and run.rank < known.rank:
            continue
        if run != known:
            polled_events.found_run(ci, known, run)
            ci.facts.runs[run.id] = run
            ci.storage.note_run(run)
            cost.bill_soon(ci.ctx, run)
        _note_poll(ci, run.id, at=ci.now)
    await ci.load_facts()


async def read_run(ci: Pass, run_id: int) -> None:
    run = await ci.ctx.repo.run(run_id)
    ci.runs_read.add(run_id)
    _note_poll(ci, run_id, at=ci.now)
    if run:
        await learn(ci, [run])
    else:
        await _forget_if_deleted(ci, run_id)


async def read_jobs(ci: Pass, run_id: int) -> None:
    """Read every page. If one fails, the run is not marked as listed, and so cannot pass."""
    run, details = ci.facts.runs[run_id], ci.facts.details[run_id]
    try:
        jobs = [job_from(job) for job in await ci.ctx.repo.jobs(run_id)]
    except NotFound:
        await _forget_if_deleted(ci, run_id)
        return
    newer = details.newer(jobs)
    polled_events.found_jobs(ci, details.jobs, newer.values())
    details.jobs |= newer
    _note_poll(ci, run_id, jobs_at=ci.now)

    this_attempt = [job for job in jobs if job.attempt == run.attempt]
    unfinished = [job for job in this_attempt if not job.finished]
    lagging = unfinished or (not this_attempt and run.conclusion == "success")
    if run.finished and (not lagging or ci.now > run.updated_at + timing.GRACE):
        details.listed_attempt = run.attempt
        await ci.storage.save_results(run_id, run.attempt, details.jobs.values())
    else:
        for job in newer.values():
            ci.storage.note_job(job)
    for job in unfinished:  # a job whose webhooks were lost is in the queue all the same
        ci.fleet_storage.note_job(details.jobs[job.id], ci.ctx.lane, ci.now)


async def _find_watched_runs(ci: Pass, required: bool) -> None:
    test = ci.test
    if "head" not in ci.fresh and (required or ci.is_due(_next_listing(ci))):
        await learn(ci, await ci.ctx.repo.runs(head_sha=test.head))
        await _find_following_runs(ci)
        for run in _replaceable(ci):  # by its own re-run too, which a list can leave out
            if run.id not in _just_shown(ci):
                await read_run(ci, run.id)
        test.listed_at = ci.now
        ci.fresh.add("head")
    if "head" in ci.fresh and ci.now >= test.began_at + timing.WEBHOOK_LAG:
        for tracked in _missing(ci):
            if tracked.awaited and tracked.workflow not in test.disabled:
                test.disabled[tracked.workflow] = await ci.ctx.repo.is_disabled(tracked.workflow)
        if any(each.awaited for each in _missing(ci)):
            ci.require("change")  # a merge conflict would explain it
            if test.skip_marker is None and ci.change.is_pull:
                commit = await ci.ctx.repo.commit(test.head)
                test.skip_marker = skip_marker(commit.message if commit else "")


async def _look_for_reruns(ci: Pass, *, may_list: bool) -> None:
    """Read each run that has ended. Its jobs do not tell: a re-run that has to wait has none.

    A list saves calls, but it comes from a search index, which can be days behind.
    """
    commit = ci.test.commit
    if may_list and commit and commit != ci.test.head and len(_ended(ci) - _just_shown(ci)) > 1:
        await learn(ci, await ci.ctx.repo.runs(head_sha=commit))
    # A run that turns out to be deleted can make an older one count.
    while unread := _ended(ci) - ci.runs_read - (_just_shown(ci) if may_list else set()):
        for run_id in sorted(unread):
            await read_run(ci, run_id)
    ci.fresh.add("reruns")


def _ended(ci: Pass) -> set[int]:
    counted = {each.run.id for each in ci.tracked if each.run and each.run.finished}
    watched = watched_runs(ci.change, ci.test, ci.facts, ci.config)
    return counted | could_count_again(watched, ci.facts)


def _just_shown(ci: Pass) -> set[int]:
    return {run_id for run_id, poll in ci.test.polls.items() if poll.at >= ci.now}


async def _find_following_runs(ci: Pass) -> None:
    """A required `workflow_run` run is not listed under the head: only its title names that."""
    for match in ci.test.inputs.matches if ci.test.inputs else ():
        if match.workflow in ci.config.require and match.follows_runs:
            since = ci.test.began_at - timing.SWEEP - HOUR
            listed = await ci.ctx.repo.runs_since(since, workflow=match.workflow, limit=300)
            await learn(ci, [run for run in listed if ci.test.head in run.display_title])


def _missing(ci: Pass) -> list[TrackedRun]:
    return [each for each in ci.tracked if not (each.dispatched or each.run or each.cancelled_by)]


def _replaceable(ci: Pass) -> list[Run]:
    """The runs that have ended without a pass, and wait a minute for another to replace them."""
    pending = (each.tracked for each in ci.verdict.results if each.state is State.PENDING)
    return [each.run for each in pending if each.run and each.finished and each.may_be_replaced]


def _next_listing(ci: Pass) -> float | None:
    """When to list the runs on the head, for one that is missing or that may replace another."""
    test = ci.test
    times = [replaceable_until(run, test) for run in _replaceable(ci)]
    if _missing(ci):
        when = next_listing(test, ci.config.timeout, announced=ci.head_seen is not None)
        # Past the timeout there is no timer, but an event is worth a listing: facts may expire.
        times += [when] if when is not None else [ci.now] * ("change" in ci.fresh)
    return min(times, default=None)


def _next_poll(ci: Pass, tracked: TrackedRun) -> float | None:
    last = ci.test.polls.get(tracked.run.id if tracked.run else 0, Poll())
    times_out = deadline(tracked, ci.test, ci.config.timeout)
    return next_poll(tracked, last, times_out, sparing=_is_sparing(ci))


def _is_sparing(ci: Pass) -> bool:
    """Whether to read less. Not for a merge group, which has a time limit, nor for trunk."""
    return ci.change.is_pull and ci.ctx.github.spare_calls < 0


async def _poll(ci: Pass, tracked: TrackedRun, run_id: int, everything: bool) -> None:
    assert tracked.run is not None
    if tracked.waits_for_reviewer:
        _note_poll(ci, run_id, reviewer_at=ci.now)
    just_ended = tracked.run.finished and not tracked.listed
    may_skip = just_ended and not everything and _is_sparing(ci)
    if may_skip and can_skip_list(tracked, ci.test, ci.planned_config, ci.now):
        await _skip_list(ci, run_id)
        return
    if run_id not in ci.runs_read and (everything or not just_ended):
        await read_run(ci, run_id)
    if (run := ci.facts.runs.get(run_id)) is None:
        return
    if run.finished:
        needs_jobs = ci.facts.details[run_id].listed_attempt < run.attempt
    else:
        idle = not any(job.status == "in_progress" for job in tracked.jobs)
        doubtful = idle or bool(long_queued(tracked, ci.now)) or run.attempt > tracked.run.attempt
        needs_jobs = not run.held and (everything or doubtful)
    if needs_jobs:
        await read_jobs(ci, run_id)


async def _skip_list(ci: Pass, run_id: int) -> None:
    """The jobs are kept as long as listed ones are, under attempt 0, which no list has."""
    await ci.storage.save_results(run_id, 0, ci.facts.details[run_id].jobs.values())
    poll = ci.test.polls.get(run_id, Poll())
    ci.test.polls[run_id] = replace(poll, unlisted_for=ci.change.fingerprint)


def _note_poll(ci: Pass, run_id: int, **times: float) -> None:
    if ci.testing:
        ci.test.polls[run_id] = replace(ci.test.polls.get(run_id, Poll()), **times)


async def _forget_if_deleted(ci: Pass, run_id: int) -> None:
    """A 404 for a run means that it is listed late or, after the grace period, deleted."""
    _note_poll(ci, run_id, at=ci.now)
    run = ci.facts.runs.get(run_id)
    if run is not None and ci.now > run.created_at + timing.GRACE:
        await ci.storage.forget_run(ci.facts.runs.pop(run_id))
        ci.wake_at(ci.now + 1.0)  # its dispatch has yet to learn of that
