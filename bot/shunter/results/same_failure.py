"""Whether a job failed in the same way in another run. In doubt it did not."""

from collections.abc import Sequence
from functools import lru_cache

from shunter.joblogs import Finding, explain
from shunter.results.evidence import MAX_ANNOTATIONS, Evidence
from shunter.results.facts import Job
from shunter.results.platforms import job_key, shard_count, strip_prefix


def counterparts(
    job: Job, ours: Sequence[Job], theirs: Sequence[Job], prefixes: Sequence[str]
) -> list[Job]:
    """The jobs of the other run that are this one, on any fleet, or one of its shards."""
    key = job_key(job.name, prefixes)
    family, alike = (
        [each for each in jobs if job_key(each.name, prefixes) == key] for jobs in (ours, theirs)
    )
    if _is_whole(job, family) and all(_is_whole(each, alike) for each in alike):
        return alike
    name = strip_prefix(job.name, prefixes)
    return [each for each in alike if strip_prefix(each.name, prefixes) == name]


def _is_whole(job: Job, family: Sequence[Job]) -> bool:
    """Whether the name is complete, and two numbers in it are a shard and not other values."""
    if "..." in job.name:  # GitHub cuts a name at 100 characters
        return False
    count = shard_count(job.name)
    return count is None or count == sum(shard_count(each.name) == count for each in family)


def has_specific_error(job: Job, evidence: Evidence) -> bool:
    known = evidence.of(job.id)
    if known.finding is not None:
        return bool(known.finding.causes) and not known.finding.partial
    return known.log == "missing" and bool(_annotated_causes(job, evidence))


def same_failure(
    job: Job, ours: Evidence, others: Sequence[Job], theirs: Evidence, prefixes: Sequence[str]
) -> Job | None:
    """One of the job's counterparts, if together they have every one of its errors."""
    if not has_specific_error(job, ours):
        return None
    step = job_key(job.failed_step, prefixes)
    failed = [
        each for each in others if each.failed and job_key(each.failed_step, prefixes) == step
    ]
    names = [each.name for each in others]
    if len(set(names)) < len(names):
        # Legs with one name cannot be told apart, so it must hold whichever of them this one is.
        each_covers = all(_covering(job, ours, [each], theirs) for each in failed)
        return failed[0] if len(failed) == len(others) and each_covers else None
    return _covering(job, ours, failed, theirs)


def _covering(job: Job, ours: Evidence, failed: Sequence[Job], theirs: Evidence) -> Job | None:
    finding = ours.of(job.id).finding
    logged = {each: set(found.causes) for each in failed if (found := theirs.of(each.id).finding)}
    if finding and logged:
        wanted, shown = set(finding.causes), logged
    else:
        wanted = _annotated_causes(job, ours)
        shown = {each: _annotated_causes(each, theirs) for each in failed}
        if finding and not _is_annotated(finding, ours.errors.get(job.id, "")):
            return None
    if wanted and wanted <= set().union(*shown.values()):
        return max(shown, key=lambda each: len(wanted & shown[each]))
    return None


def _annotated_causes(job: Job, evidence: Evidence) -> set[str]:
    errors = evidence.errors.get(job.id, "").splitlines()
    if len(errors) >= MAX_ANNOTATIONS:
        return set()
    return {cause for error in errors for cause in _causes_in(error)}


def _is_annotated(finding: Finding, errors: str) -> bool:
    """Whether the annotations can stand for the log, or leave out what it says failed."""
    specific = [each for each in errors.splitlines() if _causes_in(each)]
    if finding.tests or finding.headline is None:
        return len(finding.tests) <= len(specific)
    headline = finding.headline.text
    return any(each in headline or headline in each for each in specific)


@lru_cache(maxsize=1024)  # each shard is compared with each
def _causes_in(annotation: str) -> tuple[str, ...]:
    return explain(f"##[error]{annotation}").causes
