import json

import pytest

from tests.scenarios.project import (
    CONFIG,
    FLEET,
    MINUTE,
    PLAN,
    PULL_JOBS,
    config,
    create,
    dispatchable,
    finished,
    fleets,
    job,
    native,
    path,
    say,
    sent,
    started,
    states,
    was_ever_green,
)

DISPATCH = "POST */dispatches"


async def test_a_pull_request_gets_its_run_and_one_check_per_platform(rig):
    repo = await create(rig)
    pull = await started(rig, repo)
    assert pull.check().status == "in_progress"
    await rig.finish()
    assert sent(pull) == ["pull.yml"]
    assert pull.verdicts == {"CI": "success", "CI / linux": "success", "CI / windows": "success"}
    assert pull.check().title == "4 jobs passed on 2 platforms"


async def test_the_branch_holds_the_head_merged_into_the_base(rig):
    repo = await create(rig)
    pull = await started(rig, repo, files={"a.txt": "a"})
    commit = repo.at("shunter/pr-1")
    assert commit.parents == (repo.branches["main"], pull.head)
    assert "[skip ci]" in commit.message
    assert commit.read("a.txt") == "a"
    assert pull.runs[0].head_sha == commit.head


async def test_with_test_head_the_branch_holds_the_head_itself(rig):
    repo = await create(rig, "test: head")
    pull = await finished(rig, repo)
    assert repo.branches["shunter/pr-1"] == pull.head
    assert pull.check().conclusion == "success"


async def test_all_standard_inputs_and_only_declared_ones_are_sent(rig):
    inputs = ("label-type", "pr-number", "head-sha", "pull-request")
    repo = await create(rig, workflows={"pull.yml": dispatchable("pull", PULL_JOBS, inputs)})
    title = 'Fix "$(id)" [shunter:0123456789ab]'
    pull = await started(rig, repo, labels=["bug"], changed=["cuda/a.cu"], title=title)
    full, bare = (dispatch.inputs for dispatch in pull.dispatches)
    assert set(bare) == {"shunter-run"}
    assert (full["pr-number"], full["head-sha"]) == ("1", pull.head)
    assert full["shunter-run"].startswith("pull #1 Fix id shunter:0123456789ab [shunter:")
    described = json.loads(full["pull-request"])
    assert (described["title"], described["labels"]) == (title, [{"name": "bug"}])
    assert (described["head"]["sha"], described["base"]["ref"]) == (pull.head, "main")


async def test_a_release_branch_that_lacks_a_newer_input_is_not_sent_it(rig):
    repo = await create(rig)
    old = dispatchable("pull", job("linux-build"), inputs=("pr-number",))
    repo.commit({path("pull.yml"): old}, branch="release/1")
    pull = await finished(rig, repo, base="release/1")
    assert set(pull.dispatches[0].inputs) == {"shunter-run", "pr-number"}
    assert pull.check().conclusion == "success"


async def test_a_reusable_workflow_is_dispatched_with_the_inputs_of_the_config(rig):
    source = dispatchable(
        "build",
        job("build", "${{ inputs.prefix }}linux.large"),
        inputs=("prefix", "flavour"),
        on="  workflow_call:\n",
    )
    listed = "  _build.yml:\n    on: pull_request\n    inputs:\n"
    listed += "      prefix: ${{ ci.label-type }}\n      flavour: debug\n"
    repo = await create(rig, plan="workflows:\n" + listed, workflows={"_build.yml": source})
    pull = await finished(rig, repo, author="mira")
    assert pull.dispatches[0].inputs["flavour"] == "debug"
    assert [each.labels for each in pull.jobs] == [("lf.linux.large",)]


async def test_input_names_directly_under_the_trigger_fail_the_check_with_file_and_key(rig):
    wrong = dispatchable("pull", PULL_JOBS).replace("    inputs:\n", "").replace("      ", "    ")
    pull = await finished(rig, await create(rig, workflows={"pull.yml": wrong}))
    assert (sent(pull), pull.check().conclusion) == ([], "failure")
    assert "`.github/workflows/pull.yml`, line 5" in pull.check().summary
    assert "shunter-run" in pull.check().summary


async def test_a_live_refusal_fails_the_check_with_githubs_reason(rig):
    repo = await create(rig)
    repo.disable_workflow("pull.yml")
    pull = await finished(rig, repo)
    assert pull.check().conclusion == "failure"
    assert "disabled workflow" in pull.check().summary
    assert len(rig.github.calls_to(DISPATCH)) == 1


@pytest.mark.parametrize("status", [500, 502, 520, 0])
@pytest.mark.parametrize("acted", [True, False])
async def test_an_unclear_answer_leads_to_exactly_one_run(rig, status, acted):
    repo = await create(rig)
    rig.github.faults.fail(DISPATCH, status, after=acted)
    pull = await finished(rig, repo)
    assert (states(pull), pull.check().conclusion) == (["success"], "success")


async def test_an_unclear_answer_with_no_webhooks_and_a_late_listing_leads_to_one_run(rig):
    repo = await create(rig)
    rig.github.faults.fail(DISPATCH, after=True)
    rig.github.faults.drop_webhooks("workflow_*")
    rig.github.faults.run_list_lag = 4 * MINUTE
    pull = await finished(rig, repo)
    assert (states(pull), pull.check().conclusion) == (["success"], "success")


async def test_a_twin_that_turns_up_after_the_grace_period_is_cancelled(rig):
    repo = await create(rig)
    repo.set_duration("*", 60 * MINUTE)
    faults = rig.github.faults
    faults.fail(DISPATCH, after=True)
    faults.drop_webhooks("workflow_*")
    faults.run_list_lag = 8 * MINUTE
    pull = await started(rig, repo)
    await rig.run_until(lambda: pull.check().conclusion)
    assert states(pull) == ["cancelled", "success"]
    assert pull.check().conclusion == "success"


async def test_a_crash_between_storing_and_sending_loses_nothing(rig):
    repo = await create(rig)
    rig.github.faults.fail(DISPATCH, 0)
    pull = await started(rig, repo)
    await rig.restart()
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["success"], "success")


async def test_a_dispatch_that_never_starts_a_run_gives_up_and_can_be_retried(rig):
    repo = await create(rig)
    outage = rig.github.faults.fail(DISPATCH, times=None)
    pull = await finished(rig, repo)
    assert pull.check().conclusion == "failure"
    assert "sent 5 times" in pull.check().summary
    outage.remove()
    pull.press("Retry")
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["success"], "success")


@pytest.mark.parametrize("webhooks", [True, False])
async def test_runs_are_matched_by_nonce_when_github_answers_204(rig, webhooks):
    repo = await create(rig)
    faults = rig.github.faults
    faults.dispatch_returns_run, faults.run_list_lag, faults.run_title_lag = False, 40, 70
    if not webhooks:
        faults.drop_webhooks("workflow_*")
    repo.fail_jobs("win-*", branch="shunter/pr-1")
    first, second = repo.open_pull_request(), repo.open_pull_request()
    await rig.finish()
    await rig.run_until(lambda: first.check().conclusion and second.check().conclusion)
    assert (first.check().conclusion, second.check().conclusion) == ("failure", "success")
    assert len(repo.dispatches) == 2


async def test_a_server_that_refuses_return_run_details_is_asked_without(rig):
    repo = await create(rig)
    rig.github.faults.run_details_key_is_refused = True
    rig.github.faults.dispatch_returns_run = False
    pull = await finished(rig, repo)
    assert (states(pull), pull.check().conclusion) == (["success"], "success")


async def test_a_manual_run_on_our_branch_does_not_count(rig):
    repo = await create(rig)
    repo.fail_jobs("win-*", times=1)
    pull = await finished(rig, repo)
    manual = repo.run_workflow("pull.yml", "shunter/pr-1")
    await rig.finish()
    assert (manual.state, pull.check().conclusion) == ("success", "failure")


async def test_a_run_on_a_stale_commit_is_cancelled_and_sent_again(rig):
    repo = await create(rig)
    pull = await finished(rig, repo)
    rig.github.faults.stale_dispatches = 1
    pull.push()
    await rig.finish()
    assert states(pull) == ["success", "cancelled", "success"]
    assert pull.runs[-1].head_sha == repo.branches["shunter/pr-1"]
    assert pull.check().conclusion == "success"


async def test_stale_commits_are_sent_again_three_times_at_most(rig):
    repo = await create(rig)
    pull = await finished(rig, repo)
    stale = repo.branches["shunter/pr-1"]
    rig.github.faults.stale_dispatches = 99
    pull.push()
    await rig.finish()
    assert states(pull) == ["success"] + ["cancelled"] * 4
    assert {run.head_sha for run in pull.runs} == {stale}
    assert (pull.check().conclusion, was_ever_green(pull)) == ("failure", False)
    assert "sent 4 times" in pull.check().summary


async def test_a_ref_that_github_does_not_find_yet_is_sent_again(rig):
    repo = await create(rig)
    rig.github.faults.missing_ref_dispatches = 1
    pull = await finished(rig, repo)
    assert (states(pull), pull.check().conclusion) == (["success"], "success")


async def test_a_branch_that_someone_deleted_is_written_again(rig):
    repo = await create(rig)
    pull = await finished(rig, repo)
    repo.delete_branch("shunter/pr-1")
    pull.label("ciflow/trunk")
    await rig.finish()
    assert (sent(pull), pull.check().conclusion) == (["pull.yml", "trunk.yml"], "success")


async def test_three_labels_at_opening_and_an_unrelated_one_later(rig):
    repo = await create(rig)
    pull = await started(rig, repo, labels=["ciflow/trunk", "runner/lf", "bug"])
    pull.label("docs")
    await rig.finish()
    assert (sent(pull), fleets(pull)) == (["pull.yml", "trunk.yml"], ["lf.", "lf."])
    assert states(pull) == ["success", "success"]


async def test_a_new_head_cancels_the_old_run_and_closes_its_checks(rig):
    repo = await create(rig)
    pull = await started(rig, repo)
    old = repo.at(pull.head)
    pull.push()
    await rig.finish()
    assert states(pull) == ["cancelled", "success"]
    assert set(old.verdicts.values()) == {"cancelled"}
    assert pull.check().conclusion == "success"


async def test_pushes_in_quick_succession_are_debounced(rig):
    repo = await create(rig)
    pull = await finished(rig, repo)
    for _ in range(4):
        pull.push()
        await rig.advance(3)
    await rig.finish()
    assert states(pull) == ["success", "success"]


async def test_closing_cancels_and_deletes_only_its_own_branch(rig):
    repo = await create(rig)
    short, long = repo.open_pull_request(number=12), repo.open_pull_request(number=123)
    await rig.advance(2 * MINUTE)
    short.close()
    await rig.finish()
    assert (states(short), states(long)) == (["cancelled"], ["success"])
    assert [name for name in repo.branches if "shunter" in name] == ["shunter/pr-123"]
    assert short.check().conclusion == "cancelled"
    short.reopen()
    await rig.finish()
    assert (states(short), short.check().conclusion) == (["cancelled", "success"], "success")


async def test_a_new_base_is_planned_again_and_a_new_title_is_not(rig):
    repo = await create(rig)
    repo.commit(changed=["backport.py"], branch="release/1")
    repo.commit(changed=["feature.py"])
    pull = await finished(rig, repo)
    calls = len(rig.github.calls)
    pull.edit_title("Another title")
    await rig.settle()
    assert [call.method for call in rig.github.calls[calls:]] == ["GET"]

    rig.github.faults.stale_merge_for = 3 * MINUTE
    pull.retarget("release/1")
    await rig.advance(MINUTE)
    assert (pull.check().status, len(pull.dispatches)) == ("in_progress", 1)
    await rig.finish()
    assert repo.at("shunter/pr-1").parents == (repo.branches["release/1"], pull.head)
    assert (states(pull), pull.check().conclusion) == (["success", "success"], "success")


async def test_edits_to_the_config_and_a_base_that_moves_restart_nothing(rig):
    repo = await create(rig)
    pull = await started(rig, repo)
    everyone = "runners: {experiments: {lf: {rollout_perc: 100}}}\n"
    repo.commit({CONFIG: config(runners=everyone)})
    pull.label("ciflow/trunk")
    await rig.finish()
    assert (fleets(pull), states(pull)) == (["", ""], ["success", "success"])
    pull.push()
    await rig.finish()
    assert fleets(pull)[2:] == ["lf.", "lf."]


async def test_a_conflict_is_reported_and_nothing_runs_until_it_is_gone(rig):
    repo = await create(rig, files={"a.txt": "0"})
    pull = repo.open_pull_request({"a.txt": "ours"})
    repo.commit({"a.txt": "theirs"})
    await rig.finish()
    assert (pull.check().conclusion, pull.check().title) == ("failure", "Merge conflict")
    assert repo.ref_writes == []
    repo.commit({"a.txt": "0"})
    await rig.run_until(lambda: pull.check().conclusion == "success")
    assert sent(pull) == ["pull.yml"]


async def test_a_ruleset_that_refuses_the_branch_is_named_with_the_remedy(rig):
    repo = await create(rig)
    repo.add_ruleset("shunter/**", "creation")
    pull = await finished(rig, repo)
    assert pull.check().conclusion == "failure"
    assert "bypass list" in pull.check().summary
    repo.clear_rulesets()
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert pull.check().conclusion == "success"


async def test_drafts_run_unless_the_config_says_otherwise(rig):
    assert sent(await started(rig, await create(rig), draft=True)) == ["pull.yml"]

    repo = await create(rig, "drafts: false", name="example/strict")
    pull = await started(rig, repo, draft=True)
    assert (sent(pull), pull.check().status) == ([], "in_progress")
    pull.mark_ready()
    await rig.advance(MINUTE)
    pull.convert_to_draft()
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["success"], "success")


async def test_a_workflow_that_the_base_lacks_does_not_apply(rig):
    repo = await create(rig)
    repo.commit({path("trunk.yml"): None}, branch="release/1")
    pull = await finished(rig, repo, base="release/1", labels=["ciflow/trunk"])
    assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "success")
    assert "`trunk.yml`: the branch `release/1` does not have it" in pull.check().summary


async def test_a_workflow_that_the_base_still_starts_itself_is_awaited(rig):
    repo = await create(rig)
    repo.commit({path("pull.yml"): native("pull", job("linux-build"))}, branch="release/1")
    pull = await finished(rig, repo, base="release/1")
    assert (sent(pull), [run.event for run in pull.runs]) == ([], ["pull_request"])
    assert (pull.check().conclusion, repo.ref_writes) == ("success", [])


async def test_a_pull_request_cannot_pass_by_deleting_its_workflow(rig):
    pull = await finished(rig, await create(rig), files={path("pull.yml"): None})
    assert pull.check().conclusion == "failure"
    assert "does not have the file" in pull.check().summary


@pytest.mark.parametrize(
    "change",
    [
        {"changed": [*(f"a/{n:04}" for n in range(150)), "cuda/a.cu"]},
        {"changed": [*(f"a/{n:04}" for n in range(3000)), "cuda/a.cu"]},
        {"renamed": {"cuda/a.cu": "docs/a.cu"}},
    ],
    ids=["on page 2", "3001 files", "moved away"],
)
async def test_the_one_relevant_file_is_found(rig, change):
    repo = await create(rig, files={"cuda/a.cu": "kernel"})
    assert "cuda.yml" in sent(await started(rig, repo, **change))


async def test_a_merge_group_is_dispatched_on_its_own_branch_and_reported_on_its_commit(rig):
    repo = await create(rig)
    pull = await finished(rig, repo)
    group = pull.enqueue()
    await rig.advance(MINUTE)
    assert group.check().status == "in_progress"
    await rig.finish()
    assert [(run.workflow, run.head_sha) for run in group.runs] == [("pull.yml", group.head)]
    assert group.verdicts == pull.verdicts
    assert "pr-number" not in repo.dispatches[-1].inputs


async def test_a_merge_group_that_is_destroyed_is_cancelled(rig):
    repo = await create(rig)
    group = (await finished(rig, repo)).enqueue()
    await rig.advance(2 * MINUTE)
    group.destroy()
    await rig.finish()
    assert (states(group), group.check().conclusion) == (["cancelled"], "cancelled")


async def test_label_type_must_not_have_a_default(rig):
    source = dispatchable("pull", job("build", f"{FLEET}linux")).replace(
        "label-type: {type: string}", "label-type: {type: string, default: lf.}"
    )
    pull = await finished(rig, await create(rig, plan=PLAN, workflows={"pull.yml": source}))
    assert (sent(pull), pull.check().conclusion) == ([], "failure")
    assert "default" in pull.check().summary
