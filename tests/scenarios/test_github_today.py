"""Stacks, rulesets, broken files, stale lists and checks, and a pass that outlives its facts."""

import pytest

import shunter
from shunter.simulator import Rig
from tests.scenarios.project import (
    CONFIG,
    HOUR,
    LINT,
    MINUTE,
    create,
    dispatchable,
    finished,
    job,
    native,
    path,
    say,
    sent,
    was_ever_green,
    watch,
)

ON_MAIN = "{pull_request: {branches: [main]}}"
DISPATCHED = {"ci.yml": dispatchable("ci", job("test"))}


async def stack(rig, repo):
    lower = await finished(rig, repo)
    upper = repo.open_pull_request(base=lower.branch)
    await rig.advance(3)
    repo.stack(lower, upper)
    return upper


async def test_an_upper_layer_is_dispatched_on_its_chained_test_merge(rig):
    repo = await watch(rig, DISPATCHED, f"workflows: {{ci.yml: {{on: {ON_MAIN}}}}}")
    upper = await stack(rig, repo)
    repo.fail_jobs("test")
    await rig.finish()
    assert (sent(upper), upper.check().conclusion) == (["ci.yml"], "failure")
    assert not was_ever_green(upper)


async def test_a_watched_upper_layer_does_not_pass_before_its_run(rig):
    upper = await stack(rig, await watch(rig, {"ci.yml": native("ci", job("test"), ON_MAIN)}))
    await rig.advance(15 * MINUTE)
    assert (was_ever_green(upper), upper.check().conclusion) == (False, "failure")
    upper.push()
    await rig.finish()
    assert upper.check().conclusion == "success"


@pytest.mark.parametrize("failing", ["ruff", "policy"])
async def test_a_rulesets_workflow_does_not_stand_in_for_a_local_namesake(rig, failing):
    repo = await watch(rig, LINT)
    repo.require_workflow("lint.yml", native("Policy", job("policy")))
    repo.fail_jobs(failing)
    pull = await finished(rig, repo)
    assert (len(pull.runs), was_ever_green(pull)) == (2, False)


async def test_a_file_with_no_trigger_is_a_warning_unless_the_change_edits_it(rig):
    rig.github.faults.broken_file_conclusion = "failure"
    repo = await watch(rig, LINT | {"notes.yml": "name: Notes\n"})
    pull = await finished(rig, repo)
    assert pull.check().conclusion == "success"
    assert "notes.yml" in pull.check().summary
    edited = await finished(rig, repo, files={path("notes.yml"): "name: More notes\n"})
    assert edited.check().conclusion == "failure"


@pytest.mark.parametrize("fork", [False, True])
async def test_a_broken_file_that_names_pull_request_blocks_until_it_is_mended(rig, fork):
    repo = await watch(rig, LINT | {"tests.yml": "on: pull_request\njobs: [oops\n"})
    assert not was_ever_green(await finished(rig, repo, fork=fork))
    mended = {path("tests.yml"): native("Tests", job("test"))}
    assert (await finished(rig, repo, files=mended, fork=fork)).check().conclusion == "success"


async def test_a_stale_list_of_runs_does_not_double_an_unanswered_dispatch(rig):
    repo = await create(rig)
    rig.github.faults.filtered_run_list_lag = 48 * HOUR
    rig.github.faults.drop_webhooks("workflow_*")
    rig.github.faults.fail("POST */dispatches", 502, after=True)
    pull = repo.open_pull_request()
    await rig.advance(3 * HOUR)
    assert (len(pull.runs), pull.check().conclusion) == (1, "success")


@pytest.mark.parametrize("update", ["refused", "ignored"])
async def test_a_check_that_is_stale_or_completed_is_replaced(rig, update):
    rig.github.faults.stale_check_update = rig.github.faults.completed_check_update = update
    repo = await watch(rig, DISPATCHED, "drafts: false\nworkflows: {ci.yml: {on: pull_request}}")
    repo.fail_jobs("test")
    pull = repo.open_pull_request(draft=True)
    await rig.advance(15 * 24 * HOUR)
    pull.mark_ready()
    await rig.finish()
    assert pull.check().conclusion == "failure"
    await say(rig, pull, "/ci override known to be flaky")
    assert pull.check().conclusion == "success"


async def test_a_branch_called_shunter_is_named_as_the_cause(rig):
    repo = await create(rig)
    repo.create_branch("shunter")
    pull = await finished(rig, repo)
    assert "The branch shunter exists" in pull.check().summary


async def test_the_files_of_another_push_are_not_taken_for_this_heads(rig):
    config = "workflows: {ci.yml: {on: {pull_request: {paths: ['src/**']}}}}"
    repo = await watch(rig, DISPATCHED, config)
    docs = repo.commit(changed=["docs/a.md"], branch="other")
    pull = repo.open_pull_request(changed=["src/a.py"])
    untested = repo.at(pull.head)
    rig.github.faults.on_request("GET */pulls/1/files", lambda call: pull.reset(docs))
    await rig.finish()
    assert (was_ever_green(untested), pull.check().conclusion) == (False, "success")


@pytest.mark.parametrize("dispatched", [False, True])
async def test_a_rerun_whose_webhooks_are_all_lost_ends_the_pass_in_half_an_hour(rig, dispatched):
    config = "workflows: {ci.yml: {on: pull_request}}"
    repo = await (watch(rig, DISPATCHED, config) if dispatched else watch(rig, LINT))
    pull = await finished(rig, repo)
    rig.github.faults.drop_webhooks("workflow_*")
    repo.fail_jobs("*")
    repo.rerun(pull.runs[0])
    await rig.advance(30 * MINUTE)
    assert pull.check().conclusion != "success"


async def test_a_repository_first_seen_by_a_clock_that_was_ahead_is_swept_all_the_same(rig):
    repo = await create(rig)
    store, key = rig.server.store, f"repository/{repo.id}"
    record = await store.get(key, dict)
    await store.put(key, record | {"since": record["since"] + 8 * HOUR})
    await store.delete(f"r/{repo.id}/census")
    rig.github.faults.drop_webhooks("pull_request.opened")
    pull = repo.open_pull_request()
    await rig.advance(31 * MINUTE)
    assert sent(pull) == ["pull.yml"]


async def test_low_quota_does_not_put_off_the_sweep(rig):
    repo = await create(rig)
    pull = await finished(rig, repo)
    rig.github.faults.drop_webhooks("pull_request.labeled")
    pull.label("ciflow/trunk")
    for _ in range(15):
        quota = rig.github.limits.quota(repo.installation.id, rig.clock.now())
        quota.used = max(quota.used, quota.limit - 300)
        repo.commit(changed=["docs/a.md"])
        await rig.advance(2 * MINUTE)
    assert "trunk.yml" in sent(pull)


@pytest.mark.parametrize("lost", [False, True])
async def test_an_agents_push_to_a_team_branch_waits_for_approval(rig, lost):
    repo = await create(rig, workflows=LINT)
    pull = await finished(rig, repo, author="maintainer")
    if lost:
        rig.github.faults.drop_webhooks("pull_request.synchronize")
    pull.push(by="copilot-swe-agent[bot]")
    await rig.advance(HOUR)
    assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "action_required")
    await say(rig, pull, f"/ci approve {pull.head}")
    await rig.finish()
    assert (len(sent(pull)), pull.check().conclusion) == (2, "success")


@pytest.mark.parametrize("start", ["label", "command", "rule"])
async def test_trust_is_judged_each_time_work_starts(rig, start):
    rules = "retry: {rules: [{job: '*'}]}\n" if start == "rule" else ""
    repo = await create(rig, rules + "trust: {users: [alice]}")
    repo.fail_jobs("win-build")
    pull = repo.open_pull_request(author="alice", fork=True)
    await rig.advance(MINUTE if start == "rule" else 3 * HOUR)
    repo.commit({CONFIG: repo.at("main").read(CONFIG).replace("[alice]", "[]")})
    await rig.advance(MINUTE)
    if start == "label":
        pull.label("ciflow/trunk")
    elif start == "command":
        pull.comment("/ci retry", by="alice")
    await rig.finish()
    assert (sent(pull), repo.reruns) == (["pull.yml"], [])
    assert pull.check().conclusion == "action_required"


@pytest.mark.parametrize("fork", [False, True])
async def test_a_handler_finds_the_pull_request_of_a_watched_run(fork):
    app, numbers = shunter.App.with_installed_handlers(), []

    @app.on(shunter.WorkflowRunEvent, "completed")
    async def note(event, ctx):
        numbers.append(ctx.ci.pull().number)

    async with Rig(app) as rig:
        pull = await finished(rig, await watch(rig, LINT), fork=fork)
        assert numbers == [pull.number]
