"""Commands that name platforms, jobs or `all`."""

import pytest

from tests.scenarios.project import (
    LINT,
    MINUTE,
    create,
    finished,
    job,
    native,
    say,
    sent,
    started,
    states,
    was_ever_green,
    watch,
)

ONE_JOB = "POST */actions/jobs/*/rerun"


async def failing(rig, *jobs, **options):
    repo = await create(rig, **options)
    for name in jobs:
        repo.flaky_jobs(name)
    return repo, await finished(rig, repo)


def reruns(repo):
    return [each.job.name if each.job else each.failed_only for each in repo.reruns]


@pytest.mark.parametrize(
    "ask",
    [
        lambda pull: pull.comment("/ci retry Windows"),
        lambda pull: pull.comment("/ci retry CI / windows"),
        lambda pull: pull.comment("/ci retry win-b*", by="author"),
        lambda pull: pull.press("Retry", "CI / windows"),
    ],
    ids=["platform", "check", "job", "button"],
)
async def test_a_platform_is_retried_alone(rig, ask):
    repo, pull = await failing(rig, "win-build", "linux-test (1)")
    ask(pull)
    await rig.finish()
    assert (reruns(repo), pull.replies) == (["win-build"], [])
    assert pull.verdicts == {"CI": "failure", "CI / linux": "failure", "CI / windows": "success"}


@pytest.mark.parametrize("lists_all", [True, False])
async def test_the_failure_that_was_left_blocks_until_it_is_retried(rig, github, lists_all):
    github.faults.partial_rerun_lists_all_jobs = lists_all
    repo, pull = await failing(rig, "win-build", "linux-test (1)")
    await say(rig, pull, "/ci retry windows")
    await rig.finish()
    assert not was_ever_green(pull)
    await say(rig, pull, "/ci retry linux-test (1)")
    await rig.finish()
    assert (len(repo.reruns), pull.check().conclusion) == (2, "success")


async def test_the_reply_says_what_else_runs_again(rig):
    repo, pull = await failing(rig, "win-build", "linux-test*")
    await say(rig, pull, "/ci retry linux")
    assert reruns(repo) == [True]
    (reply,) = pull.replies
    assert "the other failures of `pull.yml` run again too: `win-build`." in reply


async def test_two_commands_for_one_run_lose_neither_platform(rig):
    _, pull = await failing(rig, "win-build", "linux-test (1)")
    await say(rig, pull, "/ci retry windows\n/ci retry linux")
    await rig.finish()
    assert pull.check().conclusion == "success"


@pytest.mark.parametrize("acted", [True, False])
async def test_one_job_is_rerun_once_after_an_unclear_answer(rig, github, acted):
    repo, pull = await failing(rig, "win-build", "linux-test (1)")
    github.faults.fail(ONE_JOB, 502, after=acted)
    await say(rig, pull, "/ci retry windows")
    await rig.restart()
    await rig.finish()
    assert reruns(repo) == ["win-build"]


async def test_if_github_refuses_one_job_all_failures_run(rig, github):
    repo, pull = await failing(rig, "win-build", "linux-test (1)")
    github.faults.fail(ONE_JOB, 403, message="This job cannot be re-run")
    await say(rig, pull, "/ci retry windows")
    assert reruns(repo) == [True]
    assert "so all failed jobs of `pull.yml` run again" in pull.replies[0]


async def test_a_platform_with_a_failure_outranks_a_workflow_without(rig):
    workflows = {"windows.yml": native("Installer", job("pack", "windows-2022"))}
    repo, pull = await failing(rig, "win-build", workflows=workflows)
    await say(rig, pull, "/ci retry windows")
    assert [each.workflow for each in repo.reruns] == ["pull.yml"]


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ("/ci retry linux", "Nothing has failed in `linux`"),
        ("/ci retry windoze", "Did you mean `/ci retry windows`?"),
        ("/ci cancel zzz", "Choose from `pull.yml`, `linux`, `windows`, `all`."),
    ],
)
async def test_a_name_that_starts_nothing_gets_a_reason(rig, body, reply):
    repo, pull = await failing(rig, "win-build")
    await say(rig, pull, body)
    assert (reruns(repo), reply in pull.replies[0]) == ([], True)


async def test_run_repeats_one_job_that_passed(rig):
    repo, pull = await failing(rig)
    await say(rig, pull, "/ci run win-build")
    assert (reruns(repo), pull.check().conclusion) == (["win-build"], None)
    await rig.finish()
    await say(rig, pull, "/ci run linux")
    assert reruns(repo) == ["win-build", False]
    assert "all of `pull.yml` runs again" in pull.replies[0]


async def test_prow_habits_repeat_what_failed_and_then_everything(rig):
    repo, pull = await failing(
        rig, "win-build", extra="commands: {aliases: {/test: run}}", workflows=LINT
    )
    await say(rig, pull, "/test")
    await rig.finish()
    assert (sent(pull), reruns(repo)) == (["pull.yml"] * 2, [])
    await say(rig, pull, "/test all")
    assert (sent(pull), [each.workflow for each in repo.reruns]) == (["pull.yml"] * 3, ["lint.yml"])


async def test_cancelling_a_platform_stops_the_runs_that_hold_it(rig):
    repo = await create(rig)
    pull = await started(rig, repo, labels=["ciflow/trunk"])
    await say(rig, pull, "/ci cancel windows")
    await rig.finish()
    assert states(pull) == ["cancelled", "success"]
    assert "every job of `pull.yml` stops" in pull.replies[0]


async def test_a_retry_by_platform_waits_for_the_run_to_end(rig):
    jobs = job("a", "windows-2022") + job("b", "macos-14") + job("slow")
    repo = await watch(rig, {"tests.yml": native("Tests", jobs)})
    repo.flaky_jobs("[ab]")
    repo.set_duration("[ab]", MINUTE)
    pull = await started(rig, repo)
    await say(rig, pull, "/ci retry windows")
    assert reruns(repo) == []
    await rig.finish()
    assert reruns(repo) == ["a"]


async def test_a_job_that_passed_meanwhile_brings_no_other_retry(rig):
    jobs = job("build") + job("pack", needs="build", if_="always()") + job("docs")
    repo, pull = await failing(
        rig, "build", "pack", "docs", workflows={"tests.yml": native("Tests", jobs)}, plan=""
    )
    await say(rig, pull, "/ci retry build")
    await say(rig, pull, "/ci retry pack")
    await rig.finish()
    assert (reruns(repo), pull.check().conclusion) == (["build"], "failure")


async def test_a_retry_that_cannot_join_one_already_sent_says_so(rig, github):
    repo, pull = await failing(rig, "win-build", "linux-test (1)")
    github.faults.fail(ONE_JOB, times=1)
    await say(rig, pull, "/ci retry windows")
    assert (await say(rig, pull, "/ci retry linux")).reacted == ["eyes", "confused"]
    assert "Ask again once it has started" in pull.replies[-1]
    await rig.advance(30 * MINUTE)
    assert reruns(repo) == ["win-build"]
