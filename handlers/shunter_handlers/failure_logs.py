"""Reading the annotations and logs of failed jobs, within a budget for each attempt of a run."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from shunter import Pass, Refused, Unavailable
from shunter.durations import MINUTE
from shunter.github.job_logs import LogUnavailable, read_log
from shunter.joblogs import Finding
from shunter.joblogs.text import shown
from shunter.results.evidence import MAX_ANNOTATIONS, Evidence
from shunter.results.facts import Job
from shunter.results.platforms import job_key

# Each costs a request, and past the first few failures the cause is mostly the same.
ANNOTATED_JOBS = 10
LOGS, LOGS_ON_LOW_QUOTA = 20, 3
JOBS_THAT_DECIDE = 50  # for both, where the verdict depends on them
_TRIES = 3
_AT_ONCE = 4


async def add_annotations(
    ci: Pass, evidence: Evidence, jobs: Sequence[Job], *, decides: bool = False
) -> Evidence:
    budget = JOBS_THAT_DECIDE if decides and not ci.ctx.github.quota_low else ANNOTATED_JOBS
    errors = dict(evidence.errors)
    room = budget - sum(job.id in errors for job in jobs)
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
    budget = LOGS_ON_LOW_QUOTA if ci.ctx.github.quota_low else JOBS_THAT_DECIDE if decides else LOGS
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
    # A few at a time, since a link lasts only a minute. If none answers, the rest are not tried.
    is_down = False
    for start in range(0, len(chosen), _AT_ONCE):
        batch = chosen[start : start + _AT_ONCE]
        reads = (_read(ci, job) for job in batch if not is_down)
        found = await asyncio.gather(*reads, return_exceptions=True)
        for job, result in zip(batch, found or [None] * len(batch), strict=True):
            if isinstance(result, BaseException):
                raise result
            evidence = _after_try(evidence, job.id, result, ci.now)
        is_down = not any(found)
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


async def _read(ci: Pass, job: Job) -> Finding | Literal["missing"] | None:
    """None if there was no answer.

    It takes the whole job's log, and not one step's: a later step can fail for its own reason.
    """
    rules = (*ci.config.failures.rules, *ci.ctx.services.app.log_rules)
    try:
        link = await ci.ctx.repo.job_log_link(job.id)
        return await read_log(ci.ctx.github.session, link, rules) if link else "missing"
    except Refused:
        return "missing"
    except (LogUnavailable, Unavailable) as error:
        ci.ctx.log.warning("Cannot read the log of job %d: %s", job.id, error)
        return None


def _after_try(
    evidence: Evidence, job_id: int, result: Finding | Literal["missing"] | None, now: float
) -> Evidence:
    tries = evidence.of(job_id).log_tries + 1
    evidence = evidence.with_job(job_id, log_tries=tries, base="unknown")
    if isinstance(result, Finding):
        return evidence.with_job(job_id, log="read", finding=result)
    if result is None and tries < _TRIES:
        return evidence.with_job(job_id, log="unread", log_retry_at=now + MINUTE / 2)
    return evidence.with_job(job_id, log="missing")
