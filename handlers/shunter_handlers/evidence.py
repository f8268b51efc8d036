"""The evidence by which failures are sorted: annotations, and the base branch's runs."""

from shunter import Pass, Refused
from shunter.ci.translate import job_from, run_from
from shunter.results.facts import Evidence, Job, latest_jobs
from shunter.results.tracked import TrackedRun
from shunter.results.triage import failure_signature

# Each costs a request, and past the first few failures the cause is mostly the same.
ANNOTATED_JOBS = 10
_BASE_RUNS = 30
_ERROR_LENGTH = 400


async def read(ci: Pass) -> None:
    for tracked in ci.tracked if ci.testing else ():
        failed = [job for job in tracked.jobs if _needs_explaining(job, tracked)]
        if tracked.run is None or not failed or tracked.run.conclusion == "success":
            continue
        # While quota is short, evidence is fetched only if it can change the verdict.
        if ci.ctx.github.quota_low and not (ci.config.failures.allow or tracked.finished):
            continue
        with ci.independently():
            evidence = await _gather(ci, tracked, failed)
            if evidence != tracked.evidence:
                ci.facts.details[tracked.run.id].evidence = evidence
                ci.storage.note_evidence(tracked.run.id, evidence)


def _needs_explaining(job: Job, tracked: TrackedRun) -> bool:
    """Only its annotation tells a job that timed out from one that someone cancelled."""
    return job.failed or (job.unsuccessful and not tracked.cancelled_by)


async def _gather(ci: Pass, tracked: TrackedRun, failed: list[Job]) -> Evidence:
    assert tracked.run is not None
    known = tracked.evidence
    errors = {job.id: known.errors[job.id] for job in failed if job.id in known.errors}
    # A lost runner leaves no failed step, and is known only by its annotation.
    for job in sorted(failed, key=lambda job: (not job.failed, bool(job.failed_step))):
        if job.id not in errors and len(errors) < ANNOTATED_JOBS:
            errors[job.id] = await _first_error(ci, job)

    # The base's own run may have been unfinished at first, so look again when ours has ended.
    as_of = tracked.run.attempt if tracked.finished else 0
    if known.base_as_of is not None and known.base_as_of >= as_of:
        return Evidence(errors, known.base_failures, known.base_as_of)
    return Evidence(errors, await _base_failures(ci, tracked), as_of)


async def _first_error(ci: Pass, job: Job) -> str:
    try:
        annotations = await ci.ctx.repo.annotations(job.check_id or job.id)
    except Refused:
        return ""
    errors = (each.message for each in annotations if each.annotation_level == "failure")
    return (next(errors, None) or "")[:_ERROR_LENGTH]


async def _base_failures(ci: Pass, tracked: TrackedRun) -> dict[str, str]:
    """What failed in the base branch's run on the commit merged into, or else in its newest."""
    change = ci.change
    if change.kind == "push":
        return {}
    try:
        listed = await ci.ctx.repo.runs(
            workflow=tracked.workflow, branch=change.base, event="push", limit=_BASE_RUNS
        )
        runs = [run for run in map(run_from, listed) if run.conclusion in ("success", "failure")]
        base_commit = ci.test.base_commit or change.base_sha
        runs.sort(key=lambda run: run.head_sha != base_commit)
        if not runs or runs[0].conclusion == "success":
            return {}
        jobs = latest_jobs(map(job_from, await ci.ctx.repo.jobs(runs[0].id)))
    except Refused:
        return {}
    return {failure_signature(job, ci.prefixes): job.url for job in jobs if job.failed}
