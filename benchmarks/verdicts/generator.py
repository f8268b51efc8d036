"""Makes up a case from a seed."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from benchmarks.verdicts.case import (
    DEFAULT_TYPES,
    LABELS,
    MAIN,
    RELEASE,
    Act,
    Case,
    Condition,
    Job,
    Verb,
    Workflow,
)

T = TypeVar("T")

_NAMES = ("build", "unit", "e2e")
_TYPES = {
    DEFAULT_TYPES: 6,
    (*DEFAULT_TYPES, "labeled"): 3,
    (*DEFAULT_TYPES, "ready_for_review"): 2,
    (*DEFAULT_TYPES, "edited"): 1,
    (*DEFAULT_TYPES, "labeled", "unlabeled", "ready_for_review", "edited"): 2,
}
_CONDITIONS = {
    Condition.NONE: 14,
    Condition.NOT_DRAFT: 3,
    Condition.NOT_WIP: 2,
    Condition.HAS_LABEL: 2,
    Condition.LACKS_LABEL: 1,
    Condition.NOT_FORK: 1,
    Condition.NOT_PUSH: 1,
    Condition.DEPENDABOT: 1,
}
_FAILS: dict[Any, int] = {
    "": 26,
    "always": 2,
    "first attempt": 2,
    "first run": 1,
    "later runs": 1,
    "first commit": 1,
}
_VERBS: dict[Verb, float] = {
    "push": 3,
    "push docs": 1,
    "push [skip ci]": 0.3,
    "toggle label": 7,
    "toggle draft": 3,
    "toggle WIP": 2,
    "reword title": 1,
    "close and reopen": 0.7,
    "re-run all": 1.5,
    "re-run failed": 2,
    "cancel": 1,
    "/ci retry": 1.5,
}
# Before a run has jobs, while they run, and when all has ended.
_PAUSES = {1: 2, 20: 3, 60: 1, None: 5}


class _Dice(random.Random):
    def draw(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def chance(self, share: float) -> bool:
        return self.random() < share


def make_case(seed: int) -> Case:
    dice = _Dice(seed)
    allow_base = dice.chance(0.15)
    letters = "abc"[: dice.draw({0: 0.1, 1: 5, 2: 5, 3: 1})]
    origins: dict[Any, int] = {"branch": 14, "own fork": 2, "stranger": 3, "held stranger": 1}
    origin = dice.draw(origins)
    verbs: dict[Verb, float] = {**_VERBS, "/ci approve": 20 * origin.endswith("stranger")}
    acts = [
        Act(dice.draw(_PAUSES), dice.draw(verbs), dice.choice(LABELS), int(dice.chance(0.2)))
        for _ in range(dice.randint(0, 4))
    ]
    case = Case(
        workflows=tuple(_workflow(dice, letter, allow_base) for letter in letters),
        acts=tuple(acts),
        allow_base=allow_base,
        base=dice.draw({MAIN: 9, RELEASE: 1}),
        folder=dice.draw({"src": 7, "docs": 2, "tools": 1}),
        origin=origin,
        draft=dice.chance(0.25),
        wip=dice.chance(0.15),
        labels=tuple(label for label in LABELS if dice.chance(0.12)),
    )
    return replace(case, workflows=tuple(_with_stages(dice, case.workflows)))


def _with_stages(dice: _Dice, workflows: Sequence[Workflow]) -> Iterator[Workflow]:
    for index, workflow in enumerate(workflows):
        earlier = workflows[:index] if workflow.dispatched else ()
        after = tuple(each.file for each in earlier if dice.chance(0.6))
        yield replace(workflow, after=after, cancels_others=dice.chance(0.15))


def _workflow(dice: _Dice, letter: str, allow_base: bool) -> Workflow:
    paths: dict[Any, int] = {"": 6, "src": 2, "not docs": 2}
    groups: dict[Any, int] = {"": 4, "cancel": 4, "wait": 1, "twin": 1}
    common = Workflow(
        file=f"{letter}.yml",
        jobs=(),
        types=dice.draw(_TYPES),
        paths=dice.draw(paths),
        main_only=dice.chance(0.25),
        push="main" if allow_base else "",
        concurrency=dice.draw(groups),
    )
    workflow = dice.draw(
        {
            common: 10,
            replace(common, push="any"): 2.5,
            replace(common, types=("labeled",)): 0.5,
            replace(common, types=(), push="any"): 0.7,
            replace(common, types=(), on_target=True): 0.5,
            replace(common, types=(), push="any", required=True): 0.4,
            replace(common, types=(), on_target=True, required=True): 0.4,
            replace(common, dispatched=True): 6,
            replace(common, dispatched=True, on_label=True): 1,
            replace(common, dispatched=True, on_label=True, types=()): 1,
        }
    )
    sees_labeled = "labeled" in workflow.types and not workflow.dispatched
    conditions = _CONDITIONS | {Condition.NOT_ANY_LABEL: 6 * sees_labeled}
    jobs: list[Job] = []
    for name in _NAMES[: dice.draw({1: 4, 2: 4, 3: 2})]:
        job = Job(
            name=f"{name}-{letter}",
            needs=tuple(each.name for each in jobs if dice.chance(0.45)),
            condition=dice.draw(conditions),
            continue_on_error=dice.chance(0.08),
            optional=dice.chance(0.04),
            matrix=dice.chance(0.1),
            seconds=dice.choice((10, 30, 90)),
            fails=dice.draw(_FAILS),
        )
        if allow_base and dice.chance(0.4):
            errors: dict[Any, int] = {"same error": 3, "other error": 1, "generic error": 1}
            job = replace(job, fails="always", on_trunk=dice.draw(errors))
        elif job.may_fail and dice.chance(0.6):
            job = replace(job, fails="always")
        jobs.append(job)
    if dice.chance(0.15):
        needs = tuple(each.name for each in jobs)
        gate = Job(name=f"gate-{letter}", needs=needs, condition=Condition.SUMMARY, seconds=10)
        jobs.append(replace(gate, fails="always") if dice.chance(0.1) else gate)
    return replace(workflow, jobs=tuple(jobs))
