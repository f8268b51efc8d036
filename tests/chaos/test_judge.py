"""The judge can fail: each sabotage of the bot is caught, as the kind of fault that it is."""

import ast
import dataclasses
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchmarks.chaos import judge as judge_package
from benchmarks.chaos.author import Author, create_project
from benchmarks.chaos.judge import judge
from benchmarks.chaos.project import HOUR, MINUTE, TRUNK_LABEL, Fate
from shunter.ci import pipeline, replies, timing
from shunter.ci.rules import stages
from shunter.ci.target import Target
from shunter.github.repo import RepoAPI
from shunter.results import verdict
from shunter_handlers import cancels, check_runs, commands


class Play:
    """The people of a chaos run, told what to do."""

    def __init__(self, rig):
        self.wait, self.faults = rig.advance, rig.github.faults
        self.record = create_project(rig.github)

    async def open(self, fate=Fate.SOUND, origin="branch", labels=(), wait=MINUTE, area="src"):
        await self.wait(1)
        author = Author(self.record, 1, origin=origin, labels=labels, fate=fate, area=area)
        await self.wait(wait)
        return author


async def nothing(*arguments, **named):
    return None


# What happens


async def a_dispatch_acts_and_fails(play):
    play.faults.run_list_lag = play.faults.run_title_lag = 3 * MINUTE
    play.faults.drop_webhooks("workflow_run.*")
    play.faults.fail("POST */dispatches", 500, after=True)
    await play.open()


async def a_commit_is_broken(play):
    await play.open(Fate.BROKEN)


async def a_later_stage_applies(play):
    await play.open(area="cuda")


async def a_stranger_opens(play):
    await play.open(origin="stranger")


async def a_stranger_is_approved(play):
    author = await play.open(origin="stranger")
    author.say("approve", author.pull.head)


async def the_opening_is_lost(play):
    play.faults.drop_webhooks("pull_request.*")
    await play.open()


async def a_reply_acts_and_fails(play):
    author = await play.open()
    play.faults.fail("POST */comments", 502, after=True)
    author.say("help")


async def a_command_fails_to_arrive(play):
    author = await play.open()
    play.faults.drop_webhooks("issue_comment.*", times=1, logged=True)
    author.say("help")


async def a_benchmark_is_asked_for(play):
    (await play.open()).say("bench", "suite-1")


async def a_lasting_failure_is_retried(play):
    (await play.open(Fate.UNTIDY, wait=30 * MINUTE)).say("retry")


async def a_dispatched_failure_is_retried(play):
    (await play.open(Fate.BROKEN, wait=2 * HOUR)).say("retry")


async def the_retry_button_is_pressed(play):
    (await play.open(Fate.SHAKY, wait=30 * MINUTE)).press("retry")


async def a_job_is_flaky(play):
    await play.open(Fate.FLAKY)


async def a_long_run_is_closed(play):
    (await play.open(labels=[TRUNK_LABEL])).close()


async def a_fix_starts_on_the_old_commit(play):
    author = await play.open()
    play.faults.stale_dispatches = 1
    author.push(Fate.BROKEN)


async def a_check_is_created_unawares(play):
    play.faults.fail("POST */check-runs", 502, after=True)
    await play.open()


async def a_cancel_after_a_pass_is_retried(play):
    author = await play.open(area="docs", wait=5 * MINUTE)
    author.close()
    await play.wait(10 * MINUTE)
    author.reopen()
    await play.wait(5)
    author.say("cancel")
    await play.wait(HOUR)
    author.say("retry")


async def a_cancel_before_the_dispatch_is_retried(play):
    author = await play.open(wait=HOUR)
    author.push(Fate.SOUND)
    await play.wait(1)
    author.say("cancel", "pull")
    await play.wait(HOUR)
    author.say("retry")


# What is wrong with the bot


def no_grace_period(patch):
    patch(timing, "GRACE", 10.0)


def dispatched_runs_are_ignored(patch):
    def ignoring(runs, *rest):
        return verdict.judge([each for each in runs if not each.dispatched], *rest)

    patch(pipeline, "judge", ignoring)


def the_first_run_to_pass_decides(patch):
    def hasty(runs, *rest):
        under_way = not all(each.finished for each in runs)
        ended = [each for each in runs if each.finished]
        return verdict.judge(ended if under_way and ended else runs, *rest)

    patch(pipeline, "judge", hasty)


def everyone_is_trusted(patch):
    patch(pipeline.Pass, "cleared", True)


def approvals_are_dropped(patch):
    patch(Target, "approve", nothing)


def no_sweep(patch):
    patch("shunter_handlers.sweep._refresh", lambda *arguments: None)


def no_redelivery(patch):
    patch("shunter_handlers.redelivery._ask", nothing)


def replies_are_not_remembered(patch):
    async def say(ctx, number, purpose, text):
        await ctx.repo.comment(number, text)

    patch(replies, "comment_once", say)


def no_replies(patch):
    patch(replies, "comment_once", nothing)


def starts_are_only_promised(patch):
    patch(Target, "run", nothing)


def retries_are_only_promised(patch):
    patch(Target, "retry", nothing)


def nothing_can_be_retried(patch):
    patch("shunter_handlers.retries.can_retry", lambda *arguments, **named: False)


def a_retry_only_lifts_the_cancel(patch):
    patch("shunter_handlers.retries.add", lambda ci, run, **named: cancels.lift(ci, run.key))


def requests_are_forgotten(patch):
    patch(commands, "_apply", lambda ci, request: ci.inbox.remove(request))


def a_rerun_is_sent_twice(patch):
    judge_runs = pipeline.judge

    def retrying(runs, *rest):
        found = judge_runs(runs, *rest)
        results = [
            dataclasses.replace(
                each, retry_due=bool(each.tracked.run and each.tracked.run.attempt == 2)
            )
            for each in found.results
        ]
        return dataclasses.replace(found, results=results)

    patch(pipeline, "judge", retrying)


def no_automatic_retries(patch):
    patch(verdict, "earns_retry", lambda *arguments: False)


def no_cancelling(patch):
    patch(RepoAPI, "cancel", nothing)


def branches_stay(patch):
    patch(RepoAPI, "delete_branch", nothing)


def the_commit_of_a_run_is_not_checked(patch):
    learn = pipeline.Pass.load_facts

    async def credulous(ci):
        await learn(ci)
        for run in ci.facts.runs.values():
            if run.event == "workflow_dispatch" and ci.testing and ci.test.commit:
                ci.facts.runs[run.id] = replace(run, head_sha=ci.test.commit)

    patch(pipeline.Pass, "load_facts", credulous)


def stages_do_not_wait(patch):
    patch(stages, "stage_wait", lambda *arguments: None)


def doubtful_checks_are_not_looked_up(patch):
    patch(check_runs, "_look_up", nothing)


CASES = [
    (a_dispatched_failure_is_retried, nothing_can_be_retried, "LOST", "refused without cause"),
    (a_cancel_after_a_pass_is_retried, a_retry_only_lifts_the_cancel, "LOST", "had no effect"),
    (a_cancel_before_the_dispatch_is_retried, retries_are_only_promised, "LOST", "had no effect"),
    (a_dispatch_acts_and_fails, no_grace_period, "DUPLICATE", "runs are called"),
    (a_lasting_failure_is_retried, a_rerun_is_sent_twice, "DUPLICATE", "re-run more often"),
    (a_reply_acts_and_fails, replies_are_not_remembered, "DUPLICATE", "posted 2 times"),
    (a_commit_is_broken, dispatched_runs_are_ignored, "WRONG_VERDICT", "should be failure"),
    (a_commit_is_broken, the_first_run_to_pass_decides, "WRONGLY_GREEN", "before its runs"),
    (a_fix_starts_on_the_old_commit, the_commit_of_a_run_is_not_checked, "WRONGLY_GREEN", "before"),
    (a_stranger_opens, everyone_is_trusted, "UNAPPROVED", "dispatched without approval"),
    (a_stranger_is_approved, approvals_are_dropped, "LOST", "never ran"),
    (a_later_stage_applies, stages_do_not_wait, "EARLY", "before lint.yml had passed"),
    (the_opening_is_lost, no_sweep, "LOST", "no CI check"),
    (a_command_fails_to_arrive, no_redelivery, "LOST", "never asked for again"),
    (a_reply_acts_and_fails, no_replies, "LOST", "call for a reply"),
    (a_benchmark_is_asked_for, starts_are_only_promised, "LOST", "had no effect"),
    (a_benchmark_is_asked_for, requests_are_forgotten, "LOST", "never answered"),
    (the_retry_button_is_pressed, requests_are_forgotten, "LOST", "nothing ran again"),
    (a_job_is_flaky, no_automatic_retries, "LOST", "was not retried"),
    (a_check_is_created_unawares, doubtful_checks_are_not_looked_up, "STUCK", "still in_progress"),
    (a_long_run_is_closed, no_cancelling, "LEFT_OVER", "ran on for hours"),
    (a_long_run_is_closed, branches_stay, "LEFT_OVER", "outlives"),
]


async def findings_after(rig, events):
    play = Play(rig)
    await events(play)
    await rig.advance(4 * HOUR)
    return judge(play.record)


@pytest.mark.parametrize(("events", "sabotage", "kind", "words"), CASES)
async def test_a_sabotage_is_caught(shunter_rig, monkeypatch, events, sabotage, kind, words):
    sabotage(monkeypatch.setattr)
    findings = await findings_after(shunter_rig, events)
    assert [each for each in findings if each.kind.name == kind and words in each.text], findings


@pytest.mark.parametrize("events", dict.fromkeys(case[0] for case in CASES))
async def test_the_same_events_pass_without_the_sabotage(shunter_rig, events):
    assert await findings_after(shunter_rig, events) == []


def test_every_kind_of_finding_has_a_sabotage():
    assert {case[2] for case in CASES} == {kind.name for kind in judge_package.Kind}


def test_the_judge_uses_nothing_of_the_bot():
    folder = Path(judge_package.__file__).parent
    files = [*folder.glob("*.py"), folder.parent / "project.py", folder.parent / "record.py"]
    imports = {
        node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    assert {name for name in imports if name.startswith("shunter")} == {"shunter.simulator"}


async def test_a_retry_may_only_lift_the_cancel_of_a_run_that_passed_all_the_same(shunter_rig):
    play = Play(shunter_rig)
    author = await play.open(area="docs", wait=65)
    play.faults.fail("POST */cancel", 502, times=None)
    author.say("cancel")
    await play.wait(HOUR)
    assert [run.conclusion for run in author.pull.runs] == ["success"]
    assert author.pull.verdicts["CI"] == "cancelled"
    author.say("retry")
    await play.wait(HOUR)
    assert (author.pull.verdicts["CI"], author.pull.runs[0].attempt) == ("success", 1)
    assert not judge(play.record)


async def test_an_approval_of_a_closed_pull_request_need_not_last(shunter_rig):
    play = Play(shunter_rig)
    author = await play.open(origin="stranger")
    play.faults.delay_webhooks("pull_request.closed", 9, times=1)
    author.close()
    await play.wait(5)
    author.press("approve")
    await play.wait(MINUTE)
    author.reopen()
    await play.wait(HOUR)
    assert author.pull.verdicts["CI"] == "action_required"
    assert not judge(play.record)


async def test_a_retry_may_be_refused_while_a_new_run_is_on_its_way(shunter_rig):
    play = Play(shunter_rig)
    author = await play.open(Fate.BROKEN, wait=2 * HOUR)
    play.faults.fail("POST */dispatches", 502)
    author.say("run", "pull.yml")
    await play.wait(1)
    author.say("retry")
    await play.wait(4 * HOUR)
    assert [each.comment.reacted[-1] for each in author.story.commands] == ["rocket", "confused"]
    assert not judge(play.record)
