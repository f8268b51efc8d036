"""No wrong verdict at the end, and no pass at any time that the runs had not earned."""

import itertools
import math
from collections.abc import Iterator

from benchmarks.chaos.judge import facts
from benchmarks.chaos.project import BENCH, LINT, MINUTE, PLATFORMS
from benchmarks.chaos.record import INSTANT, Record, Story

# No bot can read GitHub and write a check in one act. A pass that was earned may land this long
# after the bot has acknowledged, or itself done, something that takes it back.
_OVERTAKEN = 5 * MINUTE


def wrong_final_verdict(record: Record, story: Story) -> Iterator[str]:
    verdict = story.pull.verdicts.get("CI")
    if story.shape.open and verdict is not None:
        # Pull requests that share a head get the worst of their verdicts.
        each_right = [_right_verdicts(record, each) for each in _holding(record, story.shape.head)]
        right = set().union(*each_right)
        if not all("success" in each for each in each_right):
            right.discard("success")
        if verdict not in right:
            yield f"CI is {verdict}, and should be {' or '.join(sorted(right))}"


def _holding(record: Record, head: str) -> list[Story]:
    return [each for each in record.sharing(head) if each.shape.open and each.shape.head == head]


def _right_verdicts(record: Record, story: Story) -> set[str]:
    shape, approved = story.shape, facts.is_approved(record, story)
    standing = facts.standing_runs(record, story, shape)
    workflows = facts.planned(story, shape, standing, math.inf)
    if approved is False and shape.dispatched:
        return {"action_required"}

    right = set()
    ends = {standing[name].conclusion if name in standing else None for name in workflows}
    if ends == {"success"}:
        right.add("success")
    if "failure" in ends:
        right.add("failure")
    if not approved and (shape.dispatched or facts.heard(record, story, "bench")):
        right.add("action_required")
    if facts.may_be_cancelled(story):
        # A cancelled run makes no earlier failure on this head good.
        linted = (
            run for run in story.pull.runs if (run.workflow, run.head_sha) == (LINT, shape.head)
        )
        jobs = (job for run in (*standing.values(), *linted) for job in run.jobs)
        failed = any(job.conclusion == "failure" for job in jobs)
        right |= {"cancelled", "failure"} if failed else {"cancelled"}
    if any(facts.dispatch_kept_failing(story, name) for name in {BENCH, *workflows}):
        right.add("failure")
    return right or {"the result of runs that are missing"}


def wrong_platforms(record: Record, story: Story) -> Iterator[str]:
    verdicts, shape = story.pull.verdicts, story.shape
    if not shape.open or verdicts.get("CI") not in ("success", "failure"):
        return
    if facts.may_be_cancelled(story) or len(record.sharing(shape.head)) > 1:
        return
    standing = facts.standing_runs(record, story, shape)
    wanted: dict[str, str] = {}
    for workflow in facts.planned(story, shape, standing, math.inf) & standing.keys():
        for job in standing[workflow].jobs:
            word = job.name.partition("-")[0]
            name = f"CI / {PLATFORMS.get(word, word)}"
            if job.conclusion in ("success", "failure") and wanted.get(name) != "failure":
                wanted[name] = job.conclusion
    for name, right in sorted(wanted.items()):
        if verdicts.get(name) != right:
            yield f"{name} is {verdicts.get(name, 'missing')}, and should be {right}"


def unearned_passes(record: Record, story: Story) -> Iterator[str]:
    for head in story.heads:
        for write in record.repo.at(head).check_writes:
            time = write.written_at + INSTANT
            passes = write.name == "CI" and write.conclusion in facts.PASSING
            if not passes or _was_earned(record, story, head, time):
                continue
            if not any(_was_earned(record, each, head, time) for each in record.sharing(head)):
                yield f"CI passed on {head[:7]} at {time:.0f}, before its runs had"
            elif _was_known_to_hold(record, story, head, time):
                yield f"CI passed on {head[:7]} at {time:.0f}, on another pull request's runs alone"


def _was_known_to_hold(record: Record, story: Story, head: str, time: float) -> bool:
    last = next((each for each in reversed(story.changes) if each.at <= time), None)
    if last is None or not last.shape.open or last.shape.head != head:
        return False
    return record.acknowledged_at(last.webhook) <= time - _OVERTAKEN


def _was_earned(record: Record, story: Story, head: str, written: float) -> bool:
    """Whether, at some moment of which the bot could still think as now, all had passed."""
    changes = [each for each in story.changes if each.shape.head == head and each.at <= written]
    if not changes:
        return False
    known = written - _OVERTAKEN
    own_attempts = [
        attempt
        for start in story.starts
        if start.inputs["head-sha"] == head
        for attempt in facts.attempts(start.run)
    ]
    earliest = max(
        [
            changes[0].at,
            *(each.at for each in changes if record.acknowledged_at(each.webhook) <= known),
            *(each.began for each in own_attempts if each.began <= known),
        ]
    )
    endings = (each.ended for run in story.pull.runs for each in facts.attempts(run))
    moments = itertools.chain([earliest], endings, (each.at for each in changes))
    for moment in moments:
        if earliest <= moment <= written:
            shape = [each.shape for each in changes if each.at <= moment][-1]
            if facts.all_had_passed(record, story, shape, moment):
                return True
    return False
