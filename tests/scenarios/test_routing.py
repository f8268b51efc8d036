"""Workflows that GitHub starts, and that ask for their runners in a routing job."""

import pytest

from shunter.fleet.routing import CHECK_NAME
from shunter.migrate.routing_workflow import routing_workflow
from tests.scenarios.project import MINUTE, finished, job, native, say, started, watch
from tests.scenarios.test_tables import FAILOVER, ROLLED_OUT, RUNNERS, wired


def route(name="shunter-route", given=""):
    uses = "uses: ./.github/workflows/shunter-route.yml"
    return f"  {name}: {{{uses}, permissions: {{checks: read}}, with: {{{given}}}}}\n"


LINUX = wired("ubuntu-latest", table="needs.shunter-route.outputs.runners")
JOBS = route() + job("unit", LINUX, needs="shunter-route")
EVENTS = "{pull_request: , merge_group: , push: {branches: [main, release], tags: ['*']}}"


async def project(rig, more="", **workflows):
    rig.github.set_permission("contents", "read")
    files = {"ci.yml": native("CI jobs", JOBS, EVENTS), "shunter-route.yml": routing_workflow()}
    files |= {f"{name}.yml": text for name, text in workflows.items()}
    return await watch(rig, files, RUNNERS + more)


def used(run):
    """The runner of `unit` in each attempt."""
    return [job.labels[0] for job in run.all_jobs if job.name == "unit"]


async def test_a_label_picks_the_fleet_with_no_dispatch(rig):
    repo = await project(rig)
    plain, moved = await finished(rig, repo), await finished(rig, repo, labels=["runner/big"])
    assert [used(run) for run in repo.runs] == [["ubuntu-latest"], ["linux-8core"]]
    assert (repo.dispatches, plain.verdicts["CI"], moved.verdicts["CI"]) == ([], *["success"] * 2)
    assert "`ci.yml` on `big` runners" in moved.check().summary
    assert [each.name for each in moved.check_writes].count(CHECK_NAME) == 1


@pytest.mark.parametrize(
    ("seconds", "attempts"), [(3, ["linux-8core"]), (60, ["ubuntu-latest", "linux-8core"])]
)
async def test_a_later_label_restarts_the_run_only_if_it_had_its_answer(rig, seconds, attempts):
    pull = (await project(rig)).open_pull_request()
    await rig.advance(seconds)
    pull.label("runner/big")
    await rig.finish()
    assert ([used(run) for run in pull.runs], pull.verdicts["CI"]) == ([attempts], "success")


async def test_the_check_names_the_fleet_that_a_finished_run_used(rig):
    pull = await finished(rig, await project(rig), labels=["runner/big"])
    pull.unlabel("runner/big")
    await rig.finish()
    assert used(pull.runs[0]) == ["linux-8core"]
    assert "`ci.yml` ran on `big` runners" in pull.check().summary


async def test_ci_runs_while_the_app_is_down_and_the_check_says_where(rig):
    repo = await project(rig, ROLLED_OUT)
    await rig.stop_server()
    pull = await finished(rig, repo)
    await rig.start_server()
    await rig.advance(40 * MINUTE)
    assert (used(pull.runs[0]), pull.verdicts["CI"]) == (["ubuntu-latest"], "success")
    assert "big" not in pull.check().summary


async def test_a_stranger_gets_the_default_runners_until_approval(rig):
    repo = await project(rig, ROLLED_OUT)
    repo.set_duration("unit", 30 * MINUTE)
    pull = await started(rig, repo, fork=True, author="stranger", labels=["runner/big"])
    assert used(pull.runs[0]) == ["ubuntu-latest"]
    assert f"/ci approve {pull.head}" in pull.check().summary
    await say(rig, pull, f"/ci approve {pull.head}")
    await rig.finish()
    pull.push()
    await rig.finish()
    assert [used(run) for run in pull.runs] == [["ubuntu-latest", "linux-8core"], ["ubuntu-latest"]]
    assert pull.verdicts["CI"] == "success"


async def test_failover_never_takes_a_stranger_to_another_fleet(rig):
    slow = native(
        "CI jobs",
        route()
        + job(
            "unit", wired("gpu", table="needs.shunter-route.outputs.runners"), needs="shunter-route"
        ),
    )
    more = "    spare: {gpu: own-gpu}\n  failover: {queued_over: 30m, fallback: spare}\n"
    repo = await project(rig, more, ci=slow)
    rig.github.runners.starve("gpu")
    stranger = repo.open_pull_request(fork=True, author="stranger")
    member = await finished(rig, repo)
    assert (used(stranger.runs[0]), used(member.runs[0])) == (["gpu"], ["gpu", "own-gpu"])


async def test_the_queue_trunk_other_branches_and_tags_are_answered(rig):
    repo = await project(rig, ROLLED_OUT)
    pull = await finished(rig, repo)
    pull.enqueue()
    await rig.finish()
    repo.commit({"a": "1"})
    repo.create_branch("release")
    repo.create_tag("v1")
    await rig.finish()
    assert {(run.event, run.branch.partition("/")[0]) for run in repo.runs} >= {
        ("merge_group", "gh-readonly-queue"),
        *(("push", name) for name in ("main", "release", "v1")),
    }
    assert {tuple(used(run)) for run in repo.runs} == {("linux-8core",)}


async def test_trunk_takes_only_experiments_for_all_branches(rig):
    repo = await project(rig, "  experiments: {big: {rollout_perc: 100}}\n")
    repo.commit({"a": "1"})
    await rig.finish()
    assert used(repo.runs[-1]) == ["ubuntu-latest"]


async def test_each_call_gets_the_answer_to_its_own_question(rig):
    jobs = JOBS + route("careful", "opt_out_experiments: big")
    jobs += job("release", LINUX.replace("shunter-route", "careful"), needs="careful")
    pull = await finished(rig, await project(rig, ROLLED_OUT, ci=native("CI jobs", jobs)))
    runners = {job.name: job.labels[0] for job in pull.runs[0].jobs}
    assert (runners["unit"], runners["release"]) == ("linux-8core", "ubuntu-latest")


@pytest.mark.parametrize("on_trunk", [False, True])
async def test_a_starved_run_moves_once_and_new_ones_keep_away(rig, on_trunk):
    repo = await project(rig, ROLLED_OUT + FAILOVER)
    rig.github.runners.starve("linux-8core")
    for number in range(2):
        repo.commit({"a": str(number)}) if on_trunk else repo.open_pull_request()
        await rig.advance(50 * MINUTE)
    repo.create_tag("v1")
    await rig.finish()
    assert [used(run) for run in repo.runs] == [
        ["linux-8core", "ubuntu-latest"],
        *[["ubuntu-latest"]] * 2,
    ]
    assert {run.state for run in repo.runs} == {"success"}
    ci = [each.conclusion for each in repo._repo.check_writes if each.name == "CI"]
    assert set(ci) == {None, "success"}


async def test_a_run_is_not_cancelled_before_its_new_answer_is_posted(rig):
    repo = await project(rig, ROLLED_OUT + FAILOVER)
    rig.github.runners.starve("linux-8core")
    pull = await started(rig, repo)
    rig.github.faults.fail(
        lambda call: call.method == "POST" and (call.body or {}).get("name") == CHECK_NAME, times=3
    )
    await rig.advance(50 * MINUTE)
    await rig.restart()
    await rig.finish()
    assert (used(pull.runs[0]), pull.verdicts["CI"]) == (
        ["linux-8core", "ubuntu-latest"],
        "success",
    )


async def test_a_repository_with_no_routing_job_gets_no_such_check(rig):
    repo = await watch(rig, {"ci.yml": native("CI jobs", job("unit"))}, RUNNERS + ROLLED_OUT)
    assert CHECK_NAME not in (await finished(rig, repo)).verdicts


async def test_a_move_in_the_queue_never_shows_the_cancelled_attempt_as_a_failure(rig):
    jobs = JOBS + job("all-green", "slim", needs="unit", if_="always()")
    repo = await project(rig, ROLLED_OUT + FAILOVER, ci=native("CI jobs", jobs, EVENTS))
    pull = await finished(rig, repo)
    repo.fail_jobs("all-green", times=1)
    rig.github.runners.starve("linux-8core")
    group = pull.enqueue()
    await rig.finish()
    assert used(repo.runs[-1]) == ["linux-8core", "ubuntu-latest"]
    assert {each.conclusion for each in group.check_writes if each.name == "CI"} == {
        None,
        "success",
    }


async def test_a_routing_job_alone_is_no_evidence(rig):
    jobs = route() + job("unit", LINUX, needs="shunter-route", if_="false")
    pull = await finished(rig, await project(rig, "require: [ci.yml]\n", ci=native("CI", jobs)))
    assert (pull.runs[0].state, pull.verdicts["CI"]) == ("success", "failure")
