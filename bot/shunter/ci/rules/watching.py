"""Which of the runs that GitHub started on a head stand for their workflows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from shunter import globs
from shunter.ci.rules.plan import PlannedWorkflow
from shunter.ci.state import Change, HeadTest
from shunter.config import Config
from shunter.lanes import BRANCH_PREFIX
from shunter.results.facts import Job, Run, RunFacts, latest_jobs


def watched_runs(change: Change, test: HeadTest, facts: RunFacts, config: Config) -> dict[str, Run]:
    """By `TrackedRun.key`."""
    groups: dict[str, list[Run]] = defaultdict(list)
    for run in facts.runs.values():
        if run.head_sha != change.head or is_ignored(run.workflow, config):
            continue
        if _is_own(run, change, test):
            groups[f"{run.event}:{run.workflow}"].append(run)
        elif run.event == "push" and not run.branch.startswith(BRANCH_PREFIX):
            groups[f"push:{run.workflow}:{run.branch}"].append(run)

    standing = {}
    for key, runs in groups.items():
        # A run that skipped itself, say on a label event, must not hide the failure before it.
        runs.sort(key=lambda run: (run.conclusion != "skipped", run.id), reverse=True)
        standing[key] = runs[0]
        older = list(_not_repeated(facts, runs))
        if facts.shares_branch:  # an older run may be another pull request's, and as current
            older += [run for run in runs[1:] if run.conclusion not in ("skipped", "cancelled")]
        standing |= {f"{key}:{run.id}": run for run in older}
    return standing


def key_of(change: Change, awaited: PlannedWorkflow) -> str:
    if awaited.by_push:
        return f"push:{awaited.workflow}:{change.branch}"
    return f"{change.kind}:{awaited.workflow}"


def is_ignored(workflow: str, config: Config) -> bool:
    return any(globs.matches(pattern, workflow) for pattern in config.watch.ignore)


def _is_own(run: Run, change: Change, test: HeadTest) -> bool:
    if (run.event, run.branch) != (change.kind, change.branch):
        return False
    repositories = {run.head_repository_id, change.head_repository_id}
    if len(repositories - {None}) > 1:
        return False  # another fork has a branch of that name at that commit
    if test.retargeted and test.inputs is not None and run.created_at <= test.head_since:
        return not any(
            each.workflow == run.workflow and each.for_other_base for each in test.inputs.matches
        )
    return True


def _not_repeated(facts: RunFacts, newest_first: Sequence[Run]) -> Iterator[Run]:
    """The older runs in which a job did not pass that every newer run has skipped."""
    skipped = {job.name for job in _jobs(facts, newest_first[0]) or () if job.skipped}
    for run in newest_first[1:]:
        if not skipped:
            return
        if run.conclusion == "skipped":
            continue
        jobs = _jobs(facts, run)
        ran = [job for job in jobs or () if not job.skipped]
        if jobs is None or any(
            job.unsuccessful and _comes_of(job, name) for job in ran for name in skipped
        ):
            yield run
        skipped = {name for name in skipped if not any(_comes_of(job, name) for job in ran)}


def _jobs(facts: RunFacts, run: Run) -> list[Job] | None:
    """None until the run is over and all its jobs are known."""
    details = facts.details.get(run.id)
    if details is None or not run.finished or details.listed_attempt < run.attempt:
        return None
    return latest_jobs(details.jobs.values())


def _comes_of(job: Job, skipped: str) -> bool:
    """A skipped matrix or call is one job, with its name not expanded."""
    start, expression, _ = skipped.partition("${{")
    if expression:
        return job.name.startswith(start)
    return job.name == skipped or job.name.startswith((f"{skipped} (", f"{skipped} / "))
