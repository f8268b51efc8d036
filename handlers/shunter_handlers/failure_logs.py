"""Reading the annotations and logs of failed jobs, within a budget for each attempt of a run."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from shunter import Pass, Refused, Unavailable
from shunter.durations import MINUTE
from shunter.github.job_logs import LogUnavailable, read_log
from shunter.joblogs.text import shown
from shunter.results.evidence import MAX_ANNOTATIONS, Evidence, JobEvidence
from shunter.results.facts import Job
from shunter.results.platforms import job_key

# Each costs a request, and past the first few failures the cause is mostly the same.
ANNOTATED_JOBS = 10
LOGS, LOGS_THAT_DECIDE, LOGS_ON_LOW_QUOTA = 20, 50, 3
_TRIES = 3
_AT_ONCE = 4


async def add_annotations(ci: Pass, evidence: Evidence, jobs: Sequence[Job]) -> Evidence:
    errors = dict(evidence.errors)
    room = ANNOTATED_JOBS - sum(job.id in errors for job in jobs)
    # A lost runner leaves no failed step, and is known only by its annotation.
    unread = sorted(
        (job for job in jobs if job.id not in errors),
        key=lambda job: (not job.failed, bool(job.failed_step)),
    )
    for job in unread[: max(room, 0)]:
        try:
            found = await ci.ctx.repo.annotations(job.check_id or job.id)
        except Refused:
            found = []
        messages = [
            shown(each.message or "") for each in found if each.annotation_level == "failure"
        ]
        errors[job.id] = "\n".join(messages[:MAX_ANNOTATIONS])
    return replace(evidence, errors=errors)


async def add_logs(ci: Pass, evidence: Evidence, jobs: Sequence[Job], *, decides: bool) -> Evidence:
    budget = LOGS_ON_LOW_QUOTA if ci.ctx.github.quota_low else LOGS_THAT_DECIDE if decides else LOGS
    spent = Counter(job.attempt for job in jobs if evidence.of(job.id).log_tries)
    chosen = []
    for job in _varied(ci, jobs):
        known = evidence.of(job.id)
        if known.log in ("read", "missing") or known.log_retry_at > ci.now:
            continue
        if known.log_tries or spent[job.attempt] < budget:
            spent[job.attempt] += not known.log_tries
            chosen.append(job)
        else:
            evidence = evidence.with_job(job.id, log="skipped")
    # A few at a time, since a link lasts only a minute.
    for start in range(0, len(chosen), _AT_ONCE):
        batch = chosen[start : start + _AT_ONCE]
        reads = (_read(ci, job, evidence.of(job.id)) for job in batch)
        for job, read in zip(
            batch, await asyncio.gather(*reads, return_exceptions=True), strict=True
        ):
            if isinstance(read, BaseException):
                raise read
            evidence = replace(evidence, jobs=evidence.jobs | {job.id: read})
    ci.wake_at(*(evidence.of(job.id).log_retry_at for job in jobs))
    return evidence


def _varied(ci: Pass, jobs: Sequence[Job]) -> list[Job]:
    """One shard of each job before a second of any."""
    seen: Counter[str] = Counter()
    ranks = {}
    for job in jobs:
        key = job_key(job.name, ci.prefixes)
        ranks[job.id], seen[key] = seen[key], seen[key] + 1
    return sorted(jobs, key=lambda job: ranks[job.id])


async def _read(ci: Pass, job: Job, known: JobEvidence) -> JobEvidence:
    """The whole job's log, and not one step's: a later step can fail for a reason of its own."""
    known = replace(known, log="missing", log_tries=known.log_tries + 1, log_retry_at=0.0)
    rules = (*ci.config.failures.rules, *ci.ctx.services.app.log_rules)
    try:
        if link := await ci.ctx.repo.job_log_link(job.id):
            return replace(
                known, log="read", finding=await read_log(ci.ctx.github.session, link, rules)
            )
    except Refused:
        pass
    except (LogUnavailable, Unavailable) as error:
        ci.ctx.log.warning("Cannot read the log of job %d: %s", job.id, error)
        if known.log_tries < _TRIES:
            return replace(known, log="unread", log_retry_at=ci.now + MINUTE / 2)
    return known
