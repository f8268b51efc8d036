"""Nothing twice: each run, re-run and reply has a cause of its own."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

from benchmarks.chaos.judge import facts, fleets
from benchmarks.chaos.project import BENCH, FLEET_LABEL, MINUTE, PULL, TAKE_A_FLEET, Shape
from benchmarks.chaos.record import Command, Record, Start, Story


def surplus_runs(record: Record, story: Story) -> Iterator[str]:
    for title, count in Counter(each.inputs["shunter-run"] for each in story.starts).items():
        if count > 1:
            yield f"{count} runs are called {title!r}"

    series: dict[tuple[str, str], list[Start]] = defaultdict(list)
    for start in story.starts:
        series[start.run.workflow, start.inputs["head-sha"]].append(start)
        meanwhile = story.changes_in(start.at, start.at)
        shapes = [story.shape_at(start.at), *(each.shape for each in meanwhile)]
        complaints = [_unplanned(record, story, start, shape) for shape in shapes]
        if all(complaints):
            yield f"{start.run.workflow} was dispatched {complaints[0]}"
    for (workflow, head), starts in series.items():
        repeats = [
            later.at
            for earlier, later in itertools.pairwise(starts)
            if not earlier.stale
            and not fleets.is_move(earlier, later)
            and not _plan_changed(story, workflow, earlier.at, later.at)
        ]
        verbs = ("run", "retry") if workflow == PULL else ("retry",)
        if _outnumber(repeats, facts.heard(record, story, *verbs)):
            yield f"{workflow} ran {len(starts)} times on {head[:7]}, more often than called for"


def _unplanned(record: Record, story: Story, start: Start, shape: Shape) -> str:
    workflow = start.run.workflow
    if not shape.open or start.inputs["head-sha"] != shape.head:
        return "for a head that was no longer being tested"
    if not start.stale and record.merged(start.run.head_sha) != (shape.head, shape.base):
        return "on another commit than the head merged into the base"
    asked = workflow == BENCH and facts.heard(record, story, "bench")
    if workflow not in shape.dispatched and not asked:
        return "although it did not apply"
    if workflow in TAKE_A_FLEET and start.prefix not in fleets.right_prefixes(
        record, shape, start.at
    ):
        return "on the wrong fleet"
    return ""


def _plan_changed(story: Story, workflow: str, after: float, until: float) -> bool:
    def bearing(shape: Shape) -> tuple[object, ...]:
        pinned = workflow in TAKE_A_FLEET and FLEET_LABEL in shape.labels
        return shape.base, shape.open, pinned, workflow in shape.dispatched

    before = bearing(story.shape_at(after))
    return any(bearing(change.shape) != before for change in story.changes_in(after, until))


def _outnumber(times: list[float], commands: list[Command]) -> bool:
    """Whether these acts cannot each be put down to a different, earlier command."""
    return any(
        count > sum(command.at <= time for command in commands)
        for count, time in enumerate(sorted(times), start=1)
    )


def surplus_reruns(record: Record, story: Story) -> Iterator[str]:
    asked: dict[str, list[float]] = defaultdict(list)
    for run in story.pull.runs:
        reruns = facts.attempts(run)[2 if facts.earned_retry(run) else 1 :]
        asked[run.workflow] += [attempt.began for attempt in reruns]
    for workflow, times in asked.items():
        if _outnumber(times, facts.heard(record, story, "retry")):
            yield f"{workflow} was re-run more often than called for"


def surplus_replies(record: Record, story: Story) -> Iterator[str]:
    replies = story.pull.replies
    for text, count in Counter(replies).items():
        if count > 1:
            yield f"this reply was posted {count} times: {text[:60]!r}"
    if len(replies) > sum(map(_most_replies, facts.heard(record, story))):
        yield f"{len(replies)} replies are more than the commands call for"


def _most_replies(command: Command) -> int:
    """Its answer, a note that it waits for a run or an approval, and one that it is held up."""
    answers = [facts.reacted_at(command, each) for each in (facts.DONE, facts.REFUSED)]
    prompt = any(time is not None and time < command.at + MINUTE for time in answers)
    return 1 + (command.verb in facts.STARTING) + (not prompt)
