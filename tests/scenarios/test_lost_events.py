import random

import pytest

from tests.scenarios.project import (
    CONFIG,
    HOUR,
    MINUTE,
    WORKFLOWS,
    config,
    create,
    dispatchable,
    finished,
    job,
    path,
    say,
    sent,
    started,
    states,
    was_ever_green,
)

RUNNERS = ("linux", "linux.nvidia.gpu", "windows", "macos", "linux.rocm.gpu", "android", "ios")
WIDE = {"pull.yml": dispatchable("pull", "".join(job(f"j{n}", r) for n, r in enumerate(RUNNERS)))}


@pytest.mark.parametrize("lost", ["pull_request.opened", "workflow_run.completed", "*"])
async def test_the_sweep_finds_what_lost_webhooks_should_have_told(rig, lost):
    repo = await create(rig)
    rig.github.faults.drop_webhooks(lost)
    pull = repo.open_pull_request()
    await rig.run_until(lambda: pull.verdicts.get("CI") == "success", within=6 * HOUR)
    assert states(pull) == ["success"]


async def test_the_sweep_finds_a_lost_push_label_close_and_merge_group(rig):
    repo = await create(rig)
    pushed, labelled, closed, queued = (repo.open_pull_request() for _ in range(4))
    await rig.finish()
    rig.github.faults.drop_webhooks(lambda hook: not hook.event.startswith("workflow_"))
    pushed.push()
    labelled.label("ciflow/trunk")
    closed.close()
    group = queued.enqueue()
    await rig.advance(31 * MINUTE)
    assert (sent(pushed), sent(labelled)) == (["pull.yml"] * 2, ["pull.yml", "trunk.yml"])
    assert "shunter/pr-3" not in repo.branches
    assert len(group.runs) == 1


async def test_a_label_whose_webhook_was_lost_is_found_before_ci_passes(rig):
    repo = await create(rig)
    repo.set_duration("*", 2 * MINUTE)
    repo.fail_jobs("macos-*")
    pull = await started(rig, repo)
    rig.github.faults.drop_webhooks("pull_request.labeled")
    pull.label("ciflow/trunk")
    await rig.finish()
    assert (pull.check().conclusion, was_ever_green(pull)) == ("failure", False)


@pytest.mark.parametrize("returns_run", [True, False])
async def test_a_startup_failure_with_no_webhook_is_found_and_linked(rig, returns_run):
    repo = await create(rig)
    rig.github.faults.dispatch_returns_run = returns_run
    repo.fail_startup()
    pull = await finished(rig, repo)
    assert (states(pull), pull.check().conclusion) == (["startup_failure"], "failure")
    assert f"/actions/runs/{pull.runs[0].id})" in pull.check().summary
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert pull.check().conclusion == "success"


@pytest.mark.parametrize("seed", range(6))
async def test_state_only_moves_forward_in_any_order_of_run_events(rig, seed):
    repo = await create(rig)
    repo.set_duration("*", MINUTE)
    repo.fail_jobs("win-*", attempt=random.Random(seed).choice([1, 2]))
    rig.github.faults.hold_webhooks("workflow_*")
    pull = await started(rig, repo)
    await rig.run_until(lambda: pull.runs[0].conclusion)
    repo.rerun(pull.runs[0])
    await rig.run_until(lambda: pull.runs[0].conclusion)
    rig.github.webhooks.release(seed=seed)
    await rig.finish()
    assert pull.check().conclusion == pull.verdicts["CI / windows"] == pull.runs[0].conclusion


async def test_one_delivery_that_arrives_twice_across_a_restart_is_acted_on_once(rig):
    repo = await create(rig)
    repo.set_duration("*", MINUTE)
    pull = await finished(rig, repo)
    rig.github.faults.repeat_webhooks("issue_comment", seconds=HOUR)
    await say(rig, pull, "/ci run bench")
    await rig.restart()
    await rig.advance(2 * HOUR)
    assert sent(pull) == ["pull.yml", "bench.yml"]


async def test_what_happened_while_the_server_was_down_is_caught_up_on(rig):
    repo = await create(rig)
    old = await started(rig, repo)
    await rig.stop_server()
    new = repo.open_pull_request()
    old.comment("/ci run bench")
    await rig.advance(10 * MINUTE)
    await rig.start_server()
    await rig.advance(5 * MINUTE)
    assert (sent(old), sent(new)) == (["pull.yml", "bench.yml"], ["pull.yml"])


async def test_a_first_installation_leaves_open_pull_requests_alone_until_they_change(rig):
    files = {CONFIG: config(), **{path(name): text for name, text in WORKFLOWS.items()}}
    repo = rig.github.create_repository(files=files, installed=False)
    pulls = [repo.open_pull_request() for _ in range(1000)]
    repo.install()
    await rig.advance(MINUTE)
    pulls[0].label("stale")
    await rig.advance(HOUR)
    assert (repo.dispatches, repo.check_writes) == ([], [])

    pulls[1].label("ciflow/trunk")
    pulls[2].comment("/ci run")
    await rig.advance(MINUTE)
    rig.github.faults.drop_webhooks("pull_request")
    pulls[3].push()
    await rig.advance(31 * MINUTE)
    assert {each.ref for each in repo.dispatches} == {f"shunter/pr-{n}" for n in (2, 3, 4)}
    assert pulls[2].replies == []


@pytest.mark.parametrize("acted", [True, False])
@pytest.mark.parametrize("call", ["POST */check-runs", "PATCH */check-runs/*", "POST */git/*"])
async def test_an_unclear_answer_to_a_write_leaves_nothing_stuck_or_doubled(rig, call, acted):
    repo = await create(rig)
    rig.github.faults.fail(call, after=acted, times=3)
    pull = await finished(rig, repo)
    assert set(pull.verdicts.values()) == {"success"}
    assert len({write.id for write in pull.check_writes}) == 3
    assert states(pull) == ["success"]


async def test_a_pass_that_github_stored_without_saying_so_is_still_taken_back(rig):
    repo = await create(rig)
    pull = await started(rig, repo)
    passing = lambda call: (call.body or {}).get("conclusion") == "success"  # noqa: E731
    rig.github.faults.fail(passing, after=True, times=None)
    await rig.run_until(lambda: pull.check().conclusion == "success")
    pull.label("ciflow/trunk")
    await rig.advance(10)
    assert pull.check().status == "in_progress"


async def test_a_pass_is_taken_back_even_while_the_new_plan_cannot_be_read(rig):
    repo = await create(rig)
    repo.create_branch("release/1")
    pull = await finished(rig, repo)
    rig.github.faults.fail("GET */contents/*", times=None)
    pull.retarget("release/1")
    await rig.advance(MINUTE)
    assert pull.check().status == "in_progress"


async def test_a_stack_of_ten_gets_its_dispatches_and_verdicts_under_the_content_limit(rig):
    limits = rig.github.limits
    limits.checks_are_content = limits.dispatches_are_content = True
    repo = await create(rig, workflows=WIDE)
    repo.set_duration("*", 20 * MINUTE)
    pulls = [repo.open_pull_request() for _ in range(10)]
    await rig.advance(30)
    assert [sent(pull) for pull in pulls] == [["pull.yml"]] * 10
    await rig.run_until(lambda: all(run.conclusion for run in repo.runs))
    await rig.advance(2 * MINUTE)
    assert {pull.check().conclusion for pull in pulls} == {"success"}
    await rig.finish()
    assert {state for pull in pulls for state in pull.verdicts.values()} == {"success"}


async def test_checks_that_github_refuses_for_a_day_are_given_up_until_the_next_event(rig):
    repo = await create(rig)
    refusal = rig.github.faults.fail("POST */check-runs", 403, times=None, message="Archived")
    pull = await started(rig, repo, changed=["docs/a.md"])
    await rig.advance(25 * HOUR)
    tries = refusal.hits
    await rig.advance(3 * HOUR)
    assert refusal.hits == tries > 1
    refusal.remove()
    await say(rig, pull, "/ci status")
    assert pull.check().conclusion == "success"


@pytest.mark.parametrize("what", ["shunter.yml", "workflows*"])
async def test_one_stray_404_does_not_pass_an_untested_commit(rig, what):
    repo = await create(rig)
    await finished(rig, repo)
    rule = rig.github.faults.fail(f"GET */contents/.github/{what}", 404)
    pull = await finished(rig, repo)
    await say(rig, pull, "/ci status")
    assert (rule.hits, sent(pull)) == (1, ["pull.yml"])


@pytest.mark.parametrize("change", ["label", "retarget"])
async def test_a_pass_is_taken_back_while_the_pull_request_cannot_be_read(rig, change):
    repo = await create(rig)
    repo.create_branch("release")
    pull = await finished(rig, repo)
    rig.github.faults.fail("GET */pulls/1", 502, times=None)
    if change == "label":
        pull.label("ciflow/trunk")
    else:
        pull.retarget("release")
    await rig.advance(HOUR)
    assert pull.check().conclusion != "success"


async def test_a_pass_is_taken_back_when_planning_raises(rig, monkeypatch, shunter_errors):
    repo = await create(rig)
    repo.create_branch("release")
    pull = await finished(rig, repo)
    monkeypatch.setattr("shunter_handlers.plan.match_workflows", lambda *_: 1 / 0)
    pull.retarget("release")
    await rig.advance(HOUR)
    assert pull.check().conclusion != "success"
    assert {type(error) for error in shunter_errors} == {ZeroDivisionError}
    shunter_errors.clear()


async def test_a_pass_is_taken_back_while_a_requested_run_waits_for_a_poll(rig):
    repo = await create(rig)
    pull = await finished(rig, repo)
    rig.github.faults.fail("GET */actions/runs", 502, times=None)
    pull.comment("/ci run trunk")
    await rig.advance(HOUR)
    assert pull.check().conclusion != "success"


async def test_override_is_answered_when_planning_keeps_failing(rig):
    repo = await create(rig)
    rig.github.faults.fail("GET */files", 502, times=None)
    pull = await started(rig, repo)
    comment = await say(rig, pull, "/ci override huge vendored diff", by="admin")
    await rig.advance(3 * HOUR)
    assert (comment.reacted, pull.check().conclusion) == (["eyes", "rocket"], "success")


async def test_cancel_gets_no_rocket_before_github_has_accepted_it(rig):
    faults = rig.github.faults
    repo = await create(rig)
    faults.fail("POST */dispatches", 500, after=True)
    faults.drop_webhooks("workflow_*")
    faults.run_list_lag = 200
    pull = repo.open_pull_request()
    await rig.advance(20)
    comment = await say(rig, pull, "/ci cancel")
    assert pull.runs
    assert comment.reacted == ["eyes"]
    await rig.advance(5 * MINUTE)
    assert (comment.reacted, states(pull)) == (["eyes", "rocket"], ["cancelled"])


async def test_a_second_pull_request_does_not_pass_one_from_before_the_app(rig):
    files = {path(name): text for name, text in WORKFLOWS.items()} | {CONFIG: config()}
    repo = rig.github.create_repository("example/project", files, installed=False)
    repo.create_branch("nightly")
    old = repo.open_pull_request(fork=True)
    await rig.advance(HOUR)
    repo.install()
    await rig.advance(MINUTE)
    repo.open_pull_request(fork=True, head=old.head, base="nightly")
    await rig.advance(3 * HOUR)
    assert old.verdicts.get("CI") != "success"


async def test_override_is_answered_while_runs_cannot_be_listed(rig):
    repo = await create(rig)
    pull = await started(rig, repo)
    rig.github.faults.fail("GET */actions/runs*", 502, times=None)
    await say(rig, pull, "/ci cancel")
    override = await say(rig, pull, "/ci override Actions is down", by="admin")
    await rig.advance(HOUR)
    assert (override.reacted, pull.check().conclusion) == (["eyes", "rocket"], "success")


async def test_a_diff_that_github_cannot_list_runs_everything(rig):
    repo = await create(rig)
    rig.github.faults.fail("GET */files", 422, times=None, message="The diff is taking too long")
    assert sent(await started(rig, repo)) == ["pull.yml", "cuda.yml"]


async def test_a_command_that_an_outage_holds_up_gets_one_reply_and_is_kept(rig):
    repo = await create(rig)
    outage = rig.github.faults.fail("GET */files", 502, times=None)
    pull = await started(rig, repo)
    comment = pull.comment("/ci run trunk")
    await rig.advance(HOUR)
    assert "The plan cannot be read yet: `502" in pull.check().summary
    assert ["will retry this command" in reply for reply in pull.replies] == [True]
    outage.remove()
    await rig.advance(6 * MINUTE)
    assert (sent(pull), comment.reacted) == (["pull.yml", "trunk.yml"], ["eyes", "rocket"])
