import pytest

from tests.scenarios.project import (
    CONFIG,
    HOUR,
    MINUTE,
    PULL_JOBS,
    WORKFLOWS,
    config,
    create,
    dispatchable,
    finished,
    install,
    job,
    native,
    path,
    say,
    sent,
    shards,
    started,
    states,
    was_ever_green,
)


def pull_of(jobs):
    return {"pull.yml": dispatchable("pull", jobs)}


async def test_a_platform_is_red_at_its_first_failure_and_green_only_at_the_end(rig):
    repo = await create(rig)
    repo.hold_jobs()
    pull = await started(rig, repo)
    repo.finish_jobs("linux-build")
    repo.finish_jobs("win-build", "failure")
    await rig.advance(2 * MINUTE)
    assert pull.verdicts == {
        "CI": "failure",
        "CI / linux": "in_progress",
        "CI / windows": "failure",
    }
    repo.finish_jobs("linux-test*")
    await rig.finish()
    assert pull.verdicts == {"CI": "failure", "CI / linux": "success", "CI / windows": "failure"}
    assert pull.check().title == "Failed: windows"


async def test_the_summary_leads_with_failures_then_platforms_fleet_and_what_was_left_out(rig):
    repo = await create(rig)
    repo.fail_jobs("win-*", step="Compile", message="C2065: undeclared identifier")
    summary = (await finished(rig, repo)).check().summary
    assert summary.startswith("### New failures\n- [`win-build`](http")
    assert "step `Compile` · `C2065: undeclared identifier`" in summary
    places = [summary.index(f"### {name}") for name in ("Platforms", "Fleet", "Left out")]
    assert places == sorted(places)
    assert "`cuda.yml`: no changed file matches its paths `cuda/**`" in summary


async def test_a_failed_build_with_skipped_tests_does_not_pass(rig):
    repo = await create(rig)
    repo.fail_jobs("linux-build")
    pull = await finished(rig, repo)
    assert (pull.check().conclusion, was_ever_green(pull)) == ("failure", False)


async def test_a_run_whose_own_conditions_skip_every_job_says_so(rig):
    pull = await finished(rig, await create(rig, workflows=pull_of(job("build", if_="false"))))
    assert pull.verdicts == {"CI": "success"}
    assert "its conditions skipped every job" in pull.check().summary


async def test_a_change_to_which_nothing_applies_passes_and_lists_what_was_left_out(rig):
    repo = await create(rig)
    pull = await finished(rig, repo, changed=["docs/index.md"])
    assert (pull.verdicts, pull.check().title) == ({"CI": "success"}, "No workflow applies")
    assert "`pull.yml`: every changed file is in its paths-ignore" in pull.check().summary
    assert repo.ref_writes == []


async def test_a_run_cancelled_from_the_actions_tab_passes_on_no_platform(rig):
    repo = await create(rig)
    repo.hold_jobs()
    pull = await started(rig, repo)
    repo.finish_jobs("win-build")
    repo.cancel_run(pull.runs[0])
    await rig.finish()
    assert set(pull.verdicts.values()) == {"cancelled"}


async def test_a_huge_summary_fits_with_failures_first_and_says_what_was_cut(rig):
    name = "😀" * 90 + " ${{ matrix.shard }}"
    repo = await create(rig, workflows=pull_of(job("t", name=f'"{name}"', strategy=shards(230))))
    repo.set_duration("*", MINUTE)
    repo.fail_jobs()
    summary = (await finished(rig, repo)).check().summary
    assert 60_000 < len(summary.encode()) <= 65_535
    assert summary.startswith("### New failures")
    assert "more lines were cut" in summary


async def test_all_pages_of_jobs_are_read_and_a_failed_page_gives_no_verdict(rig):
    repo = await create(rig, workflows=pull_of(job("linux-test", strategy=shards(180))))
    repo.set_duration("*", MINUTE)
    repo.fail_jobs("linux-test (150)")
    rig.github.faults.drop_webhooks("workflow_job")
    broken = rig.github.faults.fail("GET */jobs?*page=2*", times=None)
    pull = await started(rig, repo)
    await rig.advance(10 * MINUTE)
    assert (states(pull), pull.check().status) == (["failure"], "in_progress")
    broken.remove()
    await rig.finish()
    assert pull.check("CI / linux").title == "1 failed, 179 passed"
    assert "linux-test (150)" in pull.check().summary


async def test_check_writes_grow_with_platforms_and_not_with_jobs(rig):
    writes = []
    for count in (4, 80):
        workflows = pull_of(job("linux-test", strategy=shards(count)))
        repo = await create(rig, workflows=workflows, name=f"example/with-{count}")
        for shard in range(1, count + 1):
            repo.set_duration(f"linux-test ({shard})", 40 * MINUTE * shard / count)
        pull = await finished(rig, repo)
        assert pull.check("CI / linux").title == f"{count} passed"
        writes.append(len(pull.check_writes))
    assert max(writes) <= 9


async def test_hostile_names_stay_text(rig):
    name = "`](http://evil.example) @maintainer | <img src=x>"
    repo = await create(rig, workflows=pull_of(job("t", name=f'"{name}"')))
    repo.fail_jobs(step="@maintainer", message="line\n# Heading `x`")
    summary = (await finished(rig, repo)).check().summary
    assert "@maintainer" not in summary
    assert "\n# Heading" not in summary
    assert "[`` `](http://evil.example)" in summary


async def test_platforms_in_the_config_come_first(rig):
    repo = await create(rig, "platforms: {sharded: '*-test*'}")
    assert set((await finished(rig, repo)).verdicts) == {
        "CI",
        "CI / linux",
        "CI / windows",
        "CI / sharded",
    }


async def test_pull_requests_that_share_a_head_get_the_worse_verdict(rig):
    repo = await create(rig)
    first = await finished(rig, repo)
    repo.fail_jobs("win-*", branch="shunter/pr-2")
    second = await started(rig, repo, head=first.head)
    assert first.check().status == "in_progress"
    await rig.finish()
    assert first.check().conclusion == "failure"
    second.close()
    await rig.finish()
    assert first.check().conclusion == "success"


@pytest.mark.parametrize(("closes", "verdict"), [(False, "failure"), (True, "success")])
async def test_a_pull_request_that_cannot_be_read_yet_holds_a_shared_head(rig, closes, verdict):
    repo = await create(rig)
    first = await finished(rig, repo)
    repo.fail_jobs("win-*", branch="shunter/pr-2")
    broken = rig.github.faults.fail("GET */pulls/2", times=None)
    second = await started(rig, repo, head=first.head)
    await rig.advance(10 * MINUTE)
    assert (sent(second), first.check().status) == ([], "in_progress")
    assert "that of #2" in first.check().summary
    if closes:
        second.close()
    broken.remove()
    await rig.finish()
    assert first.check().conclusion == verdict


async def test_a_broken_config_with_no_earlier_good_one_fails_until_it_is_corrected(rig):
    repo = await create(rig, files={CONFIG: "workflows:\n  pull.yml:\n    inptus: {}\n"})
    pull = await finished(rig, repo)
    assert (sent(pull), pull.check().conclusion) == ([], "failure")
    assert "`.github/shunter.yml`, line 3" in pull.check().summary
    assert "Did you mean `inputs`?" in pull.check().summary
    repo.commit({CONFIG: config()})
    await rig.finish()
    assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "success")


async def test_when_the_config_breaks_the_last_good_one_stays_with_a_warning(rig):
    repo = await create(rig)
    await finished(rig, repo)
    repo.commit({CONFIG: "workflow: {}\n"})
    await rig.restart()
    pull = await finished(rig, repo)
    assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "success")
    assert "the last good one is in force" in pull.check().summary


async def test_a_pull_request_that_edits_the_config_is_validated_beside_its_verdict(rig):
    repo = await create(rig)
    pull = await finished(rig, repo, files={CONFIG: config("drafs: true")})
    assert (pull.verdicts["CI"], pull.verdicts["Shunter config"]) == ("success", "failure")
    assert "Did you mean `drafts`?" in pull.check("Shunter config").summary
    pull.push({CONFIG: config("drafts: true")})
    await rig.finish()
    assert pull.verdicts["Shunter config"] == "success"


async def test_a_pull_request_that_edits_a_listed_workflow_is_validated(rig):
    source = dispatchable("trunk", job("build")).replace("run-name", "# run-name")
    pull = await finished(rig, await create(rig), files={path("trunk.yml"): source})
    assert pull.verdicts["Shunter config"] == "failure"
    assert "run-name" in pull.check("Shunter config").summary


async def test_continue_on_error_is_shown_and_does_not_block(rig):
    jobs = job("linux-build") + job("win-build", "windows", continue_on_error="true")
    repo = await create(rig, workflows=pull_of(jobs))
    repo.fail_jobs("win-*")
    pull = await finished(rig, repo)
    assert (states(pull), pull.check().conclusion) == (["success"], "success")
    assert "tolerates" in pull.check().summary


async def trunk_fails(rig, extra=""):
    workflows = {"pull.yml": dispatchable("pull", PULL_JOBS, on="  push: {branches: [main]}\n")}
    repo = await create(rig, extra, workflows=workflows)
    repo.fail_jobs("win-*", step="Compile", message="a.cpp(3): error C2065: y")
    repo.commit()
    await rig.finish()
    return repo


async def test_a_failure_that_the_base_has_too_is_sorted_so_and_still_blocks(rig):
    pull = await finished(rig, await trunk_fails(rig), author="mira")
    assert pull.check().conclusion == "failure"
    assert pull.check().summary.startswith("### Also failing on the base branch\n")


async def test_the_config_can_let_base_failures_through_but_not_those_of_another_step(rig):
    repo = await trunk_fails(rig, "failures: {allow: [base]}")
    pull = await finished(rig, repo)
    assert "failure" not in {write.conclusion for write in pull.check_writes}
    assert pull.check().conclusion == "success"
    assert "let through by the config" in pull.check().summary
    repo.fail_jobs("win-*", step="Link", message="a.cpp(3): error C2065: y")
    assert (await finished(rig, repo)).check().conclusion == "failure"


@pytest.mark.parametrize("allowed", [False, True])
@pytest.mark.parametrize(
    ("kind", "heading", "provoke"),
    [
        ("infrastructure", "the runner was lost", lambda repo: repo.lose_runners("win-*")),
        ("infrastructure", "set-up failed", lambda r: r.fail_jobs("win-*", step="Set up job")),
        ("unstable", "Unstable jobs", lambda repo: repo.fail_jobs("linux-test (2)")),
    ],
)
async def test_each_class_blocks_unless_it_is_let_through(rig, kind, heading, provoke, allowed):
    allow = [kind] if allowed else []
    repo = await create(rig, f"failures: {{unstable: ['linux-test*'], allow: {allow}}}")
    provoke(repo)
    check = (await finished(rig, repo)).check()
    assert check.conclusion == ("success" if allowed else "failure")
    assert heading in check.summary
    assert ("let through" in check.summary) == allowed


async def test_letting_a_failure_through_does_not_excuse_the_jobs_that_it_cancelled(rig):
    jobs = job("linux-test", strategy="{matrix: {kind: [unstable, solid]}}")
    repo = await create(rig, "failures: {allow: [unstable]}", workflows=pull_of(jobs))
    repo.set_duration("*solid*", 2 * HOUR)
    repo.set_duration("*unstable*", MINUTE)
    repo.fail_jobs("*unstable*")
    pull = await finished(rig, repo)
    assert (pull.check().conclusion, was_ever_green(pull)) == ("cancelled", False)


async def test_stuck_work_times_out_with_a_reason_and_can_be_retried(rig):
    repo = await create(rig, "timeout: 3h")
    hang = repo.hold_jobs("win-*")
    pull = await started(rig, repo)
    await rig.run_until(lambda: pull.check().conclusion)
    assert pull.check().conclusion == "timed_out"
    assert "nothing has happened for 3 h" in pull.check().summary
    hang.remove()
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["cancelled", "success"], "success")


async def test_a_config_saved_as_yaml_does_not_pass_everything(rig):
    files = {path(name): text for name, text in WORKFLOWS.items()}
    repo = await install(rig, files | {".github/shunter.yaml": config()})
    pull = await finished(rig, repo)
    assert pull.check().conclusion == "failure"
    assert "Rename it to `.github/shunter.yml`" in pull.check().summary


async def test_renaming_a_listed_workflow_on_the_default_branch_does_not_pass_everything(rig):
    repo = await create(rig)
    repo.commit({path("pull.yml"): None, path("pull.yaml"): WORKFLOWS["pull.yml"]})
    pull = await finished(rig, repo)
    assert not was_ever_green(pull)


async def test_letting_failures_through_does_not_pass_when_nothing_was_tested(rig):
    repo = await create(rig, "failures: {allow: [infrastructure]}")
    repo.fail_jobs("*", step="Set up job")
    pull = await finished(rig, repo)
    assert pull.check().conclusion != "success"


async def test_a_job_that_times_out_fails_only_its_platform_and_says_why(rig):
    repo = await create(rig)
    message = "The job has exceeded the maximum execution time of 30m0s"
    repo.fail_jobs("win-build", conclusion="cancelled", message=message)
    pull = await finished(rig, repo)
    assert pull.verdicts["CI / linux"] == "success"
    assert "maximum execution time" in pull.check().summary


async def test_a_merged_pull_request_keeps_its_platform_verdicts(rig):
    repo = await create(rig, workflows={"lint.yml": native("Lint", job("ruff"), "push")})
    repo.fail_jobs("win-*")
    pull = await finished(rig, repo)
    before = pull.verdicts
    pull.merge()
    await rig.finish()
    assert pull.verdicts == before
