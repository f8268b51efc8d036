"""Gathering the evidence by which failures are sorted: annotations, and the base branch's runs."""

from shunter.github import Refused
from shunter.planning.tracking import tracks_of
from shunter.reconcile.translate import job_from, run_from
from shunter.reconcile.work import Work
from shunter.results.facts import Evidence, Job, latest_jobs
from shunter.results.tracks import Track
from shunter.results.triage import failure_signature

# Each costs a request, and past the first few failures the cause is mostly the same.
ANNOTATED_JOBS = 10
_BASE_RUNS = 30
_ERROR_LENGTH = 400


async def examine_failures(work: Work) -> None:
    situation = work.situation
    for track in tracks_of(situation):
        failed = [job for job in track.jobs if _needs_explaining(job, track)]
        if track.run is None or not failed or track.run.conclusion == "success":
            continue
        # While quota is short, evidence is fetched only if it can change the verdict.
        if work.ctx.github.quota_low and not (situation.config.failures.allow or track.finished):
            continue
        with work.independently():
            evidence = await _examine(work, track, failed)
            if evidence != track.evidence:
                situation.details[track.run.id].evidence = evidence
                work.ledger.note_evidence(track.run.id, evidence)


def _needs_explaining(job: Job, track: Track) -> bool:
    """Only its annotation tells a job that timed out from one that someone cancelled."""
    return job.failed or (job.unsuccessful and not track.cancelled_by)


async def _examine(work: Work, track: Track, failed: list[Job]) -> Evidence:
    assert track.run is not None
    known = track.evidence
    errors = {job.id: known.errors[job.id] for job in failed if job.id in known.errors}
    # A lost runner leaves no failed step, and is known only by its annotation.
    for job in sorted(failed, key=lambda job: (not job.failed, bool(job.failed_step))):
        if job.id not in errors and len(errors) < ANNOTATED_JOBS:
            errors[job.id] = await _first_error(work, job)

    # The base's own run may have been unfinished at first, so look again when ours has ended.
    as_of = track.run.attempt if track.finished else 0
    if known.base_as_of is not None and known.base_as_of >= as_of:
        return Evidence(errors, known.base_failures, known.base_as_of)
    return Evidence(errors, await _base_failures(work, track), as_of)


async def _first_error(work: Work, job: Job) -> str:
    try:
        annotations = await work.ctx.repo.annotations(job.check_id or job.id)
    except Refused:
        return ""
    errors = (each.message for each in annotations if each.annotation_level == "failure")
    return (next(errors, None) or "")[:_ERROR_LENGTH]


async def _base_failures(work: Work, track: Track) -> dict[str, str]:
    """What failed in the base branch's run on the commit merged into, or else in its newest."""
    situation = work.situation
    change = situation.change
    if change.kind == "push":
        return {}
    try:
        listed = await work.ctx.repo.runs(
            workflow=track.workflow, branch=change.base, event="push", limit=_BASE_RUNS
        )
        runs = [run for run in map(run_from, listed) if run.conclusion in ("success", "failure")]
        base_commit = situation.round.base_commit or change.base_sha
        runs.sort(key=lambda run: run.head_sha != base_commit)
        if not runs or runs[0].conclusion == "success":
            return {}
        jobs = latest_jobs(map(job_from, await work.ctx.repo.jobs(runs[0].id)))
    except Refused:
        return {}
    return {failure_signature(job, situation.prefixes): job.url for job in jobs if job.failed}
