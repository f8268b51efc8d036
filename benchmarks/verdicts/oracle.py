"""What `CI` may say about a commit, by the rules in docs/checks.md and GitHub's side alone.

It gives reasons to block, and doubts. With neither, `CI` must pass. A doubt is a situation that
the rules leave open, where a pass and a block are both accepted.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from benchmarks.verdicts.case import Case, Context, Job, Workflow
from shunter import simulator
from shunter.simulator import Run

GENERIC_ERROR = "Process completed with exit code 1."
REPEATED_ERROR = "A job that this one needs did not pass."
# A re-run sends no webhook until its first job starts.
_UNANNOUNCED = 30


@dataclass(frozen=True, slots=True)
class Head:
    """A commit, with its pull request as it is now, or was when the commit was replaced."""

    sha: str
    context: Context
    folders: frozenset[str]
    skip_ci: bool = False
    approved: bool = True


@dataclass(frozen=True, slots=True)
class Block:
    """`pending` if a run under way may yet lift it. The check must show one of `names`."""

    text: str
    names: tuple[str, ...]
    pending: bool = False


@dataclass(slots=True)
class Judgement:
    blocks: list[Block] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    # Workflows that only Shunter can start, and that it owes a run.
    owed: list[str] = field(default_factory=list)
    uncounted: list[str] = field(default_factory=list)
    # The workflows that have a block, and those that have a block or a doubt.
    blocked: set[str] = field(default_factory=set)
    unsettled: set[str] = field(default_factory=set)

    @property
    def must_pass(self) -> bool:
        return not self.blocks and not self.doubts

    @property
    def must_wait(self) -> bool:
        return bool(self.blocks) and not self.doubts and all(each.pending for each in self.blocks)


def head_of(run: Run) -> str:
    return str(run.inputs.get("head-sha") or run.head_sha)


def judge(
    case: Case, head: Head, runs: Sequence[Run], trunk: Sequence[Run], now: float
) -> Judgement:
    """`trunk` has the runs on the commit that the pull request merges into."""
    judgement = Judgement()
    excuses = [job for run in trunk for job in run.jobs if case.allow_base]
    results: list[simulator.Job] = []
    for workflow in case.workflows:
        own = [run for run in runs if run.workflow == workflow.file and head_of(run) == head.sha]
        counted = [run for run in own if run.event != "pull_request_target" or workflow.required]
        if len(counted) < len(own):
            judgement.uncounted.append(workflow.file)
        applies = workflow.applies(case.base, head.folders, head.context.labels)
        if applies or not workflow.dispatched:
            _Review(workflow, head, counted, applies, excuses, judgement).judge(now)
            results += _results(counted)
    # A failure under `cancel_on_failure` may stop any other workflow.
    stoppers = {each.file for each in case.workflows if each.cancels_others} & judgement.unsettled
    failed = {job.run.workflow for job in results if job.conclusion == "failure"}
    judgement.owed = [file for file in judgement.owed if not stoppers & failed - {file}]
    if head.skip_ci:
        judgement.doubts.append("the commit asks to skip CI")

    if not any(job.conclusion == "success" for job in results):
        if results:
            if not judgement.blocks:
                judgement.doubts.append("the only jobs that ran have failed, harmlessly")
        elif case.workflows and not any(
            each.types or each.dispatched or each.required for each in case.workflows
        ):
            under_way = any(each.pending for each in judgement.blocks)
            # A run on `push` counts without `require`.
            remedy = "require" if any(each.on_target for each in case.workflows) else "push"
            judgement.blocks.append(Block("no job has passed", (remedy,), under_way))
        elif any(each.push or each.on_target for each in case.workflows) and not any(
            "synchronize" in each.types for each in case.workflows
        ):
            judgement.doubts.append("no workflow is made for each new head, and no job has passed")
    return judgement


def _results(runs: Sequence[Run], key: str | None = None) -> list[simulator.Job]:
    """The jobs that ran to their end, in the order of their runs and attempts."""
    return [
        job
        for run in runs
        for job in run.all_jobs
        if job.conclusion in ("success", "failure")
        and not job.carried_over
        and key in (None, job.plan.key)
    ]


def _context_of(run: Run) -> Context:
    if run.event == "push":
        return Context()
    event = run.cause.payload
    pull = event.get("pull_request") or json.loads(run.inputs["pull-request"])
    return Context(
        event="pull_request",
        action=event.get("action", ""),
        label=event.get("label", {}).get("name", ""),
        draft=pull["draft"],
        title=pull["title"],
        labels=frozenset(label["name"] for label in pull["labels"]),
        fork=pull["head"]["repo"]["fork"],
    )


@dataclass(slots=True)
class _Review:
    """One workflow's runs on the commit."""

    workflow: Workflow
    head: Head
    runs: list[Run]
    applies: bool
    excuses: list[simulator.Job]
    judgement: Judgement

    def judge(self, now: float) -> None:
        pushes = [run for run in self.runs if run.event == "push"]
        others = [run for run in self.runs if run.event != "push"]
        wanted = {
            job for context in self._contexts(others) for job in self.workflow.would_run(context)
        }
        for job in self.workflow.jobs:
            for key in job.keys:
                for series in (pushes, others):
                    self._standing_failure(job, key, series, job in wanted)
                if job in wanted:
                    self._tested(job, key, others)
        for run in self.runs:
            if self._kept_a_job_back(run):
                self._doubt("skipped a job because one that it needs failed")
            if run.status != "completed":
                self._under_way(run, now, newest=run in pushes[-1:] + others[-1:])
            elif run.conclusion in ("cancelled", "action_required") and not self._made_good(run):
                self._doubt(f"has a run that ended as {run.conclusion} and was not made good")
        if self.workflow.required and not self.runs:
            self._block("is required, and has not started")
        elif self.workflow.required and not _results(self.runs):
            self._doubt("is required, and has run no job")
        if self.applies and not others:
            self._doubt("has not started")
        if self.workflow.dispatched:
            self._owed(others, wanted)

    def _contexts(self, runs: list[Run]) -> Iterator[Context]:
        """The pull request as it is now, under each event that has started the workflow."""
        if self.applies:
            yield self.head.context
        for event in map(_context_of, runs):
            yield replace(self.head.context, action=event.action, label=event.label)
        if self.runs and not runs:
            yield Context()

    def _block(self, text: str, job: str = "", *, pending: bool = False) -> None:
        names = (self.workflow.file, job or self.workflow.file)
        reasons = ("approv",) * (not self.head.approved) + ("skip ci",) * self.head.skip_ci
        self.judgement.blocked.add(self.workflow.file)
        self.judgement.unsettled.add(self.workflow.file)
        self.judgement.blocks.append(Block(f"{names[1]} {text}", names + reasons, pending))

    def _doubt(self, text: str) -> None:
        self.judgement.unsettled.add(self.workflow.file)
        self.judgement.doubts.append(f"{self.workflow.file} {text}")

    def _is_harmless(self, result: simulator.Job) -> bool:
        [job] = [each for each in self.workflow.jobs if result.plan.key in each.keys]
        error = result.outcome.message
        if result.conclusion != "failure":
            return result.conclusion == "success"
        on_base = error != GENERIC_ERROR and any(
            (each.name, each.conclusion, each.outcome.message) == (result.name, "failure", error)
            for each in self.excuses
        )
        return job.may_fail or on_base or error == REPEATED_ERROR

    def _standing_failure(self, job: Job, key: str, series: list[Run], wanted: bool) -> None:
        """Of one event's runs, the newest result of a job counts."""
        results = _results(series, key)
        if not results:
            return
        newest, last = results[-1], max(results, key=lambda each: each.completed_at or 0)
        if self._is_harmless(newest) and self._is_harmless(last):
            if newest.run.event == "push" and newest.conclusion == "failure" and self.excuses:
                self._doubt("failed as on the base, in a run that was not merged into it")
            return
        passed = any(map(self._is_harmless, _results(self.runs, key)))
        if self._is_harmless(newest) or self._is_harmless(last):
            self._doubt("has an older run that was run again, with another result")
        elif not wanted and newest.run is not series[-1]:
            self._doubt("failed in a job that a newer run leaves out")
        elif passed and newest.run.conclusion == "cancelled":
            self._doubt("failed in a cancelled run, in a job that has also passed")
        else:
            self._block("has failed", job.name)

    def _tested(self, job: Job, key: str, others: list[Run]) -> None:
        if _results(others, key):
            return
        if _results(self.runs, key):
            if (self.applies and not any(run.conclusion == "cancelled" for run in others)) or any(
                each.plan.key == job.name and each.state == "skipped"
                for run in others
                for each in run.jobs
            ):
                self._doubt("has a job that ran only for the push")
        elif job.may_fail:
            self._doubt("has a job that may fail, and has not run")
        else:
            pending = any(run.status != "completed" for run in self.runs)
            self._block(
                "should run, and has not", job.name, pending=pending and self._is_coming(job)
            )

    def _kept_a_job_back(self, run: Run) -> bool:
        """It counts against the commit even if the pull request no longer calls for that job."""
        skipped = {job.name for job in run.jobs if job.state == "skipped"}
        return any(
            job.name in skipped and not _results(self.runs, job.keys[0])
            for job in self.workflow.would_run(_context_of(run))
        )

    def _is_coming(self, job: Job) -> bool:
        return any(
            run.status != "completed"
            and run.cancelled_by is None
            and job in self.workflow.would_run(_context_of(run))
            and not any(each.state == "skipped" and each.name == job.name for each in run.jobs)
            and not any(each.state == "cancelled" for each in run.jobs)
            for run in self.runs
        )

    def _under_way(self, run: Run, now: float, *, newest: bool) -> None:
        ended = {job.plan.key for job in run.jobs if job.status == "completed"}
        to_come = [
            job
            for job in self.workflow.would_run(_context_of(run))
            if not job.may_fail and not ended.issuperset(job.keys) and job.name not in ended
        ]
        announced = run.attempt == 1 or (
            run.status == "in_progress" and now > run.started_at + _UNANNOUNCED
        )
        if run.cancelled_by is not None and not newest:
            return
        if to_come and newest and announced and run.cancelled_by is None:
            self._block("is still running", pending=True)
        else:
            self._doubt("has a run under way")

    def _made_good(self, cancelled: Run) -> bool:
        jobs = self.workflow.would_run(_context_of(cancelled))
        keys = [key for job in jobs for key in job.keys]
        for other in self.runs:
            if other.conclusion not in ("cancelled", "action_required"):
                if other.status != "completed":
                    if set(keys) <= {
                        key
                        for job in self.workflow.would_run(_context_of(other))
                        for key in job.keys
                    }:
                        return True  # not yet: `_under_way` holds the verdict back until it has
                elif all(
                    key in other.current and self._is_harmless(other.current[key]) for key in keys
                ):
                    return cancelled.conclusion == "cancelled"
        return False

    def _owed(self, runs: list[Run], wanted: set[Job]) -> None:
        if not self.head.approved:
            self._doubt("needs an approval")
            return
        untested = any(not _results(runs, key) for job in wanted for key in job.keys)
        if not runs and not self.judgement.unsettled.isdisjoint(self.workflow.after):
            return
        dropped = not runs or (runs[-1].cancelled_by or "").endswith("[bot]")
        if dropped and untested and not self.head.skip_ci:
            self.judgement.owed.append(self.workflow.file)
