"""The evidence on failed jobs: their annotations and logs, and whether the base fails too.

`read` gathers what the verdict depends on. `explain` gathers the rest, once the verdict is out.
"""

from msgspec.structs import replace

from shunter import GitHubError, Pass
from shunter.joblogs import in_files
from shunter.results.evidence import Evidence
from shunter.results.facts import Job
from shunter.results.tracked import TrackedRun
from shunter.results.triage import has_own_log
from shunter_handlers import base_failures, failure_logs


async def read(ci: Pass) -> None:
    for tracked in ci.tracked if ci.testing else ():
        if tracked.run is None:
            continue
        if tracked.run.event == "pull_request":
            ci.test.merged_into.setdefault(tracked.run.id, ci.change.base_sha)
        if tracked.run.conclusion != "success" and (jobs := _unsuccessful(tracked)):
            with ci.independently():
                await _read(ci, tracked, jobs)


async def explain(ci: Pass) -> None:
    if not ci.testing:
        return
    if not ci.change.is_pull:
        await base_failures.wake_dependants(ci)
    for tracked in ci.tracked if not ci.failed else ():
        if tracked.run and (
            jobs := [job for job in tracked.all_jobs if _is_worth_a_log(job, tracked)]
        ):
            try:
                await _explain(ci, tracked, jobs)
            except GitHubError as error:  # raising it would put off the lane's next verdict
                ci.ctx.log.warning("Cannot explain the failures of %s: %s", tracked.workflow, error)
            if ci.facts.details[tracked.run.id].evidence != tracked.evidence:
                ci.wake_at(ci.now + 1.0)  # to report it


def _unsuccessful(tracked: TrackedRun) -> list[Job]:
    """Only its annotation tells a job that timed out from one that someone cancelled."""
    stopped = not tracked.cancelled_by
    return [job for job in tracked.jobs if job.failed or (job.unsuccessful and stopped)]


def _is_worth_a_log(job: Job, tracked: TrackedRun) -> bool:
    """A job that a retry has replaced is, too: its log names the flaky test."""
    if not job.unsuccessful or not has_own_log(job, tracked.evidence):
        return False
    return not (tracked.run and tracked.run.conclusion == "success" and job in tracked.jobs)


async def _read(ci: Pass, tracked: TrackedRun, jobs: list[Job]) -> None:
    may_excuse = "base" in ci.config.failures.allow and ci.change.kind != "push"
    may_retry = any(rule.kind or rule.error != "*" for rule in ci.config.retry.rules)
    evidence, commit = tracked.evidence, _merged_into(ci, tracked)
    for job in jobs:
        evidence = evidence.with_job(
            job.id, needs_log=may_excuse or may_retry, needs_base=may_excuse
        )
        if evidence.base_commit != commit:  # pull requests that share a head share its runs
            evidence = evidence.with_job(job.id, base="unknown", base_url="", base_error="")
    evidence = _keep(ci, tracked, replace(evidence, base_commit=commit))
    # While quota is short, evidence is fetched only if it can change the verdict.
    if ci.ctx.github.quota_low and not (ci.config.failures.allow or may_retry or tracked.finished):
        return
    decides = may_retry or "infrastructure" in ci.config.failures.allow
    evidence = await failure_logs.add_annotations(ci, evidence, jobs, decides=decides)
    _keep(ci, tracked, evidence)
    jobs = [job for job in jobs if has_own_log(job, evidence)]
    if may_excuse or may_retry:
        evidence = _keep(ci, tracked, await failure_logs.add_logs(ci, evidence, jobs, decides=True))
    if may_excuse:
        _keep(ci, tracked, await _compare(ci, tracked, evidence, jobs))


async def _explain(ci: Pass, tracked: TrackedRun, jobs: list[Job]) -> None:
    evidence = tracked.evidence
    for job in jobs:  # left to the next pass, so that the checks are written first
        if (known := evidence.of(job.id)).log == "unread" and not known.log_retry_at:
            evidence = evidence.with_job(job.id, log_retry_at=ci.now + 1.0)
    evidence = _keep(ci, tracked, await failure_logs.add_logs(ci, evidence, jobs, decides=False))
    standing = [job for job in jobs if job in tracked.jobs and evidence.of(job.id).log != "unread"]
    if ci.ctx.github.quota_low:
        return
    if ci.change.kind != "push":
        evidence = _keep(ci, tracked, await _compare(ci, tracked, evidence, standing))
    elif untraced := [job for job in standing if evidence.of(job.id).since is None]:
        _keep(ci, tracked, await base_failures.trace(ci, tracked, evidence, untraced))
    if ci.change.is_pull:
        _keep(ci, tracked, await _locate(ci, evidence, standing))


async def _compare(ci: Pass, tracked: TrackedRun, evidence: Evidence, jobs: list[Job]) -> Evidence:
    jobs = [job for job in jobs if evidence.of(job.id).log != "unread"]
    commit = _merged_into(ci, tracked)
    return await base_failures.compare(ci, tracked, evidence, commit, jobs) if jobs else evidence


def _merged_into(ci: Pass, tracked: TrackedRun) -> str:
    """The base commit in what the run tested. A push to the head's branch merges into none."""
    assert tracked.run is not None
    if tracked.dispatched:
        return ci.test.base_commit or ""
    if tracked.run.event == "merge_group":
        return ci.change.base_sha
    return ci.test.merged_into.get(tracked.run.id, "")


async def _locate(ci: Pass, evidence: Evidence, jobs: list[Job]) -> Evidence:
    found = {
        job.id: known.finding.locations
        for job in jobs
        if (known := evidence.of(job.id)).in_change is None
        and known.finding
        and known.finding.locations
    }
    if found:
        files = await ci.ctx.repo.changed_files(ci.change.number or 0)
        paths = [each.filename for each in files if each.status != "removed"]
        for job_id, locations in found.items():
            evidence = evidence.with_job(job_id, in_change=in_files(locations, paths))
    return evidence


def _keep(ci: Pass, tracked: TrackedRun, evidence: Evidence) -> Evidence:
    assert tracked.run is not None
    details = ci.facts.details[tracked.run.id]
    if evidence != details.evidence:
        details.evidence = evidence
        ci.storage.note_evidence(tracked.run.id, evidence)
    return evidence
