"""`/ci cancel` and the retry that resumes, among pushes, new bases and other runs."""

import pytest

from tests.scenarios.project import (
    DONE,
    HOUR,
    MINUTE,
    ON_LABELS,
    REFUSED,
    create,
    finished,
    job,
    native,
    say,
    started,
    states,
    watch,
)

UNIT_THEN_SLOW = job("unit", if_="github.event.action != 'labeled'") + job(
    "slow", if_="github.event.action == 'labeled'"
)


async def watched(rig, jobs=None):
    repo = await watch(rig, {"ci.yml": native("ci", jobs or job("unit"), ON_LABELS)})
    repo.create_branch("release")
    return repo


async def second_run_cancelled(rig, repo):
    pull = await finished(rig, repo)
    pull.label("bug")
    await rig.advance(30)
    await say(rig, pull, "/ci cancel")
    await rig.finish()
    return pull


def attempts(pull):
    return [run.attempt for run in pull.runs]


# Which head a cancel is for


@pytest.mark.parametrize("new_base", [False, True])
async def test_a_cancel_does_not_carry_over_to_a_push_that_overtakes_it(rig, new_base):
    repo = await create(rig)
    repo.create_branch("release")
    pull = await started(rig, repo)
    rig.github.faults.delay_webhooks("issue_comment", MINUTE, times=1)
    comment = pull.comment("/ci cancel")
    await rig.advance(7)
    pull.push()
    await rig.advance(7)
    if new_base:
        pull.retarget("release")
    await rig.finish()
    assert (comment.reacted, pull.check().conclusion) == (REFUSED, "success")
    assert "Comment again if the cancel is meant for it" in pull.replies[0]


@pytest.mark.parametrize("pause", [0, 20])
async def test_a_cancel_after_a_push_counts_whatever_follows_it(rig, pause):
    pull = await started(rig, await create(rig))
    rig.github.faults.delay_webhooks("pull_request", MINUTE, times=1)
    rig.github.faults.delay_webhooks("issue_comment", 5, times=1)
    pull.push()
    await rig.advance(pause)
    comment = pull.comment("/ci cancel")
    await rig.advance(2)
    pull.comment("Wrong commit, sorry")
    await rig.finish()
    assert (comment.reacted, pull.check().conclusion) == (DONE, "cancelled")


async def test_a_cancel_after_a_push_outlasts_an_outage(rig):
    repo = await create(rig)
    repo.set_duration("*", HOUR)
    pull = await started(rig, repo)
    outage = rig.github.faults.fail("GET */pulls/*", 502, times=None)
    pull.push()
    await rig.advance(20)
    comment = pull.comment("/ci cancel")
    await rig.advance(6 * MINUTE)
    outage.remove()
    await rig.finish()
    assert (comment.reacted, pull.check().conclusion) == (DONE, "cancelled")


# A new base


async def test_a_new_base_starts_a_dispatched_workflow_that_a_person_had_cancelled(rig):
    repo = await create(rig)
    repo.create_branch("release")
    pull = repo.open_pull_request()
    await rig.advance(2 * MINUTE)
    await say(rig, pull, "/ci cancel")
    await rig.finish()
    pull.retarget("release")
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["cancelled", "success"], "success")


async def test_the_cancel_of_a_watched_run_that_is_not_listed_yet_outlasts_a_new_base(rig):
    repo = await watched(rig)
    rig.github.faults.run_list_lag = 50
    rig.github.faults.delay_webhooks("workflow_*", 50, times=4)
    pull = repo.open_pull_request()
    await rig.advance(5)
    comment = pull.comment("/ci cancel")
    await rig.advance(5)
    pull.retarget("release")
    await rig.finish()
    assert (comment.reacted, pull.check().conclusion) == (DONE, "cancelled")


async def test_the_retry_of_a_watched_run_outlasts_a_new_base(rig):
    pull = await second_run_cancelled(rig, await watched(rig))
    rig.github.faults.fail("POST */rerun*", 502)
    retry = pull.comment("/ci retry")
    await rig.advance(5)
    pull.retarget("release")
    await rig.finish()
    assert (retry.reacted, attempts(pull), pull.check().conclusion) == (DONE, [1, 2], "success")


# Other runs of the workflow


@pytest.mark.parametrize("new_base", [False, True])
async def test_an_earlier_pass_does_not_stand_in_for_a_persons_cancel(rig, new_base):
    pull = await second_run_cancelled(rig, await watched(rig))
    if new_base:
        pull.retarget("release")
        await rig.finish()
    assert pull.check().conclusion == "cancelled"
    retry = await say(rig, pull, "/ci retry")
    assert (retry.reacted, pull.check().conclusion) == (DONE, None)
    await rig.finish()
    assert (attempts(pull), pull.check().conclusion) == ([1, 2], "success")


@pytest.mark.parametrize("new_base", [False, True])
async def test_a_cancel_stands_until_github_takes_the_retry(rig, new_base):
    pull = await second_run_cancelled(rig, await watched(rig))
    rig.github.faults.fail("POST */rerun*", 403, message="This run cannot be retried")
    retry = await say(rig, pull, "/ci retry")
    if new_base:
        pull.retarget("release")
    await rig.finish()
    assert (retry.reacted, pull.check().conclusion) == (REFUSED, "cancelled")
    assert "GitHub refused to run `ci.yml` again" in pull.replies[-1]
    retry = await say(rig, pull, "/ci retry")
    await rig.finish()
    assert (retry.reacted, attempts(pull), pull.check().conclusion) == (DONE, [1, 2], "success")


async def test_a_job_that_failed_and_was_cancelled_in_the_next_run_is_retried_once(rig):
    repo = await watched(rig)
    repo.fail_jobs("unit", times=1)
    pull = await second_run_cancelled(rig, repo)
    retry = await say(rig, pull, "/ci retry")
    await rig.finish()
    assert (retry.reacted, attempts(pull), pull.check().conclusion) == (DONE, [1, 2], "success")


async def test_a_failure_that_the_cancelled_run_skips_is_retried_too(rig):
    repo = await watched(rig, UNIT_THEN_SLOW)
    repo.fail_jobs("unit", times=1)
    pull = await second_run_cancelled(rig, repo)
    retry = await say(rig, pull, "/ci retry")
    await rig.finish()
    assert (retry.reacted, attempts(pull), pull.check().conclusion) == (DONE, [2, 2], "success")


@pytest.mark.parametrize("errors", [False, True])
async def test_a_retry_starts_two_runs_that_failed_in_different_jobs(rig, errors):
    repo = await watched(rig, UNIT_THEN_SLOW)
    repo.fail_jobs("unit", times=1)
    repo.fail_jobs("slow", times=1)
    pull = await finished(rig, repo)
    pull.label("bug")
    await rig.finish()
    if errors:
        rig.github.faults.fail(f"POST */runs/{pull.runs[0].id}/rerun*", 502)
    retry = await say(rig, pull, "/ci retry")
    await rig.finish()
    assert (retry.reacted, attempts(pull), pull.check().conclusion) == (DONE, [2, 2], "success")


@pytest.mark.parametrize(
    ("cancels", "expected"), [(False, ([2, 1], "success")), (True, ([1, 1], "cancelled"))]
)
async def test_a_retry_waits_for_a_newer_run_that_skips_the_job(rig, cancels, expected):
    pull = await started(rig, await watched(rig, UNIT_THEN_SLOW))
    await say(rig, pull, "/ci cancel")
    await rig.finish()
    rig.github.faults.fail("POST */rerun*", 502)
    pull.comment("/ci retry")
    await rig.advance(5)
    pull.label("bug")
    await rig.advance(30)
    if cancels:
        pull.comment("/ci cancel")
    await rig.finish()
    assert (attempts(pull), pull.check().conclusion) == expected


async def test_the_refusal_to_rerun_one_run_says_nothing_of_the_next(rig):
    workflow = native("ci", job("unit"), ON_LABELS)
    repo = await watch(rig, {"ci.yml": workflow}, "retry: {rules: [{job: '*'}]}")
    repo.fail_jobs("unit", times=2)
    rig.github.faults.fail("POST */rerun*", 403, message="This run cannot be retried")
    pull = await finished(rig, repo)
    pull.label("bug")
    await rig.finish()
    assert (attempts(pull), pull.check().conclusion) == ([1, 2], "success")


async def test_a_newer_run_takes_over_from_the_retry_of_a_cancelled_one(rig):
    pull = await started(rig, await watched(rig))
    await say(rig, pull, "/ci cancel")
    await rig.finish()
    rig.github.faults.fail("POST */rerun*", 502, times=None)
    await say(rig, pull, "/ci retry")
    pull.label("bug")
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["cancelled", "success"], "success")
