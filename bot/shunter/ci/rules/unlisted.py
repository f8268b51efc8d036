"""While the quota is short, the job webhooks of a run that passed stand in for its list of jobs.

GitHub calls the run a success, so a job that they left out has passed, or its own file skipped it
or let it fail. That changes no verdict, until the pull request changes and a skip may be due.
"""

from shunter.ci import timing
from shunter.ci.state import Change, HeadTest
from shunter.config import Config
from shunter.results.tracked import TrackedRun


def can_skip_list(tracked: TrackedRun, test: HeadTest, config: Config, now: float) -> bool:
    sent = test.dispatches.get(tracked.key)
    if tracked.run is None or sent is None or sent.sent_at is None or not test.history:
        return False
    # The list would also show a re-run whose webhooks were lost. `CI` looks for one before it
    # passes, but a platform and a later stage do not.
    is_late = now > tracked.run.updated_at + timing.WEBHOOK_LAG
    if is_late or any(tracked.workflow in each.after for each in config.workflows.values()):
        return False
    unchanged = len(test.history) == 1 or test.history[-1].at < sent.sent_at - timing.GRACE
    return unchanged and _passed_without_gap(tracked)


def skipped_list(tracked: TrackedRun, test: HeadTest) -> str:
    """The fingerprint of the pull request when this run's list was skipped. Empty if it was not."""
    poll = test.polls.get(tracked.run.id) if tracked.run and tracked.run.finished else None
    return poll.unlisted_for if poll else ""


def webhooks_stand_in(tracked: TrackedRun, change: Change, test: HeadTest) -> bool:
    return _passed_without_gap(tracked) and skipped_list(tracked, test) == change.fingerprint


def _passed_without_gap(tracked: TrackedRun) -> bool:
    run, jobs = tracked.run, tracked.all_jobs
    if not (tracked.dispatched and run and (run.conclusion, run.attempt) == ("success", 1)):
        return False
    return bool(tracked.passed) and all(job.finished and job.attempt == 1 for job in jobs)
