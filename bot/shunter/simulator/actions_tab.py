"""A repository's Actions: what ran, what a person can do about it, and how jobs are to end."""

import math
from collections.abc import Callable, Iterable

from shunter.simulator.actions import files, jobs, reruns, runs
from shunter.simulator.actions.dispatch import dispatch
from shunter.simulator.actions.state import (
    MAIN_STEP,
    WORKFLOWS,
    Dispatch,
    Job,
    Outcome,
    Rerun,
    Run,
    WorkflowFile,
)
from shunter.simulator.rules import Rule, matches
from shunter.simulator.state import Json, Repo, Variable
from shunter.simulator.world import World

JobMatch = str | Callable[[Job], bool]

EXIT_CODE = "Process completed with exit code 1."
_TIMED_OUT = "The job has exceeded the maximum execution time of 6h0m0s"
_RUNNER_LOST = (
    "The self-hosted runner lost communication with the server. Verify the machine is running "
    "and has a healthy network connection."
)


class ActionsTab:
    """A job matches by its full name, or by a predicate. Of several rules the newest holds."""

    def __init__(self, world: World, repo: Repo) -> None:
        self._world = world
        self._repo = repo

    @property
    def dispatches(self) -> list[Dispatch]:
        return list(self._repo.dispatches)

    @property
    def reruns(self) -> list[Rerun]:
        return list(self._repo.reruns)

    @property
    def runs(self) -> list[Run]:
        """Oldest first."""
        return list(self._repo.runs.values())

    @property
    def jobs(self) -> list[Job]:
        """The newest attempt of each job of every run."""
        return [job for run in self.runs for job in run.jobs]

    @property
    def variables(self) -> dict[str, str]:
        return {name: variable.value for name, variable in self._repo.variables.items()}

    def set_variable(self, name: str, value: str) -> None:
        self._repo.variables[name.upper()] = Variable(value, self._world.now(), self._world.now())

    def fail_jobs(
        self,
        match: JobMatch = "*",
        *,
        step: str | None = MAIN_STEP,
        message: str = EXIT_CODE,
        conclusion: str = "failure",
        branch: str | None = None,
        attempt: int | None = None,
        times: int | None = None,
        log: str | bytes | None = None,
        annotations: Iterable[str] = (),
    ) -> Rule[Job, Outcome]:
        """Make jobs fail when their time is up.

        Their error annotations are `annotations`, then `message`. `log` is what the step printed,
        or a whole log from GitHub.
        """

        def applies(job: Job) -> bool:
            in_scope = branch in (None, job.run.branch) and attempt in (None, job.attempt)
            return in_scope and matches(match, job)

        printed = log.encode(errors="replace") if isinstance(log, str) else log
        outcome = Outcome(conclusion, step, message, printed, tuple(annotations))
        return self._repo.outcomes.add(applies, outcome, times)

    def flaky_jobs(
        self, match: JobMatch = "*", *, log: str | bytes | None = None
    ) -> Rule[Job, Outcome]:
        """Make jobs fail in the first attempt of each run."""
        return self.fail_jobs(match, attempt=1, log=log)

    def time_out_jobs(self, match: JobMatch = "*", *, times: int | None = 1) -> Rule[Job, Outcome]:
        """GitHub reports a job that runs past its `timeout-minutes` as cancelled."""
        return self.fail_jobs(
            match,
            conclusion="cancelled",
            annotations=[_TIMED_OUT],
            message=jobs.CANCELLED.message,
            times=times,
        )

    def lose_runners(self, match: JobMatch = "*", *, times: int | None = 1) -> Rule[Job, Outcome]:
        return self.fail_jobs(match, step=None, message=_RUNNER_LOST, times=times)

    def set_duration(self, match: JobMatch, seconds: float) -> Rule[Job, float]:
        """For jobs that start from now on."""
        return self._repo.durations.add(match, seconds)

    def hold_jobs(self, match: JobMatch = "*") -> Rule[Job, float]:
        """Let jobs run until `finish_jobs` ends them."""
        return self.set_duration(match, math.inf)

    def finish_jobs(self, match: JobMatch = "*", conclusion: str = "success") -> list[Job]:
        """End the jobs that are queued or running now. Those that needed them then appear."""
        outcome = (
            Outcome() if conclusion == "success" else Outcome(conclusion, MAIN_STEP, EXIT_CODE)
        )
        live = ("queued", "in_progress")
        chosen = [job for job in self.jobs if job.status in live and matches(match, job)]
        if not chosen:
            raise LookupError(f"No queued or running job matches {match!r}")
        for job in chosen:
            if job.status == "queued":
                jobs.start(self._world, job, runs.finish_job)
            if job.status == "in_progress":
                runs.finish_job(self._world, job, outcome)
        return chosen

    def fail_startup(self, workflow: str = "*", *, times: int | None = 1) -> Rule[Run, str]:
        """Make the next runs of a workflow file end as `startup_failure`."""
        return self._repo.startup_failures.add(workflow, "An unexpected error occurred.", times)

    def disable_workflow(self, workflow: str, *, disabled: bool = True) -> None:
        files.registered(self._world, self._repo, WORKFLOWS + workflow).disabled = disabled

    def bar(self, *events_and_logins: str) -> None:
        """Set an Actions policy. The runs that it bars end as `startup_failure`."""
        self._repo.barred.update(events_and_logins)

    def hold_fork_runs(self, hold: bool = True) -> None:
        """Have the `pull_request` runs of people with no role wait as `action_required`."""
        self._repo.hold_fork_runs = hold

    def hold_runs_by(self, *logins: str) -> None:
        """Whose pushes start runs that wait as `action_required`. At first, Copilot's agent."""
        self._repo.held_logins = {login.lower() for login in logins}

    def require_workflow(self, workflow: str, text: str) -> None:
        """Have a ruleset on the default branch require a workflow from another repository."""
        file = WorkflowFile(self._world.small_id(), WORKFLOWS + workflow, source=text.encode())
        files.definition(self._world, self._repo, "", file)  # raises if the text is no workflow
        self._repo.required_workflows.append(file)

    def protect_environment(self, name: str) -> None:
        """Its jobs wait for `approve_environment`, and fail after 30 days."""
        self._repo.protected_environments.add(name)

    def approve_environment(self, name: str) -> None:
        self._review(name, approved=True)

    def reject_environment(self, name: str) -> None:
        self._review(name, approved=False)

    def _review(self, name: str, *, approved: bool) -> None:
        for job in self.jobs:
            if job.status == "waiting" and job.plan.environment == name:
                runs.review(self._world, job, approved=approved)

    def run_workflow(
        self,
        workflow: str,
        ref: str | None = None,
        inputs: Json | None = None,
        *,
        by: str = "maintainer",
    ) -> Run:
        """Press "Run workflow"."""
        world, repo = self._world, self._repo
        file = files.registered(world, repo, WORKFLOWS + workflow)
        branch = ref or repo.default_branch
        return dispatch(world, repo, file, branch, inputs or {}, world.account(by))

    def approve_run(self, run: Run, *, by: str = "maintainer") -> None:
        reruns.approve(self._world, run, self._world.account(by))

    def cancel_run(self, run: Run, *, force: bool = False, by: str = "maintainer") -> None:
        runs.cancel(self._world, run, self._world.account(by), force=force)

    def rerun(self, run: Run, *, failed_only: bool = False, by: str = "maintainer") -> None:
        reruns.rerun(self._world, run, self._world.account(by), failed_only=failed_only)

    def rerun_job(self, job: Job, *, by: str = "maintainer") -> None:
        reruns.rerun_job(self._world, job, self._world.account(by))
