"""Running something again: a re-run where GitHub allows one, otherwise a new dispatch."""

from collections.abc import Mapping, Sequence
from typing import Literal

from shunter.ci.rules.names import Selection, jobs_named
from shunter.ci.rules.watching import older_key
from shunter.ci.state import Rerun
from shunter.markdown import code, listing
from shunter.results.facts import Job
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State, Verdict, WorkflowResult

How = Literal["one job", "failed jobs", "all jobs", "dispatch"]


def can_retry(selection: Selection, verdict: Verdict) -> bool:
    result, tracked = selection.result, selection.result.tracked
    if tracked.cancelled_by:
        return True
    if tracked.run is None and not tracked.dispatched:
        return False
    if selection.parts and tracked.run and not tracked.stuck:
        jobs = jobs_named(selection.parts, verdict, tracked.run.id)
        return result.state is State.CANCELLED or bool(_unsuccessful(jobs, result))
    ended_badly = result.state in (State.FAILED, State.CANCELLED, State.TIMED_OUT)
    return ended_badly or any(failure.kind != "tolerated" for failure in result.failures)


def is_repeated(tracked: TrackedRun, retried: Sequence[TrackedRun]) -> bool:
    """Whether a newer run that was cancelled will repeat its failed jobs, by running again."""
    failed = {job.name for job in tracked.jobs if job.unsuccessful}
    return any(
        tracked.key == older_key(newer.key, tracked.run.id)
        and newer.run.conclusion == "cancelled"
        and failed.isdisjoint(job.name for job in newer.skipped)
        for newer in retried
        if tracked.run and newer.run
    )


def still_wanted(reruns: Mapping[str, Rerun], tracked: Sequence[TrackedRun]) -> dict[str, Rerun]:
    """The re-runs that are not done or cancelled, each under the key that its run has now.

    While a newer run is going, the older does not count. Its re-run waits: the newer may skip jobs.
    """
    by_attempt = {(each.run.id, each.run.attempt): each for each in tracked if each.run}
    going = {
        each.key: each.run.id
        for each in tracked
        if each.run and not (each.dispatched or each.finished or each.cancelled_by)
    }
    wanted = {}
    for key, rerun in reruns.items():
        trigger = key.removesuffix(f":{rerun.run_id}")
        if own := by_attempt.get((rerun.run_id, rerun.attempt)):
            if rerun.sends or not own.cancelled_by:
                wanted[own.key] = rerun
        elif going.get(trigger, 0) > rerun.run_id:
            wanted[older_key(trigger, rerun.run_id)] = rerun
    return wanted


def comes_too_late(parts: tuple[str, ...], earlier: Rerun, verdict: Verdict) -> bool:
    """Whether a re-run of one job has been sent, and these parts may need more than that job."""
    if not earlier.sends or earlier.job_id is None:
        return False
    named = jobs_named(parts, verdict, earlier.run_id)
    return [job.id for job in named if job.unsuccessful] != [earlier.job_id]


def jobs_asked_for(result: WorkflowResult, rerun: Rerun, verdict: Verdict) -> list[Job]:
    """For a re-run of platforms or jobs. A summary job runs again with the job that it needs."""
    named = jobs_named(rerun.parts, verdict, rerun.run_id)
    if not rerun.failed_only:
        return named
    return _without_repeats(failed := _unsuccessful(named, result), result) or failed


def how_to_retry(
    result: WorkflowResult, rerun: Rerun, asked: Sequence[Job], *, fleet_changed: bool
) -> How | None:
    """For a run that has ended. None if what was named passed while the retry was waiting."""
    tracked = result.tracked
    assert tracked.run is not None
    # GitHub re-runs the failed jobs only of a run that it does not count as a success.
    refusable = not tracked.jobs or (rerun.failed_only and tracked.run.conclusion == "success")
    if refusable and tracked.jobs and not any(job.unsuccessful for job in tracked.jobs):
        return None
    # Only a cancel can keep the named jobs from appearing at all.
    if rerun.parts and rerun.failed_only and not asked and tracked.run.conclusion != "cancelled":
        return None
    if tracked.dispatched and fleet_changed:
        return "dispatch"
    # GitHub takes one job of the last attempt, and no other until the run has ended again.
    is_single = len(asked) == 1 and asked[0].attempt == tracked.run.attempt
    if is_single and (refusable or not rerun.failed_only or _others(result, asked)):
        return "one job"
    if tracked.dispatched and refusable:
        return "dispatch"
    return "failed jobs" if rerun.failed_only and not refusable else "all jobs"


def what_else_runs(result: WorkflowResult, how: How, asked: Sequence[Job]) -> str:
    """For the reply to a command that named platforms or jobs. Empty if only those run."""
    workflow, others = code(result.tracked.workflow), _others(result, asked)
    if how == "one job" or len(asked) == len(result.tracked.jobs):
        return ""
    if how == "dispatch":
        return f"All of {workflow} runs again, since it needs a new run."
    if how == "all jobs":
        return f"GitHub cannot re-run just these jobs, so all of {workflow} runs again."
    also = listing([job.name for job in others], 20)
    return also and (
        f"GitHub cannot re-run just these jobs, so the other failures of {workflow} "
        f"run again too: {also}."
    )


def _others(result: WorkflowResult, asked: Sequence[Job]) -> list[Job]:
    failed = [job for job in result.tracked.jobs if job.unsuccessful and job not in asked]
    return _without_repeats(failed, result)


def _unsuccessful(jobs: Sequence[Job], result: WorkflowResult) -> list[Job]:
    tolerated = {each.job.id for each in result.failures if each.kind == "tolerated"}
    return [job for job in jobs if job.unsuccessful and job.id not in tolerated]


def _without_repeats(jobs: Sequence[Job], result: WorkflowResult) -> list[Job]:
    repeats = {each.job.id for each in result.failures if each.kind == "repeat"}
    return [job for job in jobs if job.id not in repeats]
