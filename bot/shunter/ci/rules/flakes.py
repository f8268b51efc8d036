"""Flakes: a job that failed, and then passed on the same code, in whichever run."""

from collections.abc import Sequence

from msgspec.structs import replace

from shunter.ci.views import Count, FailedJob, Tally, Tries
from shunter.results.facts import Job
from shunter.results.platforms import job_key
from shunter.results.triage import error_of, retry_key
from shunter.results.verdict import WorkflowResult

_MAX_JOBS = 50
_MAX_TESTS = 20  # of one job: more is a breakage, and no flake of each
_MAX_ERROR = 200


def remember(tries: Tries, result: WorkflowResult, prefixes: Sequence[str]) -> Tries:
    """Add the run's failures, so that they are known after another run has replaced it."""
    failed, evidence = dict(tries.failed), result.tracked.evidence
    jobs = (job for job in result.tracked.all_jobs if job.failed)
    for job in sorted(jobs, key=lambda job: (job.attempt, job.id)):
        name, finding = retry_key(job, prefixes), evidence.of(job.id).finding
        error, known = error_of(job, evidence)[:_MAX_ERROR], failed.get(name)
        adds = len(failed) < _MAX_JOBS if known is None else bool(error) or _follows(job, known)
        if adds:
            tests = finding.tests if finding and len(finding.tests) <= _MAX_TESTS else ()
            failed[name] = FailedJob(job.run_id, job.attempt, job.url, error, tests)
    return replace(tries, failed=failed)


def tally_of(tries: Tries, result: WorkflowResult, prefixes: Sequence[str], path: str) -> Tally:
    """Each job counts once, by its last result."""
    tracked, unclaimed = result.tracked, dict(tries.failed)
    jobs: dict[str, Count] = {}
    tests: dict[str, Count] = {}
    # Of jobs that share a name, one that still fails is the one that failed before.
    for job in sorted(tracked.jobs, key=lambda job: not job.failed):
        if not job.failed and job.conclusion != "success":
            continue
        name, failure = job_key(job.name, prefixes), unclaimed.pop(retry_key(job, prefixes), None)
        counts = [jobs.setdefault(name, Count())]
        counts[0].ran += 1
        if failure is not None:
            counts += [tests.setdefault(test, Count(job=name)) for test in failure.tests]
        for count in counts:
            count.failed += job.failed
            if failure is not None and not job.failed and _follows(job, failure):
                count.recovered += 1
                count.url, count.error = failure.url, failure.error
    return Tally(tracked.workflow, tracked.changed_at, jobs, tests, path)


def _follows(job: Job, failure: FailedJob) -> bool:
    return job.run_id != failure.run_id or job.attempt > failure.attempt
