"""`after`: a workflow that waits for others."""

import pytest

from tests.scenarios.project import (
    FLEET,
    HOUR,
    MINUTE,
    create,
    dispatchable,
    finished,
    fleets,
    job,
    native,
    say,
    sent,
    started,
    was_ever_green,
)

RUFF = job("ruff", "ubuntu-latest")
WATCHED = native("Lint", RUFF, on="[pull_request, merge_group]")
PULL = "  pull.yml: {on: [pull_request, merge_group], after: lint.yml}\n"
LISTED = "  lint.yml: {on: [pull_request, merge_group]}\n"


async def staged(rig, extra="", *, lint=WATCHED, more="", **options):
    plan = "workflows:\n" + PULL + more
    repo = await create(rig, extra, workflows={"lint.yml": lint}, plan=plan, **options)
    repo.set_duration("ruff", 5 * MINUTE)
    return repo


@pytest.fixture(params=["watched", "dispatched"])
async def repo(request, rig):
    if request.param == "watched":
        return await staged(rig)
    return await staged(rig, lint=dispatchable("Lint", RUFF), more=LISTED)


def pulls(page):
    return [each for each in page.dispatches if each.workflow == "pull.yml"]


async def test_it_waits_says_so_and_starts_once(rig, repo):
    pull = await started(rig, repo)
    assert pulls(pull) == []
    assert pull.check().title.endswith("; pull.yml waits for lint.yml")
    assert "⏸️ `pull.yml`: waits for `lint.yml` to pass" in pull.check().summary
    await rig.restart()
    await rig.advance(4 * MINUTE)
    assert (len(pulls(pull)), was_ever_green(pull)) == (1, False)
    assert "waits" not in pull.check().title
    await rig.finish()
    assert (len(pulls(pull)), pull.check().conclusion) == (1, "success")


async def test_after_a_failure_only_a_passing_retry_starts_it(rig, repo):
    repo.fail_jobs("ruff", times=2)
    pull = await finished(rig, repo)
    assert pull.check().title == "Failed: lint; pull.yml did not run"
    await say(rig, pull, "/ci retry pull")
    assert "`pull.yml` did not run, because `lint.yml` did not pass" in pull.replies[0]
    await rig.advance(30 * HOUR)
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert (pulls(pull), pull.check().conclusion) == ([], "failure")
    await rig.advance(30 * HOUR)
    repo.rerun(pull.runs[0])
    await rig.finish()
    assert (len(pulls(pull)), pull.check().conclusion) == (1, "success")
    assert "timed_out" not in [each.conclusion for each in pull.check_writes]


async def test_a_merge_group_keeps_the_order(rig, repo):
    pull = await finished(rig, repo)
    group = pull.enqueue()
    await rig.advance(3 * MINUTE)
    assert len(pulls(repo)) == 1
    await rig.finish()
    assert (len(pulls(repo)), group.check().conclusion) == (2, "success")


@pytest.mark.parametrize(
    ("lint", "more", "extra"),
    [
        (native("Lint", RUFF, on="{pull_request: {paths: ['*.py']}}"), "", ""),
        (dispatchable("Lint", RUFF), "  lint.yml: {on: {label: lint}}\n", ""),
        (native("Lint", job("ruff", if_="github.event.pull_request.draft")), "", ""),
        (WATCHED, "", "watch: {ignore: lint.yml}"),
    ],
    ids=["path filter", "no label", "skips itself", "ignored"],
)
async def test_one_that_does_not_apply_is_not_waited_for(rig, lint, more, extra):
    pull = await started(rig, await staged(rig, extra, lint=lint, more=more))
    assert sent(pull) == ["pull.yml"]


async def test_a_run_for_the_push_is_waited_for_though_its_webhooks_are_lost(rig, github):
    repo = await staged(rig, lint=native("Lint", RUFF, on="push"))
    github.faults.drop_webhooks("workflow_*", times=None)
    pull = await started(rig, repo)
    assert sent(pull) == []
    await rig.advance(HOUR)
    assert sent(pull) == ["pull.yml"]


async def test_a_required_workflow_is_waited_for(rig):
    lint = native("Lint", RUFF, on="pull_request_target")
    pull = await started(rig, await staged(rig, "require: lint.yml", lint=lint))
    assert sent(pull) == []
    await rig.finish()
    assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "success")


@pytest.mark.parametrize(
    "extra",
    ["retry: {rules: [{job: ruff}]}", "failures: {optional: ruff}"],
    ids=["retry", "excuse"],
)
async def test_a_failure_that_the_config_covers_does_not_stop_it(rig, extra):
    repo = await staged(rig, extra, lint=native("Lint", RUFF + job("mypy")))
    repo.flaky_jobs("ruff")
    pull = await finished(rig, repo)
    assert sent(pull) == ["pull.yml"]
    assert {each.conclusion for each in pull.check_writes if each.name == "CI"} == {None, "success"}


async def test_a_failure_shows_on_every_stage_behind_it(rig):
    repo = await staged(rig, more="  trunk.yml: {on: {label: trunk}, after: pull.yml}\n")
    repo.flaky_jobs("ruff")
    pull = await finished(rig, repo)
    pull.label("trunk")
    await rig.finish()
    assert pull.check().title == "Failed: lint; pull.yml, trunk.yml did not run"
    await say(rig, pull, "/ci retry")
    await rig.advance(HOUR)
    assert sent(pull) == ["pull.yml"]
    await rig.finish()
    assert (sent(pull), pull.check().conclusion) == (["pull.yml", "trunk.yml"], "success")


async def test_only_naming_it_starts_it_early(rig):
    repo = await staged(rig)
    pull = await started(rig, repo)
    for body in ("/ci run", "/ci run all"):
        assert (await say(rig, pull, body)).reacted == ["eyes", "confused"]
        assert "`/ci run pull.yml` starts it now" in pull.replies[-1]
    assert sent(pull) == []
    assert (await say(rig, pull, "/ci run pull")).reacted == ["eyes", "rocket"]
    await rig.finish()
    assert sent(pull) == ["pull.yml"]
    pull.push()
    await rig.advance(2 * MINUTE)
    assert sent(pull) == ["pull.yml"]


async def test_once_started_it_is_not_held_again(rig):
    repo = await staged(rig)
    pull = await started(rig, repo)
    await rig.advance(10 * MINUTE)
    repo.fail_jobs("ruff")
    repo.rerun(pull.runs[0])
    await rig.advance(10 * MINUTE)
    pull.label("runner/lf")
    await rig.finish()
    assert (fleets(pull), pull.runs[-1].state) == (["", "lf."], "success")
    assert pull.check().title == "Failed: lint"


async def test_a_stranger_needs_approval_too_even_to_start_early(rig):
    repo = await staged(rig)
    repo.flaky_jobs("ruff")
    pull = await finished(rig, repo, author="stranger", fork=True)
    await say(rig, pull, "/ci run pull")
    assert (sent(pull), pull.check().conclusion) == ([], "action_required")
    await say(rig, pull, f"/ci approve {pull.head}")
    assert sent(pull) == ["pull.yml"]


async def test_an_override_passes_ci_and_starts_nothing(rig):
    repo = await staged(rig)
    repo.fail_jobs("ruff")
    pull = await finished(rig, repo)
    await say(rig, pull, "/ci override urgent")
    assert (sent(pull), pull.check().conclusion) == ([], "success")
    assert pull.check().title == "Overridden by maintainer; pull.yml did not run"


async def test_a_cancel_while_it_waits_holds_until_a_retry(rig):
    pull = await started(rig, await staged(rig))
    await say(rig, pull, "/ci cancel pull")
    await rig.finish()
    assert (sent(pull), pull.check().conclusion) == ([], "cancelled")
    await say(rig, pull, "/ci retry")
    assert sent(pull) == ["pull.yml"]


async def test_a_first_dispatch_after_a_long_wait_tests_todays_base(rig):
    repo = await staged(rig)
    repo.flaky_jobs("ruff")
    pull = await finished(rig, repo)
    repo.commit({"NEWS": "later"})
    await rig.advance(13 * HOUR)  # GitHub keeps a test merge for twelve
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert repo.at(pull.runs[-1].head_sha).read("NEWS") == "later"


async def test_it_avoids_a_fleet_that_starved_while_it_waited(rig, github):
    runners = "runners: {experiments: {lf: {rollout_perc: 100}}, failover: {queued_over: 10m}}\n"
    early = dispatchable("trunk", job("build", f"{FLEET}linux.large"))
    plan = "workflows:\n" + PULL + "  trunk.yml: {on: pull_request}\n"
    workflows = {"lint.yml": WATCHED, "trunk.yml": early}
    repo = await create(rig, workflows=workflows, plan=plan, runners=runners)
    repo.set_duration("ruff", 30 * MINUTE)
    github.runners.starve("lf.*")
    pull = await finished(rig, repo)
    assert [each.inputs.get("label-type", "") for each in pulls(pull)] == [""]
