from tests.scenarios.project import (
    HOUR,
    JOBS,
    LINT,
    MINUTE,
    TESTS,
    create,
    finished,
    job,
    native,
    path,
    say,
    sent,
    started,
    states,
    was_ever_green,
    watch,
)


async def test_with_no_config_a_pull_request_gets_platform_checks_and_retries(rig):
    rig.github.faults.runs_list_pull_requests = False
    repo = await watch(rig, TESTS | LINT)
    repo.flaky_jobs("test-win")
    pull = await finished(rig, repo)
    assert pull.verdicts == {
        "CI": "failure",
        "CI / linux": "success",
        "CI / windows": "failure",
        "CI / lint": "success",
    }
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert set(pull.verdicts.values()) == {"success"}
    assert (repo.dispatches, repo.ref_writes, len(repo.reruns)) == ([], [], 1)


async def test_cancel_and_run_work_on_watched_runs(rig):
    repo = await watch(rig, TESTS)
    pull = await started(rig, repo, fork=True)
    await say(rig, pull, "/ci cancel", by="contributor")
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["cancelled"], "cancelled")
    await say(rig, pull, "/ci run Tests")
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["success"], "success")


async def test_watched_and_dispatched_workflows_mix_in_one_verdict(rig):
    repo = await create(rig, workflows=LINT)
    repo.fail_jobs("ruff")
    pull = await finished(rig, repo)
    assert sent(pull) == ["pull.yml"]
    assert (pull.verdicts["CI"], pull.verdicts["CI / linux"]) == ("failure", "success")


async def test_the_config_can_leave_a_workflow_out(rig):
    repo = await watch(rig, TESTS | LINT, "watch: {ignore: [lint.yml]}")
    repo.fail_jobs("ruff")
    pull = await finished(rig, repo)
    assert (pull.check().conclusion, "CI / lint" in pull.verdicts) == ("success", False)
    assert "`lint.yml`: `watch.ignore`" in pull.check().summary


async def test_a_pull_request_cannot_pass_by_deleting_a_trigger(rig):
    repo = await watch(rig, TESTS | LINT)
    pull = repo.open_pull_request({path("tests.yml"): native("Tests", JOBS, "workflow_call")})
    await rig.run_until(lambda: pull.checks and pull.check().conclusion)
    assert (pull.check().conclusion, was_ever_green(pull)) == ("failure", False)
    assert "GitHub started no run" in pull.check().summary


async def test_workflows_that_do_not_apply_or_are_disabled_are_not_awaited(rig):
    others = {
        "docs.yml": native("Docs", job("docs"), "{pull_request: {paths: ['docs/**']}}"),
        "labels.yml": native("Labels", job("x"), "{pull_request: {types: [labeled]}}"),
    }
    repo = await watch(rig, TESTS | LINT | others)
    repo.disable_workflow("lint.yml")
    pull = await finished(rig, repo)
    assert pull.check().conclusion == "success"
    assert "`lint.yml`: it is disabled" in pull.check().summary


async def test_a_run_that_github_holds_does_not_pass_and_approval_releases_it(rig):
    repo = await watch(rig, TESTS)
    repo.hold_fork_runs()
    pull = await finished(rig, repo, fork=True)
    assert (pull.check().conclusion, was_ever_green(pull)) == ("action_required", False)
    pull.press("Approve")
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["success"], "success")


async def test_a_later_run_that_skips_itself_does_not_hide_a_failure(rig):
    guarded = job("test", if_="github.event.action != 'labeled'")
    on = "{pull_request: {types: [opened, synchronize, labeled]}}"
    repo = await watch(rig, LINT | {"tests.yml": native("Tests", guarded, on)})
    repo.fail_jobs("test")
    pull = await finished(rig, repo)
    pull.label("bug")
    await rig.finish()
    assert (states(pull)[-1], was_ever_green(pull)) == ("skipped", False)


async def test_a_push_to_the_default_branch_gets_checks_and_a_retry_button(rig):
    repo = await watch(rig, {"tests.yml": native("Tests", JOBS, "push")})
    repo.flaky_jobs("test-win")
    commit = repo.at(repo.commit())
    await rig.finish()
    assert commit.verdicts == {"CI": "failure", "CI / linux": "success", "CI / windows": "failure"}
    commit.press("Retry", by="passer-by")
    await rig.advance(MINUTE)
    assert repo.reruns == []
    commit.press("Retry")
    await rig.finish()
    assert set(commit.verdicts.values()) == {"success"}


async def test_a_push_to_a_side_branch_cannot_pass_a_later_pull_requests_check(rig):
    repo = await watch(rig, TESTS | {"lint.yml": native("Lint", job("ruff"), "push")})
    commit = repo.at(repo.commit(branch="topic"))
    await rig.finish()
    assert commit.verdicts == {"CI (push)": "success", "CI / lint": "success"}
    repo.fail_jobs("test-win")
    pull = await finished(rig, repo, head=commit.head, branch="topic")
    assert (pull.check().conclusion, was_ever_green(pull)) == ("failure", False)


async def test_a_merge_group_that_github_starts_runs_for_gets_ci_on_its_commit(rig):
    repo = await watch(rig, {"tests.yml": native("Tests", JOBS, "[pull_request, merge_group]")})
    pull = await finished(rig, repo)
    rig.github.faults.drop_webhooks("merge_group")
    repo.fail_jobs("test-win")
    group = pull.enqueue()
    await rig.finish()
    assert (group.check().conclusion, pull.check().conclusion) == ("failure", "success")


async def test_a_fork_branch_named_like_ours_disturbs_nobody(rig):
    repo = await create(rig, workflows=LINT)
    ours = await started(rig, repo)
    repo.fail_jobs("ruff", branch="shunter/pr-1")
    theirs = await finished(rig, repo, fork=True, branch="shunter/pr-1", changed=["docs/a.md"])
    assert (ours.check().conclusion, theirs.check().conclusion) == ("success", "failure")


async def test_a_watched_platform_gets_its_verdict_while_the_rest_waits_for_approval(rig):
    pull = await finished(rig, await create(rig, workflows=LINT), fork=True)
    assert pull.verdicts == {"CI": "action_required", "CI / lint": "success"}


async def test_a_later_run_of_only_a_gate_job_does_not_hide_a_failure(rig):
    jobs = job("gate") + job("test", if_="github.event.action != 'labeled'")
    on = "{pull_request: {types: [opened, synchronize, labeled]}}"
    repo = await watch(rig, {"tests.yml": native("Tests", jobs, on)})
    repo.fail_jobs("test")
    pull = await finished(rig, repo)
    assert pull.check().conclusion == "failure"
    pull.label("docs")
    await rig.finish()
    assert pull.check().conclusion == "failure"


async def test_run_does_not_call_a_missing_run_under_way(rig):
    repo = await watch(rig, TESTS | LINT)
    pull = repo.open_pull_request(message="Fix [skip ci]")
    await rig.advance(HOUR)
    assert pull.check().conclusion == "failure"
    await say(rig, pull, "/ci run Tests")
    assert "Only GitHub can start `tests.yml`" in pull.replies[0]


async def test_a_run_that_github_will_start_on_a_huge_diff_is_awaited(rig):
    on = "{pull_request: {paths: ['src/**']}}"
    repo = await watch(rig, {"tests.yml": native("Tests", job("test"), on)})
    rig.github.faults.run_list_lag = 20
    rig.github.faults.delay_webhooks("workflow_*", 20)
    repo.fail_jobs("*")
    pull = await finished(rig, repo, changed=[f"src/f{n}.py" for n in range(3001)])
    assert states(pull) == ["failure"]
    assert not was_ever_green(pull)


async def test_a_draft_that_skipped_its_tests_is_not_green_once_ready(rig):
    on = "{pull_request: {types: [opened, synchronize, ready_for_review]}}"
    tests = native("Tests", job("test", if_='"!github.event.pull_request.draft"'), on)
    repo = await watch(rig, LINT | {"tests.yml": tests})
    pull = await finished(rig, repo, draft=True)
    rig.github.faults.drop_webhooks("workflow_*")
    rig.github.faults.run_list_lag = 20
    repo.fail_jobs("test")
    pull.mark_ready()
    await rig.advance(6 * HOUR)
    assert "failure" in states(pull)
    assert pull.check().conclusion != "success"


async def test_approve_gets_no_rocket_when_github_refuses_to_release(rig):
    repo = await watch(rig, TESTS)
    repo.hold_fork_runs()
    pull = await started(rig, repo, fork=True, author="newcomer")
    assert pull.check().conclusion == "action_required"
    rule = rig.github.faults.fail(
        "POST */approve", 403, message="Resource not accessible by integration"
    )
    await say(rig, pull, f"/ci approve {pull.head}")
    await say(rig, pull, f"/ci approve {pull.head}")
    await rig.advance(3 * HOUR)
    assert rule.hits == 1
    assert "refused to release" in pull.replies[0]
    assert pull.check().conclusion == "success"


async def test_a_workflow_of_the_old_base_alone_stops_counting_after_a_retarget(rig):
    repo = await watch(
        rig,
        TESTS
        | {"release.yml": native("Release", job("test"), "{pull_request: {branches: [release]}}")},
    )
    repo.create_branch("release")
    repo.fail_jobs(lambda each: each.run.workflow == "release.yml")
    pull = await finished(rig, repo, base="release")
    pull.retarget("main")
    await rig.advance(HOUR)
    assert pull.check().conclusion == "success"


async def test_a_push_run_that_the_head_calls_for_is_awaited(rig):
    repo = await watch(rig, LINT | {"tests.yml": native("Tests", job("test"), "push")})
    pull = await finished(
        rig, repo, files={path("tests.yml"): native("Tests", job("test"), "workflow_call")}
    )
    assert not was_ever_green(pull)
