"""Seeded traffic: each pull request has people who look at it and do something, now and then."""

import random
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from benchmarks.chaos.author import MAINTAINER, Author, Origin
from benchmarks.chaos.project import FLEET_LABEL, MAIN, MINUTE, PULL, TRUNK_LABEL, Area, Fate
from benchmarks.chaos.record import Record, Story, Verb

_Choice = TypeVar("_Choice")
_Act = Callable[[], None]

_AREAS: dict[Area, int] = {"src": 6, "cuda": 2, "docs": 1}
_ORIGINS: dict[Origin, int] = {"branch": 4, "pilot": 3, "own fork": 1, "stranger": 3}
_FATES = {Fate.SOUND: 10, Fate.BROKEN: 2, Fate.UNTIDY: 1, Fate.FLAKY: 4, Fate.SHAKY: 3}
_MERGE_FATES = {Fate.SOUND: 4, Fate.BROKEN: 1, Fate.UNTIDY: 1, Fate.FLAKY: 2, Fate.BREAKS_TRUNK: 2}
_LABELS = (TRUNK_LABEL, FLEET_LABEL, "triaged")
_QUESTIONS: tuple[Verb, ...] = ("why", "status", "help", "nonsense")
# Seconds between two acts: in one breath, within the grace period, or when runs have ended.
_PAUSES = ((1, 20), (20, 5 * MINUTE), (5 * MINUTE, 40 * MINUTE))
_MAX_ACTS = 7
_SHARE_A_HEAD = 0.15
_LEFT_ALONE = 0.25
_LANDING_PAUSE = (25 * MINUTE, 45 * MINUTE)


class Crowd:
    def __init__(self, record: Record, seed: int) -> None:
        self.busy = 0  # pull requests on which somebody has yet to act
        self._record = record
        self._seed = seed

    def arrive(self, count: int, *, within: float) -> None:
        for number in range(1, count + 1):
            dice = random.Random(f"{self._seed}/{number}")
            opening = partial(self._open, number, dice)
            self._record.github.timeline.after(dice.uniform(1, within), opening)
        self.busy += count

    def _open(self, number: int, dice: random.Random) -> None:
        # A pull request that is merged would leave one that shares its head without a diff.
        sources = [
            story
            for story in self._record.stories.values()
            if story.trusted
            and story.shape.open
            and story.shape.area != "docs"
            and not story.groups
            and all(command.comment for command in story.commands)
        ]
        source = dice.choice(sources) if sources and dice.random() < _SHARE_A_HEAD else None
        author = Author(
            self._record,
            number,
            head=source.pull.head if source else None,
            area=source.shape.area if source else _draw(dice, _AREAS),
            origin="branch" if source else _draw(dice, _ORIGINS),
            labels=[label for label in _LABELS if dice.random() < 0.15],
            fate=_draw(dice, _FATES),
        )
        if dice.random() < _LEFT_ALONE:
            self._land_later(author, dice)
        else:
            self._come_back(author, dice, dice.randint(1, _MAX_ACTS))

    def _land_later(self, author: Author, dice: random.Random, looks: int = 3) -> None:
        def land() -> None:
            verdict = author.pull.verdicts.get("CI", "in_progress")
            if looks > 1 and verdict == "in_progress" and _could_land(self._record, author):
                self._land_later(author, dice, looks - 1)
                return
            self.busy -= 1
            if landings := _landings(self._record, author, dice):
                _draw(dice, landings)()

        self._record.github.timeline.after(dice.uniform(*_LANDING_PAUSE), land)

    def _come_back(self, author: Author, dice: random.Random, times: int) -> None:
        def act() -> None:
            alarm.cancel()
            hook.remove()
            if not author.pull.is_merged:
                _draw(dice, _options(self._record, author, dice))()
            if times > 1:
                self._come_back(author, dice, times - 1)
            else:
                self._land_later(author, dice)

        github = self._record.github
        alarm = github.timeline.after(dice.uniform(*dice.choice(_PAUSES)), act)
        # Some cannot wait, and outdate the bot's reading of the pull request before it arrives.
        hook = github.faults.on_request(
            f"GET */pulls/{author.pull.number}",
            lambda call: author.interject(act),
            times=int(dice.random() < 0.2),
            after=True,
        )


def _draw(dice: random.Random, weights: Mapping[_Choice, float]) -> _Choice:
    return dice.choices(list(weights), list(weights.values()))[0]


def _is_shared(record: Record, story: Story) -> bool:
    return any(len(record.sharing(head)) > 1 for head in story.heads)


def _could_land(record: Record, author: Author) -> bool:
    pull, story = author.pull, author.story
    # Merges and retargets put `src/` into other diffs, where it must not change what applies.
    fits = story.shape.area == "src" and pull.base == MAIN and not _is_shared(record, story)
    return fits and pull.is_open and not pull.is_queued


def _landings(record: Record, author: Author, dice: random.Random) -> dict[_Act, float]:
    if not _could_land(record, author) or author.pull.verdicts.get("CI") != "success":
        return {}
    fate = _draw(dice, _MERGE_FATES)
    return {partial(author.enqueue, fate): 12, partial(author.merge, fate): 4}


def _options(record: Record, author: Author, dice: random.Random) -> dict[_Act, float]:
    """What could be done next, by its weight."""
    pull, story = author.pull, author.story
    if not pull.is_open:
        return {author.reopen: 3, partial(author.say, "retry"): 1}
    # A button on a shared head does not say which pull request it is for.
    shown = "CI" in pull.checks and not _is_shared(record, story)
    buttons = pull.checks["CI"].buttons if shown else []
    area, given = story.shape.area, story.commands
    unapproved = not story.trusted and not any(
        each.verb == "approve" and each.allowed and each.argument == pull.head for each in given
    )
    benched = any(each.verb == "bench" for each in given)
    # Approvals are mostly in earnest. Some are for the first head, or by the stranger.
    approved = story.changes[0].shape.head if dice.random() < 0.2 else pull.head
    approver = pull.author if dice.random() < 0.15 else MAINTAINER
    return _landings(record, author, dice) | {
        partial(author.push, _draw(dice, _FATES), force=dice.random() < 0.3): 5,
        partial(author.toggle_label, dice.choice(_LABELS)): 5,
        author.retarget: 1.5 * (area != "docs"),
        author.close: 1.5,
        partial(author.say, "approve", approved, by=approver): 20 * unapproved,
        partial(author.press, "approve", by=approver): 10 * ("Approve" in buttons),
        partial(author.press, "retry"): 10 * ("Retry" in buttons),
        partial(author.say, "retry"): 15 if "Retry" in buttons else 1,
        partial(author.say, "cancel"): 1.5,
        partial(author.say, "run", PULL): 1.5 * (area != "docs"),
        partial(author.say, "bench", f"suite-{pull.number}"): 1.5 * (not benched),
        partial(author.say, dice.choice(_QUESTIONS)): 3,
    }
