"""Yours or trunk's: comparing failures with the commit merged into, or with earlier pushes."""

from collections.abc import Sequence

from msgspec.structs import replace

from shunter import Pass, Refused
from shunter.ci import timing
from shunter.ci.storage import FACTS_KEPT
from shunter.ci.translate import job_from, run_from
from shunter.durations import DAY, MINUTE
from shunter.lanes import Lane
from shunter.results.checks import digest
from shunter.results.evidence import Evidence
from shunter.results.facts import Job, Run, latest_jobs
from shunter.results.same_failure import counterparts, has_specific_error, same_failure
from shunter.results.tracked import TrackedRun
from shunter.results.triage import error_of
from shunter_handlers import failure_logs

_POLL = (2 * MINUTE, 15 * MINUTE)  # the shortest and the longest pause, if no webhook comes
_EARLIER_RUNS = 10


async def compare(
    ci: Pass, tracked: TrackedRun, evidence: Evidence, commit: str, jobs: Sequence[Job]
) -> Evidence:
    """Judge these jobs against the workflow's run on `commit`, and again whenever that changes."""
    comparable = [job for job in jobs if commit and has_specific_error(job, evidence)]
    for job in set(jobs) - set(comparable):
        evidence = evidence.with_job(job.id, base="other")
    if not comparable:
        return evidence
    jobs = comparable
    states = {evidence.of(job.id).base for job in jobs}
    stored = await _stored_runs(ci, tracked.workflow, commit)
    seen = await _digest(ci, tracked, stored, jobs)
    is_due = "running" in states and ci.is_due(_poll_at(evidence, jobs))
    if "unknown" in states or is_due or seen != evidence.base_seen:
        lane = str(ci.ctx.lane)
        ci.ctx.store.put_later(ci.storage.key("compared", commit, lane), lane, ttl=2 * DAY)
        run = await _run_on(ci, tracked, commit, stored)
        theirs, known = await _failures_in(ci, run, tracked, jobs, evidence)
        for job in jobs:
            others = counterparts(job, tracked.jobs, theirs, ci.prefixes)
            in_time = ci.now < job.changed_at + ci.config.timeout
            waits = run is not None and in_time and _is_open(run, others, known)
            if same := same_failure(job, evidence, others, known, ci.prefixes):
                evidence = evidence.with_job(job.id, base="same", base_url=same.url, base_error="")
            else:
                error = next((error_of(each, known) for each in others if each.failed), "")
                state = "running" if waits else "other"
                evidence = evidence.with_job(job.id, base=state, base_url="", base_error=error)
        evidence = replace(evidence, base_seen=seen, base_read_at=ci.now)
    if any(evidence.of(job.id).base == "running" for job in jobs):
        ci.wake_at(_poll_at(evidence, jobs))
    return evidence


async def wake_dependants(ci: Pass) -> None:
    """Have the changes whose failures were compared with this commit look again."""
    for _, lane in await ci.ctx.store.scan(ci.storage.key("compared", ci.test.head, ""), str):
        ci.ctx.store.wake(lane)


async def trace(ci: Pass, tracked: TrackedRun, evidence: Evidence, jobs: Sequence[Job]) -> Evidence:
    """Follow a push's failures back through the branch's earlier runs."""
    assert tracked.run is not None
    going = [job for job in jobs if has_specific_error(job, evidence)]
    since = {job.id: "" for job in jobs}
    listed = (
        await _runs(ci, tracked.workflow, branch=ci.change.branch, event="push") if going else []
    )
    earlier = [run for run in listed if run.id < tracked.run.id and run.head_sha != ci.test.head]
    for run in earlier[:_EARLIER_RUNS]:
        theirs, known = await _failures_in(ci, run, tracked, going, evidence)
        for job in list(going):
            others = counterparts(job, tracked.jobs, theirs, ci.prefixes)
            if same := same_failure(job, evidence, others, known, ci.prefixes):
                traced = known.of(same.id).since
                since[job.id] = traced or run.head_sha
                if traced is not None:
                    going.remove(job)
            elif run.conclusion == "success" or any(
                each.conclusion in ("success", "failure") for each in others
            ):
                going.remove(job)
        if not going:
            break
    for job_id, commit in since.items():
        evidence = evidence.with_job(job_id, since=commit)
    return evidence


def _poll_at(evidence: Evidence, jobs: Sequence[Job]) -> float:
    waited = evidence.base_read_at - min(job.changed_at for job in jobs)
    return evidence.base_read_at + timing.backoff(waited, *_POLL)


def _is_open(run: Run, others: Sequence[Job], known: Evidence) -> bool:
    """Whether the base may still show the failure."""
    if any(each.failed and known.of(each.id).log == "unread" for each in others):
        return True
    return not run.finished and not (others and all(each.finished for each in others))


async def _stored_runs(ci: Pass, workflow: str, commit: str) -> list[Run]:
    runs = await ci.storage.runs([Lane.of_commit(ci.ctx.repository.id, commit)])
    return [run for run in runs.values() if run.workflow == workflow]


async def _digest(ci: Pass, tracked: TrackedRun, runs: Sequence[Run], jobs: Sequence[Job]) -> str:
    ended = set()
    for run in runs:
        theirs = latest_jobs((await ci.storage.details(run.id)).jobs.values())
        for job in jobs:
            others = counterparts(job, tracked.jobs, theirs, ci.prefixes)
            ended |= {each.id for each in others if each.finished}
    return digest([(run.id, run.attempt, run.finished) for run in runs], sorted(ended))


async def _runs(ci: Pass, workflow: str, **filters: str) -> list[Run]:
    try:
        listed = await ci.ctx.repo.runs(workflow=workflow, limit=3 * _EARLIER_RUNS, **filters)
    except Refused:
        return []
    return [run_from(run) for run in listed]


async def _run_on(ci: Pass, tracked: TrackedRun, commit: str, stored: Sequence[Run]) -> Run | None:
    """The newest run that tested the commit itself. A pull request's tests a merge."""
    assert tracked.run is not None
    runs = [
        run
        for run in [*stored, *await _runs(ci, tracked.workflow, head_sha=commit)]
        if run.head_sha == commit
        and (run.event == "merge_group" or (run.event == "push" and run.branch == ci.change.base))
    ]
    # A commit that was pushed after GitHub had started our run is not the one it merged into.
    if tracked.run.event == "pull_request" and runs:
        pushed_at = min(run.created_at for run in runs)
        if pushed_at > tracked.run.created_at + timing.WEBHOOK_LAG:
            return None
    return max(runs, key=lambda run: (run.id, run.rank), default=None)


async def _failures_in(
    ci: Pass, run: Run | None, tracked: TrackedRun, jobs: Sequence[Job], ours: Evidence
) -> tuple[list[Job], Evidence]:
    """Another run's jobs, and the evidence on those of them that failed and match these."""
    if run is None or run.conclusion == "success":
        return [], Evidence()
    details = await ci.storage.details(run.id)
    if not run.finished or details.listed_attempt < run.attempt:
        try:
            details.jobs |= details.newer(map(job_from, await ci.ctx.repo.jobs(run.id)))
        except Refused:
            return [], Evidence()
    theirs = latest_jobs(details.jobs.values())
    matching = (counterparts(job, tracked.jobs, theirs, ci.prefixes) for job in jobs)
    failed = list({each.id: each for others in matching for each in others if each.failed}.values())

    # What its own lane has read is used, and what is read here is kept for other changes.
    key = ci.storage.key("base-evidence", run.id)
    kept, own = await ci.ctx.store.get(key, Evidence) or Evidence(), details.evidence
    read = {job_id: each for job_id, each in own.jobs.items() if each.log in ("read", "missing")}
    before = Evidence(kept.errors | own.errors, kept.jobs | read)
    decides = any(ours.of(job.id).needs_base for job in jobs)
    known = await failure_logs.add_logs(ci, before, failed, decides=decides)
    findings = [
        *(ours.of(job.id).finding for job in jobs),
        *(known.of(job.id).finding for job in failed),
    ]
    if None in findings:
        known = await failure_logs.add_annotations(ci, known, failed)
    if known != before:
        ci.ctx.store.put_later(key, known, ttl=FACTS_KEPT)
    return theirs, known
