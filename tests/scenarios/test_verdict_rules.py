"""The six rules of docs/checks.md, for runs that GitHub starts and runs that Shunter does."""

from itertools import groupby

import pytest

from tests.scenarios.project import (
    CONFIG,
    HOUR,
    LINT,
    MINUTE,
    ON_LABELS,
    dispatchable,
    finished,
    install,
    job,
    native,
    path,
    say,
    states,
    was_ever_green,
    watch,
)

PR = "github.event.pull_request"
ONE_AT_A_TIME = (
    "concurrency: {group: 'ci-${{ github.head_ref || github.ref_name }}', "
    "cancel-in-progress: true}\n"
)
ALL_GREEN = """\
  all-green:
    if: always()
    needs: [linux, win]
    runs-on: linux
    steps: [{uses: re-actors/alls-green@release/v1, with: {jobs: "${{ toJSON(needs) }}"}}]
"""


def when(condition):
    return f'"${{{{ {condition} }}}}"'


@pytest.fixture(params=["watched", "dispatched"])
def repository_with(request, rig):
    """A repository whose `ci.yml` has these jobs, beside a lint workflow."""

    async def create(jobs, config=""):
        if request.param == "watched":
            workflow = native("ci", jobs, "[pull_request, merge_group]")
        else:
            jobs = jobs.replace(PR, "fromJSON(inputs.pull-request)")
            workflow = dispatchable("ci", jobs, inputs=["pull-request"])
            config += "\nworkflows: {ci.yml: {on: [pull_request, merge_group]}}"
        return await watch(rig, LINT | {"ci.yml": workflow}, config)

    create.dispatches = request.param == "dispatched"
    return create


def conclusions(page):
    """Each that `CI` came to, in order."""
    written = (each.conclusion for each in page.check_writes if each.name == "CI")
    return [conclusion for conclusion, _ in groupby(written) if conclusion]


# 1. No evidence, no pass


async def test_a_repository_with_no_workflow_passes(rig):
    pull = await finished(rig, await install(rig, {"README.md": "Hello"}))
    assert pull.check().conclusion == "success"


async def test_filters_and_conditions_may_leave_a_change_out(rig):
    tests = native("Tests", job("test"), "{pull_request: {paths-ignore: ['docs/**']}}")
    bot = native("Bot", job("merge", if_=when("github.actor == 'dependabot[bot]'")))
    repo = await watch(rig, {"tests.yml": tests, "bot.yml": bot})
    assert (await finished(rig, repo, changed=["docs/a.md"])).check().conclusion == "success"


@pytest.mark.parametrize("beside", ["", "{pull_request: {types: [closed]}}"])
async def test_tests_on_a_copied_branch_are_waited_for(rig, beside):
    copied = native("pr", job("test"), "{push: {branches: ['pull-request/[0-9]+']}}")
    others = {"backport.yml": native("Backport", job("pick"), beside)} if beside else {}
    repo = await watch(rig, {"pr.yml": copied, **others})
    pull = repo.open_pull_request(fork=True)
    await rig.advance(3 * HOUR)
    assert pull.check().conclusion is None
    assert "`require: [pr.yml]`" in pull.check().summary
    repo.create_branch(f"pull-request/{pull.number}", at=pull.head)
    await rig.finish()
    assert conclusions(pull) == ["success"]


async def test_a_workflow_renamed_on_trunk_does_not_pass_a_release_branch_untested(rig):
    workflow = dispatchable("ci", job("test"))
    repo = await watch(rig, {"old.yml": workflow}, "workflows: {old.yml: {on: pull_request}}")
    repo.create_branch("release")
    config = "workflows: {new.yml: {on: pull_request}}"
    repo.commit({CONFIG: config, path("old.yml"): None, path("new.yml"): workflow})
    pull = await finished(rig, repo, base="release")
    assert conclusions(pull) == ["failure"]
    assert "`old.yml` is made to be dispatched" in pull.check().summary


async def test_a_dispatch_that_skips_everything_for_its_events_name_has_tested_nothing(rig):
    workflow = dispatchable("ci", job("test", if_=when("github.event_name == 'pull_request'")))
    repo = await watch(rig, {"ci.yml": workflow}, "workflows: {ci.yml: {on: pull_request}}")
    pull = await finished(rig, repo)
    assert (conclusions(pull), len(pull.dispatches)) == (["failure"], 1)


@pytest.mark.parametrize(
    ("on", "config"),
    [("{pull_request: {types: [opened]}}", ""), ("pull_request", "watch: {ignore: [greet.yml]}")],
)
async def test_a_greeter_or_an_ignored_workflow_does_not_stand_for_the_tests(rig, on, config):
    tests = native("Tests", job("test"), "pull_request_target")
    repo = await watch(rig, {"greet.yml": native("Hi", job("hi"), on), "tests.yml": tests}, config)
    pull = await finished(rig, repo)
    pull.push()
    await rig.finish()
    assert pull.check().title == "Waiting for tests to start"


@pytest.mark.parametrize("config", ["", "require: [lint.yml]"])
async def test_disabling_the_only_workflow_passes_nothing(rig, config):
    repo = await watch(rig, LINT, config)
    repo.disable_workflow("lint.yml")
    pull = await finished(rig, repo)
    assert (was_ever_green(pull), "disabled" in pull.check().summary) == (False, True)


# 2. A skip is judged by its cause


@pytest.mark.parametrize("on", ["pull_request", ON_LABELS])
async def test_a_skipped_matrix_is_not_taken_for_another_job_that_passed(rig, on):
    keys = {"name": '"${{ matrix.os }}"', "strategy": "{matrix: {os: [a, b]}}"}
    jobs = job("lint") + job("test", if_=when(f"!{PR}.draft"), **keys)
    pull = await finished(rig, await watch(rig, {"ci.yml": native("ci", jobs, on)}), draft=True)
    pull.label("bug")
    await rig.finish()
    pull.mark_ready()
    await rig.finish()
    assert pull.check().conclusion == "failure"


@pytest.mark.parametrize("beside", ["", job("unit")])
async def test_a_label_that_switches_a_failed_job_off_clears_it(rig, beside):
    changelog = job("changelog", if_=when(f"!contains({PR}.labels.*.name, 'skip-changelog')"))
    repo = await watch(rig, LINT | {"ci.yml": native("ci", changelog + beside, ON_LABELS)})
    repo.fail_jobs("changelog")
    pull = await finished(rig, repo)
    for act, conclusion in ((pull.label, "success"), (pull.unlabel, "failure")):
        assert pull.check().conclusion not in (None, conclusion)
        act("skip-changelog")
        await rig.finish()
        assert pull.check().conclusion == conclusion


async def test_a_skip_stands_while_its_condition_is_false(rig, repository_with):
    repo = await repository_with(job("slow", if_=when(f"!contains({PR}.title, 'WIP')")))
    pull = await finished(rig, repo, title="WIP: try it")
    pull.edit_title("WIP: try it again")
    pull.label("bug")
    await rig.finish()
    assert (pull.check().conclusion, set(conclusions(pull))) == ("success", {"success"})


@pytest.mark.parametrize("lost", [False, True])
@pytest.mark.parametrize(
    ("condition", "opened", "act"),
    [
        (f"!{PR}.draft", {"draft": True}, lambda pull: pull.mark_ready()),
        (f"!{PR}.draft && vars.OFF != 'yes'", {"draft": True}, lambda pull: pull.mark_ready()),
        (f"!contains({PR}.title, 'WIP')", {"title": "WIP"}, lambda pull: pull.edit_title("Done")),
        (f"contains({PR}.labels.*.name, 'slow')", {}, lambda pull: pull.label("slow")),
    ],
)
async def test_a_skip_whose_cause_has_gone_does_not_pass(
    rig, repository_with, condition, opened, act, lost
):
    repo = await repository_with(job("quick") + job("slow", if_=when(condition)))
    repo.fail_jobs("slow")
    pull = await finished(rig, repo, **opened)
    assert pull.check().conclusion == "success"
    if lost:
        rig.github.faults.drop_webhooks("pull_request.*")
    act(pull)
    await rig.advance(31 * MINUTE)
    assert pull.check().conclusion != "success"
    await rig.advance(HOUR)
    assert pull.check().conclusion == "failure"
    if repository_with.dispatches:
        assert states(pull).count("failure") == 1
    else:
        assert "it skipped `slow`" in pull.check().summary


async def test_a_job_that_a_failure_kept_back_causes_no_second_run(rig, repository_with):
    jobs = job("build") + job("test", needs="build", if_=when(f"!{PR}.draft"))
    repo = await repository_with(jobs)
    repo.fail_jobs("build")
    pull = repo.open_pull_request()
    await rig.advance(20)
    pull.edit_title("Another title")
    await rig.finish()
    assert [run.state for run in pull.runs if run.workflow == "ci.yml"] == ["failure"]


async def test_excusing_a_job_does_not_excuse_those_that_it_kept_from_running(rig, repository_with):
    jobs = job("docs") + job("build") + job("test", needs="build") + job("off", if_="false")
    repo = await repository_with(jobs, "failures: {allow: [infrastructure]}")
    repo.lose_runners("docs", times=1)
    assert (await finished(rig, repo)).check().conclusion == "success"
    repo.lose_runners("build")
    pull = await finished(rig, repo)
    assert conclusions(pull) == ["failure"]
    assert "`test` did not run" in pull.check().summary


# 3. A cancelled run that another has made good


@pytest.mark.parametrize(
    ("condition", "conclusion"),
    [
        (f"contains({PR}.labels.*.name, 'extra')", "success"),
        ("github.event.action == 'closed'", "success"),
        ("vars.EXTRA == 'yes'", "success"),
        ("github.event.action != 'labeled'", "cancelled"),
        ("github.event.action != 'labeled' && vars.OFF != 'yes'", "cancelled"),
        (f"!contains({PR}.labels.*.name, 'bug')", "cancelled"),
    ],
)
async def test_a_label_cancels_a_run_and_the_next_skips_a_job(rig, condition, conclusion):
    jobs = job("plan") + job("unit", needs="plan") + job("more", needs="plan", if_=when(condition))
    repo = await watch(rig, {"ci.yml": ONE_AT_A_TIME + native("ci", jobs, ON_LABELS)})
    pull = repo.open_pull_request()
    await rig.advance(20)
    pull.label("bug")
    await rig.finish()
    assert (states(pull), conclusions(pull)) == (["cancelled", "success"], [conclusion])


@pytest.mark.parametrize("group", ["", ONE_AT_A_TIME])
async def test_a_job_that_became_due_is_not_lost_among_the_runs_of_labels(rig, group):
    on_open = when(f"github.event.action != 'labeled' && !contains({PR}.title, 'WIP')")
    jobs = job("plan") + job("test", needs="plan", if_=on_open)
    repo = await watch(rig, {"ci.yml": group + native("ci", jobs, ON_LABELS)})
    pull = repo.open_pull_request(title="WIP", labels=["bug"])
    await rig.advance(1)
    pull.edit_title("Done")
    await rig.finish()
    assert not was_ever_green(pull)


async def test_labels_that_cancel_each_others_skipping_runs_block_nothing(rig):
    deploy = job("deploy", if_=when("github.event.label.name == 'deploy'"))
    workflow = ONE_AT_A_TIME + native("ci", deploy, "{pull_request: {types: [labeled]}}")
    pull = await finished(rig, await watch(rig, LINT | {"ci.yml": workflow}))
    pull.label("a", "b", "c")
    await rig.finish()
    assert pull.check().conclusion == "success"


@pytest.mark.parametrize("summary", ["", ALL_GREEN])
async def test_a_push_run_that_its_twin_cancelled_does_not_count(rig, summary):
    jobs = job("linux") + job("win") + summary
    repo = await watch(rig, {"ci.yml": ONE_AT_A_TIME + native("ci", jobs, "[push, pull_request]")})
    repo.fail_jobs(lambda each: each.name == "all-green" and each.run.event == "push")
    pull = await finished(rig, repo)
    assert sorted(run.state for run in repo.runs) == ["cancelled", "success"]
    assert conclusions(pull) == ["success"]


async def test_a_persons_cancel_ends_with_a_newer_run(rig):
    repo = await watch(rig, {"ci.yml": native("ci", job("unit"), ON_LABELS)})
    pull = repo.open_pull_request()
    await rig.advance(30)
    await say(rig, pull, "/ci cancel")
    pull.label("bug")
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["cancelled", "success"], "success")


# 4 and 5. Harmless failures, and no conclusion before they are known to be


@pytest.mark.parametrize("flag", ["true", when("vars.STRICT != 'yes'")])
async def test_continue_on_error_never_ejects_from_the_queue(rig, repository_with, flag):
    repo = await repository_with(job("stable") + job("nightly", continue_on_error=flag))
    repo.set_duration("stable", 30 * MINUTE)
    repo.set_duration("nightly", 2 * MINUTE)
    repo.fail_jobs("nightly")
    repo.use_merge_queue("CI")
    pull = await finished(rig, repo)
    group = pull.enqueue()
    await rig.finish()
    assert (conclusions(pull), group.state) == (["success"], "merged")
    assert "failure" not in [each.conclusion for each in repo.check_writes]


async def test_a_summary_job_does_not_prevent_a_retry(rig, repository_with):
    jobs = job("linux") + job("win", "windows-2022") + ALL_GREEN
    repo = await repository_with(jobs, "retry: {rules: [{job: win}]}")
    repo.flaky_jobs("win")
    repo.flaky_jobs("all-green")
    pull = await finished(rig, repo)
    assert (len(repo.reruns), conclusions(pull)) == (1, ["success"])


async def test_a_summary_job_that_fails_by_itself_blocks(rig, repository_with):
    repo = await repository_with(job("linux") + job("win") + ALL_GREEN)
    repo.fail_jobs("all-green")
    assert conclusions(await finished(rig, repo)) == ["failure"]


async def test_an_optional_job_is_shown_and_does_not_block(rig, repository_with):
    jobs = job("linux") + job("win", "windows-2022") + ALL_GREEN
    repo = await repository_with(jobs, "failures: {optional: [win]}")
    repo.fail_jobs("win")
    repo.fail_jobs("all-green")
    pull = await finished(rig, repo)
    assert set(pull.verdicts.values()) == {"success"}
    assert "Optional jobs" in pull.check().summary


async def test_optional_jobs_alone_are_no_evidence(rig):
    repo = await watch(rig, LINT, "failures: {optional: ['*']}")
    repo.fail_jobs("*")
    assert conclusions(await finished(rig, repo)) == ["failure"]


# 6. Every wait names its cause


async def test_a_wait_for_a_reviewer_is_named_and_does_not_time_out(rig):
    repo = await watch(rig, {"ci.yml": native("ci", job("test", environment="gpu"))})
    repo.protect_environment("gpu")
    pull = repo.open_pull_request()
    await rig.advance(30 * HOUR)
    assert conclusions(pull) == []
    assert "waits for a reviewer" in pull.check().summary
    repo.approve_environment("gpu")
    await rig.finish()
    assert conclusions(pull) == ["success"]


async def test_a_wait_for_a_concurrency_group_is_named(rig):
    repo = await watch(rig, {"ci.yml": "concurrency: lab\n" + native("ci", job("test"))})
    repo.set_duration("test", 2 * HOUR)
    _, second = repo.open_pull_request(), repo.open_pull_request()
    await rig.advance(10 * MINUTE)
    assert "concurrency group" in second.check().summary


async def test_a_job_that_waits_for_all_checks_gets_a_warning(rig):
    gate = "  gate: {runs-on: linux, steps: [{uses: poseidon/wait-for-status-checks@v0.6.0}]}\n"
    pull = await finished(rig, await watch(rig, LINT | {"gate.yml": native("Gate", gate)}))
    assert "`gate.yml` waits for all other checks" in pull.check().summary


async def test_a_marker_that_skips_ci_is_named_at_once(rig):
    pull = (await watch(rig, LINT)).open_pull_request(message="Tidy [skip ci]")
    await rig.advance(3 * MINUTE)
    assert conclusions(pull) == ["failure"]
    assert "`[skip ci]`" in pull.check().summary


async def test_a_renamed_workflow_is_awaited_by_its_new_name_and_a_deleted_one_says_so(rig):
    repo = await watch(rig, LINT | {"tests.yml": native("Tests", job("test"))})
    renamed = await finished(rig, repo, renamed={path("lint.yml"): path("style.yml")})
    assert conclusions(renamed) == ["success"]
    deleted = repo.open_pull_request({path("lint.yml"): None})
    await rig.advance(3 * MINUTE)
    assert "this change removes it" in deleted.check().summary


async def test_after_a_retarget_the_summary_says_which_base_was_tested(rig):
    repo = await watch(rig, LINT)
    repo.create_branch("release")
    pull = await finished(rig, repo)
    pull.retarget("release")
    await rig.advance(10 * MINUTE)
    assert "tested against `main`" in pull.check().summary


async def test_a_label_that_the_config_gained_later_is_not_ignored(rig):
    files = {"ci.yml": dispatchable("ci", job("test")), "gpu.yml": dispatchable("gpu", job("gpu"))}
    repo = await watch(rig, files, "workflows: {ci.yml: {on: pull_request}}")
    pull = await finished(rig, repo)
    repo.commit({CONFIG: "workflows: {ci.yml: {on: pull_request}, gpu.yml: {on: {label: gpu}}}"})
    pull.label("gpu")
    await rig.finish()
    assert pull.check().conclusion is None
    assert "The label `gpu` starts `gpu.yml`" in pull.check().summary


# `require`

FOLLOWER = "{workflow_run: {workflows: [Lint], types: [completed]}}"
TITLE = "run-name: Tests of ${{ github.event.workflow_run.head_sha }}\n"


@pytest.mark.parametrize("lost", [False, True])
@pytest.mark.parametrize("on", ["pull_request_target", FOLLOWER])
async def test_other_triggers_count_only_when_required(rig, on, lost):
    workflows = LINT | {"tests.yml": TITLE + native("Tests", job("test"), on)}
    repo = await watch(rig, workflows)
    repo.set_duration("*", 5 * MINUTE)
    repo.fail_jobs("test", times=2)
    pull = await finished(rig, repo)
    assert conclusions(pull) == ["success"]
    assert "`require: [tests.yml]`" in pull.check().summary

    repo.commit({CONFIG: "require: [tests.yml]"})
    if lost:
        rig.github.faults.drop_webhooks("workflow_*")
    pull = repo.open_pull_request()
    await rig.advance(2 * HOUR)
    assert conclusions(pull) == ["failure"]
    await say(rig, pull, "/ci retry")
    await rig.advance(2 * HOUR)
    assert pull.check().conclusion == "success"


async def test_a_required_copy_is_waited_for_however_long_it_takes(rig):
    copied = native("pr", job("test"), "{push: {branches: ['pull-request/*']}}")
    repo = await watch(rig, LINT | {"pr.yml": copied}, "require: [pr.yml]")
    pull = repo.open_pull_request(fork=True)
    await rig.advance(30 * HOUR)
    assert (conclusions(pull), "`require` lists it" in pull.check().summary) == ([], True)
    repo.create_branch("pull-request/1", at=pull.head)
    await rig.finish()
    assert conclusions(pull) == ["success"]


async def test_a_required_push_workflow_keeps_its_path_filter(rig):
    tests = native("Tests", job("test"), "{push: {paths: ['src/**']}}")
    repo = await watch(rig, LINT | {"tests.yml": tests}, "require: [tests.yml]")
    assert conclusions(await finished(rig, repo, changed=["docs/a.md"])) == ["success"]


async def test_a_required_workflow_cannot_skip_itself_but_its_path_filter_holds(rig):
    on = "{pull_request_target: {paths: ['src/**']}}"
    workflows = LINT | {"tests.yml": native("Tests", job("test", if_="false"), on)}
    repo = await watch(rig, workflows, "require: [tests.yml]")
    assert not was_ever_green(await finished(rig, repo, changed=["src/a.py"]))
    assert conclusions(await finished(rig, repo, changed=["docs/a.md"])) == ["success"]
