"""The judge's rules for merge queues, trunk, failover and shared heads can each fail."""

import re

import pytest

from benchmarks.chaos.author import Author, create_project
from benchmarks.chaos.judge import judge
from benchmarks.chaos.project import FLEET_LABEL, HOUR, MINUTE, TRUNK_LABEL, Fate
from shunter.github.repo import RepoAPI
from tests.chaos.sabotage import rewrite_checks

# What happens. The sabotage of what the bot writes begins when each of these returns.


async def passed(rig, record):
    author = Author(record, 1)
    await rig.advance(20 * MINUTE)
    assert author.pull.verdicts["CI"] == "success"
    return author


async def a_flaky_group(rig, record):
    (await passed(rig, record)).enqueue(Fate.FLAKY)


async def a_merge_breaks_trunk(rig, record):
    (await passed(rig, record)).merge(Fate.BREAKS_TRUNK)


async def a_group_passes_and_breaks_trunk(rig, record):
    (await passed(rig, record)).enqueue(Fate.BREAKS_TRUNK)


async def a_pilot_opens(rig, record):
    Author(record, 1, origin="pilot")


async def a_pilots_fleet_is_down(rig, record):
    record.start_outage(3 * HOUR)
    Author(record, 1, origin="pilot")


async def a_label_asks_for_a_dead_fleet(rig, record):
    record.start_outage(HOUR)
    await rig.advance(20 * MINUTE)
    Author(record, 1, labels=[FLEET_LABEL])


async def a_shared_head_is_cancelled_on_one_side(rig, record):
    first = await passed(rig, record)
    second = Author(record, 2, head=first.pull.head, labels=[TRUNK_LABEL])
    await rig.advance(10 * MINUTE)
    second.say("cancel")


# What is wrong with the bot


def everything_passes(patch):
    rewrite_checks(patch, lambda body: {**body, "status": "completed", "conclusion": "success"})


def nothing_concludes(patch):
    def unfinished(body):
        kept = {key: body[key] for key in body.keys() - {"conclusion", "completed_at"}}
        return kept | {"status": "in_progress"}

    rewrite_checks(patch, unfinished)


def config_is_misread(patch, pattern):
    def cut(read):
        async def misread(*arguments):
            content = await read(*arguments)
            return content and re.sub(pattern, b"", content)

        return misread

    patch(RepoAPI, "file", cut(RepoAPI.file))
    patch(RepoAPI, "blob", cut(RepoAPI.blob))


def no_retries(patch):
    config_is_misread(patch, rb"(?s)\nretry:.*")


def no_failover(patch):
    config_is_misread(patch, rb"  failover:.*\n")


def dispatches_are_doubled(patch):
    dispatch = RepoAPI.dispatch

    async def twice(*arguments, **named):
        await dispatch(*arguments, **named)
        return await dispatch(*arguments, **named)

    patch(RepoAPI, "dispatch", twice)


def always_the_fallback(patch):
    dispatch = RepoAPI.dispatch

    def moved(self, workflow, ref, inputs, **named):
        return dispatch(self, workflow, ref, {**inputs, "label-type": ""}, **named)

    patch(RepoAPI, "dispatch", moved)


FROM_THE_START = (no_retries, no_failover)
CASES = [
    (a_flaky_group, everything_passes, ["WRONGLY_GREEN: .*merge group"]),
    (a_flaky_group, no_retries, ["WRONG_VERDICT: .*ejected as failure without cause"]),
    (a_flaky_group, nothing_concludes, ["LOST: .*never got a verdict", "STUCK: "]),
    (a_flaky_group, dispatches_are_doubled, ["DUPLICATE: .*on the merge group"]),
    (a_merge_breaks_trunk, everything_passes, ["WRONGLY_GREEN: .*trunk commit"]),
    (a_group_passes_and_breaks_trunk, everything_passes, ["WRONG_VERDICT: CI on trunk"]),
    (a_pilots_fleet_is_down, no_failover, ["LOST: .*was not moved"]),
    (a_pilot_opens, always_the_fallback, ["DUPLICATE: .*wrong fleet"]),
    (a_label_asks_for_a_dead_fleet, always_the_fallback, ["DUPLICATE: .*wrong fleet"]),
    (
        a_shared_head_is_cancelled_on_one_side,
        everything_passes,
        ["WRONGLY_GREEN: .*another pull request's runs", "#1 WRONG_VERDICT: .*be cancelled"],
    ),
]


async def findings_after(rig, events, sabotage=lambda: None):
    record = create_project(rig.github)
    await rig.advance(1)
    await events(rig, record)
    sabotage()
    await rig.advance(4 * HOUR)
    return "\n".join(f"#{each.pull} {each.kind.name}: {each.text}" for each in judge(record))


@pytest.mark.parametrize(("events", "sabotage", "expected"), CASES)
async def test_a_sabotage_is_caught(shunter_rig, monkeypatch, events, sabotage, expected):
    if sabotage in FROM_THE_START:
        sabotage(monkeypatch.setattr)
    findings = await findings_after(shunter_rig, events, lambda: sabotage(monkeypatch.setattr))
    assert all(re.search(pattern, findings) for pattern in expected), findings


@pytest.mark.parametrize("events", dict.fromkeys(case[0] for case in CASES))
async def test_the_same_events_pass_without_the_sabotage(shunter_rig, events):
    assert await findings_after(shunter_rig, events) == ""
