"""Nothing lost: each head is tested, and each command has its answer and its effect."""

import math
from collections.abc import Iterator

from benchmarks.chaos.judge import facts, stages
from benchmarks.chaos.judge.facts import DONE, REFUSED
from benchmarks.chaos.project import BENCH, PULL, RETRIED_UNASKED
from benchmarks.chaos.record import Command, Record, Story
from shunter.simulator import Run

_ALWAYS_REPLIED = ("why", "status", "help")


def untested_heads(record: Record, story: Story) -> Iterator[str]:
    shape = story.shape
    if not shape.open:
        return
    if "CI" not in story.pull.checks:
        yield "the head has no CI check"
    if not facts.is_approved(record, story) or facts.may_be_cancelled(story):
        return
    standing = facts.standing_runs(record, story, shape)
    for workflow in sorted(shape.dispatched):
        run = standing.get(workflow)
        if facts.dispatch_kept_failing(story, workflow):
            continue
        if stages.is_kept_back(workflow, standing):
            continue
        if run is None or run.conclusion == "cancelled":
            yield f"{workflow} never ran to its end on the head"
        elif _awaits_retry(story, run):
            yield f"{RETRIED_UNASKED} failed and was not retried"


def _awaits_retry(story: Story, run: Run) -> bool:
    """On another fleet the one automatic retry is a new run, which may fail in the same way."""
    alike = [each for each in story.pull.runs if each.head_sha == run.head_sha]
    return run.attempt == 1 and [each for each in alike if facts.earned_retry(each)] == [run]


def unanswered_commands(record: Record, story: Story) -> Iterator[str]:
    """What shows in GitHub's delivery log must arrive, if only by redelivery."""
    replies = 0
    for command in facts.heard(record, story):
        if record.acknowledged_at(command.webhook) == math.inf and not _is_answered(command):
            # A server may have stored it and died before answering. Only a comment can show that.
            if command.comment is not None:
                yield f"{_name(command)} failed to arrive, and was never asked for again"
        elif command.comment is not None and not _is_answered(command):
            if not _may_go_without_reaction(record, story, command):
                yield f"{_name(command)} was acknowledged and never answered"
        elif command.comment is not None:
            reactions = command.comment.reacted
            if DONE in reactions and REFUSED in reactions:
                yield f"{_name(command)} was both granted and refused"
            replies += REFUSED in reactions or command.verb in _ALWAYS_REPLIED
    if len(story.pull.replies) < replies:
        yield f"{replies} commands call for a reply, and there are {len(story.pull.replies)}"


def _is_answered(command: Command) -> bool:
    return any(facts.reacted_at(command, each) is not None for each in (DONE, REFUSED))


def _may_go_without_reaction(record: Record, story: Story, command: Command) -> bool:
    """A reply says that it waits for an approval, or that a close has made it moot."""
    assert command.comment is not None
    comments = story.pull.comments
    later = comments[comments.index(command.comment) :]
    replied = any(each.user is record.github.app.bot for each in later)
    waits = command.verb in facts.STARTING and not facts.is_approved(record, story)
    return replied and (waits or facts.was_closed(story, command.at))


def idle_commands(record: Record, story: Story) -> Iterator[str]:
    """Commands that were refused without cause, or granted without effect."""
    for command in facts.heard(record, story):
        granted, refused = (facts.reacted_at(command, each) for each in (DONE, REFUSED))
        if granted is not None and not _took_effect(record, story, command, granted):
            yield f"{_name(command)} was granted and had no effect"
        if refused is not None and not _may_be_refused(record, story, command, refused):
            yield f"{_name(command)} was refused without cause"
        is_retry_button = command.verb == "retry" and command.comment is None
        if is_retry_button and _button_was_ignored(record, story, command):
            yield "the Retry button was acknowledged, and nothing ran again"


def _took_effect(record: Record, story: Story, command: Command, granted: float) -> bool:
    match command.verb:
        case "bench":
            return any(each.inputs.get("suite") == command.argument for each in story.starts)
        case "run":  # or one was on its way already
            runs = [each.run for each in story.starts if each.run.workflow == PULL]
            return any(facts.attempts(run)[-1].ended >= command.at for run in runs)
        case "retry":
            return _ran_since(story, command.at) or _only_lifted_a_cancel(record, story, granted)
        case "cancel":
            return (
                not _is_last_word(record, story, command) or story.pull.verdicts["CI"] != "success"
            )
        case "nonsense":
            return False
        case _:
            return command.allowed


def _ran_since(story: Story, time: float) -> bool:
    """Whether something began since then, or was under way and passed after all."""
    return any(
        attempt.began >= time
        or (attempt.ended >= time and (number > 0 or attempt.conclusion == "success"))
        for run in story.pull.runs
        for number, attempt in enumerate(facts.attempts(run))
    )


def _only_lifted_a_cancel(record: Record, story: Story, granted: float) -> bool:
    """A run can pass before its cancel reaches it. Then a retry has nothing to run again."""
    cancels = (facts.reacted_at(each, DONE) for each in story.commands if each.verb == "cancel")
    was_cancelled = any(at is not None and at <= granted for at in cancels)
    return was_cancelled and facts.all_had_passed(record, story, story.shape_at(granted), granted)


def _is_last_word(record: Record, story: Story, command: Command) -> bool:
    """Whether nothing could have started a run again. A late command may overtake this one."""
    restarts = any(each.verb in facts.STARTING for each in story.commands)
    # An approval lifts a cancel from before there was anything to cancel.
    restarts |= any(
        record.acknowledged_at(each.webhook) >= command.at
        for each in facts.heard(record, story, "approve")
    )
    return story.shape.open and not restarts and not story.changes_in(command.at)


def _may_be_refused(record: Record, story: Story, command: Command, refused: float) -> bool:
    shape = story.shape_at(command.at)
    if not command.allowed or not shape.open or story.changes_in(command.at, refused):
        return True
    match command.verb:
        case "why" | "status" | "help":
            return False
        case "approve":
            return command.argument != shape.head
        case "bench":
            cancels = any(each.verb == "cancel" for each in story.commands)
            return cancels or facts.dispatch_kept_failing(story, BENCH)
        case "retry":
            return _was_starting(story, refused) or not _stayed_red(record, story, command, refused)
        case _:  # what was running at the moment at which it was handled cannot be told from here
            return True


def _was_starting(story: Story, time: float) -> bool:
    """Whether a new run that replaces the failed one had been asked for, and was yet to appear."""
    asked = (each for each in story.commands if each.verb in ("run", "retry") and each.at <= time)
    return any((facts.reacted_at(each, DONE) or 0.0) >= time for each in asked)


def _stayed_red(record: Record, story: Story, command: Command, until: float) -> bool:
    """Whether a run had failed by the time of the command, and nothing else touched it."""
    shape = story.shape_at(command.at)
    standing = facts.standing_runs(record, story, shape, until)
    ends = [facts.attempts(standing[name])[-1] for name in shape.dispatched & standing.keys()]
    undisturbed = not any(each.verb == "cancel" for each in story.commands) and all(
        change.at < min((each.began for each in ends), default=math.inf) for change in story.changes
    )
    return undisturbed and any(
        each.conclusion == "failure" and each.ended < command.at for each in ends
    )


def _button_was_ignored(record: Record, story: Story, command: Command) -> bool:
    acknowledged = record.acknowledged_at(command.webhook) < math.inf
    return acknowledged and _stayed_red(record, story, command, math.inf)


def _name(command: Command) -> str:
    return f"`{command.comment.body}`" if command.comment else f"the {command.verb} button"
