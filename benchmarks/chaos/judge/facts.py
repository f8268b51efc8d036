"""Questions about a pull request's story that several rules ask."""

import math
from dataclasses import dataclass

from benchmarks.chaos.project import BENCH, LINT, RETRIED_UNASKED, Shape
from benchmarks.chaos.record import INSTANT, Command, Group, Record, Story
from shunter.simulator import Run

DONE, REFUSED = "rocket", "confused"
PASSING = ("success", "neutral", "skipped")
STARTING = ("run", "bench", "retry")
_FAILED_DISPATCHES_TO_GIVE_UP = 4


@dataclass(frozen=True, slots=True)
class Attempt:
    began: float
    ended: float
    conclusion: str | None


def attempts(run: Run) -> list[Attempt]:
    ended = run.updated_at if run.status == "completed" else math.inf
    return [
        *(
            Attempt(each.started_at, each.updated_at, each.conclusion)
            for each in run.earlier_attempts
        ),
        Attempt(run.started_at, ended, run.conclusion),
    ]


def had_passed(run: Run, time: float) -> bool:
    latest = [each for each in attempts(run) if each.began <= time][-1]
    return latest.conclusion == "success" and latest.ended <= time


def earned_retry(run: Run) -> bool:
    first = [job for job in run.all_jobs if job.attempt == 1]
    return [job.name for job in first if job.conclusion == "failure"] == [RETRIED_UNASKED]


def standing_runs(
    record: Record, story: Story, shape: Shape, time: float = math.inf
) -> dict[str, Run]:
    """By workflow, the newest run until then that tests this head against this base."""
    runs = [run for run in story.pull.runs if run.workflow == LINT and run.head_sha == shape.head]
    runs += [
        start.run
        for start in story.starts
        if not start.stale and record.merged(start.run.head_sha) == (shape.head, shape.base)
    ]
    return {run.workflow: run for run in runs if run.created_at <= time}


def planned(story: Story, shape: Shape, standing: dict[str, Run], time: float) -> set[str]:
    """The workflows that must pass. One that a command started is among them until a close."""
    workflows = {LINT, *shape.dispatched}
    if BENCH in standing and not was_closed(story, standing[BENCH].created_at, time):
        workflows.add(BENCH)
    return workflows


def all_had_passed(record: Record, story: Story, shape: Shape, time: float) -> bool:
    standing = standing_runs(record, story, shape, time)
    return all(
        workflow in standing and had_passed(standing[workflow], time)
        for workflow in planned(story, shape, standing, time)
    )


def was_closed(story: Story, after: float, until: float = math.inf) -> bool:
    return any(not change.shape.open for change in story.changes_in(after, until))


def heard(record: Record, story: Story, *verbs: str) -> list[Command]:
    """The commands that the bot can know of: those in GitHub's delivery log."""
    return [
        command
        for command in story.commands
        if (not verbs or command.verb in verbs) and record.is_logged(command.webhook)
    ]


def reacted_at(command: Command, reaction: str) -> float | None:
    reactions = command.comment.reactions if command.comment else []
    return next((each.at for each in reactions if each.content == reaction), None)


def is_approved(record: Record, story: Story) -> bool | None:
    """Whether the final head may run. None if that depends on what the bot saw, and when."""
    if story.trusted:
        return True
    approvals = [
        command
        for command in heard(record, story, "approve")
        if command.allowed and command.argument == story.shape.head
    ]
    if not approvals:
        return False
    # A close voids an approval, unless the bot never gets to see the pull request closed.
    while_open = (each for each in approvals if story.shape_at(each.at).open)
    return True if any(not was_closed(story, each.at) for each in while_open) else None


def may_be_cancelled(story: Story) -> bool:
    """Whether a `/ci cancel` was granted under the final head."""
    since = next(each.at for each in story.changes if each.shape.head == story.shape.head)
    granted = [reacted_at(each, DONE) for each in story.commands if each.verb == "cancel"]
    return any(time is not None and time >= since - INSTANT for time in granted)


def dispatch_kept_failing(story: Story | Group, workflow: str) -> bool:
    """Whether GitHub botched its dispatch so often that the bot may give up, and say so."""
    refused = [call for call in story.requests if call.status == 422 and workflow in call.path]
    stale = [each for each in story.starts if each.stale and each.run.workflow == workflow]
    return len(refused) + len(stale) >= _FAILED_DISPATCHES_TO_GIVE_UP
