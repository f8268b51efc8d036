import pytest

from shunter import Lane
from shunter.ci.fleet_storage import FleetStorage
from shunter.ci.storage import Storage
from tests.scenarios.project import (
    CONFIG,
    FLEET,
    HOUR,
    MINUTE,
    PULL_JOBS,
    RUNNERS,
    config,
    create,
    dispatchable,
    finished,
    fleets,
    job,
    native,
    path,
    say,
    started,
    states,
    was_ever_green,
)


def failover(**keys):
    keys = {"queued_over": "30m", "probe_percent": 0} | keys
    return RUNNERS + f"  failover: {keys}\n"


async def starving(rig, pattern="lf.*", *, workflows=None, **keys):
    rig.github.runners.starve(pattern)
    return await create(rig, runners=failover(**keys), workflows=workflows)


async def after_a_move(rig, repo):
    pull = await started(rig, repo, author="mira")
    await rig.run_until(lambda: len(pull.dispatches) == 2, within=2 * HOUR)
    await rig.advance(MINUTE)
    return pull


async def report(rig, repo):
    return await FleetStorage(rig.server.services.store, repo.id).report(rig.clock.now())


async def conditions(rig, repo):
    return {name: label.condition for name, label in (await report(rig, repo)).labels.items()}


async def test_a_stuck_run_is_moved_once_and_ends_green(rig):
    repo = await starving(rig)
    pull = await started(rig, repo, author="mira")
    await rig.advance(27 * MINUTE)
    assert fleets(pull) == ["lf."]
    await rig.advance(2 * MINUTE)
    assert fleets(pull) == ["lf.", ""]
    await rig.finish()

    assert (fleets(pull), states(pull)) == (["lf.", ""], ["cancelled", "success"])
    assert set(pull.verdicts.values()) == {"success"}
    assert {each.conclusion for each in pull.check_writes} == {None, "success"}
    reason = "because no runner picked up lf.linux.large, lf.windows.large."
    assert reason in pull.check().summary
    await say(rig, pull, "/ci why")
    assert reason in pull.replies[0]
    services = rig.server.services
    trail = await Storage(services.store, repo.id).audit(Lane.of_pull(repo.id, pull.number))
    assert [reason in entry.text for entry in trail if entry.kind == "failover"] == [True]
    assert services.metrics.registry.get_sample_value("shunter_failovers_total") == 1
    (move,) = (await report(rig, repo)).moves
    assert (move.pull, move.workflow, move.source, move.target) == (1, "pull.yml", "lf.", "")


async def test_without_failover_the_check_names_the_labels(rig):
    rig.github.runners.starve("lf.*")
    pull = await finished(rig, await create(rig), author="mira")
    assert (fleets(pull), was_ever_green(pull)) == (["lf."], False)
    assert pull.check().title == "No runner picks up lf.linux.large, lf.windows.large"


async def test_nothing_bounces_when_every_fleet_is_starved(rig):
    repo = await starving(rig, "*")
    first = await started(rig, repo, author="mira")
    await rig.advance(2 * HOUR)
    second = await started(rig, repo, author="mira")
    await rig.advance(6 * HOUR)
    # Nothing was known of the fallback when the first one moved.
    assert (fleets(first), fleets(second)) == (["lf.", ""], ["lf."])
    assert "no runner picks up `linux.large`, `windows.large` either" in second.check().summary

    rig.github.runners.restore("*")
    rig.github.runners.starve("lf.*")
    await rig.finish()
    assert (fleets(first), first.check().conclusion) == (["lf.", ""], "success")
    assert second.check().conclusion == "success"


async def test_a_run_moves_when_the_fallback_comes_back(rig):
    repo = await starving(rig)
    rig.github.runners.starve("linux.*")
    await started(rig, repo)
    pull = await started(rig, repo, author="mira")
    await rig.advance(HOUR)
    assert fleets(pull) == ["lf."]
    rig.github.runners.restore("linux.*")
    await rig.advance(5 * MINUTE)
    assert fleets(pull) == ["lf.", ""]


@pytest.mark.parametrize("runner", ["linux.gpu", "lf.linux.gpu"])
async def test_a_label_that_would_not_change_moves_nothing(rig, runner):
    jobs = job("build", f"{FLEET}linux.large") + job("gpu-build", runner)
    repo = await starving(rig, "*.gpu", workflows={"pull.yml": dispatchable("pull", jobs)})
    pull = await finished(rig, repo, author="mira")
    later = await started(rig, repo, author="mira")
    assert (fleets(pull), fleets(later)) == (["lf."], ["lf."])
    assert f"it would need `{runner}` there too" in pull.check().summary


async def test_new_runs_avoid_the_fleet_only_if_they_need_a_starved_label(rig):
    repo = await starving(rig, "lf.windows.*")
    await after_a_move(rig, repo)
    pull = await finished(rig, repo, author="mira", labels=["ciflow/trunk"])
    assert {each.workflow: each.inputs["label-type"] for each in pull.dispatches} == {
        "pull.yml": "",
        "trunk.yml": "lf.",
    }
    assert states(pull) == ["success", "success"]
    assert "lf.windows.large had been starved" in pull.check().summary


MATRIX = """\
name: build
on:
  workflow_call:
    inputs: {matrix: {type: string}}
    outputs: {matrix: {value: "${{ jobs.build.outputs.matrix }}"}}
jobs:
  build:
    runs-on: linux.large
    outputs: {matrix: "${{ steps.filter.outputs.test-matrix }}"}
    steps: [{id: filter, uses: ./filter, with: {test-matrix: "${{ inputs.matrix }}"}}]
"""
THROUGH_A_MATRIX = f"""\
  build:
    uses: ./.github/workflows/_build.yml
    with:
      matrix: '{{"include": [{{"runner": "{FLEET}linux.gpu"}}]}}'
""" + job(
    "test",
    "${{ matrix.runner }}",
    needs="build",
    strategy='{matrix: "${{ fromJSON(needs.build.outputs.matrix) }}"}',
)


async def test_a_label_that_comes_through_a_test_matrix(rig):
    workflows = {"pull.yml": dispatchable("pull", THROUGH_A_MATRIX), "_build.yml": MATRIX}
    workflows["trunk.yml"] = dispatchable("trunk", THROUGH_A_MATRIX)
    repo = await starving(rig, workflows=workflows)
    first = await after_a_move(rig, repo)
    second = await finished(rig, repo, author="mira", labels=["ciflow/trunk"])
    assert (fleets(first), fleets(second)) == (["lf.", ""], ["", ""])


async def test_a_label_that_the_files_do_not_show_is_learnt_from_the_first_move(rig):
    jobs = job("test", FLEET + "${{ vars.RUNNER }}")
    repo = await starving(rig, workflows={"pull.yml": dispatchable("pull", jobs)})
    repo.set_variable("RUNNER", "linux.secret")
    first = await after_a_move(rig, repo)
    second = await finished(rig, repo, author="mira")
    assert (fleets(first), fleets(second)) == (["lf.", ""], [""])


async def test_a_configured_fallback_takes_the_default_fleets_runs(rig):
    repo = await starving(rig, "linux.*", fallback="lf.")
    pull = await finished(rig, repo)
    assert (fleets(pull), pull.check().conclusion) == (["", "lf."], "success")


async def test_a_workflow_is_not_moved_to_a_fleet_that_it_opts_out_of(rig):
    rig.github.runners.starve("linux.*")
    plan = "workflows:\n  pull.yml: {on: {pull_request: }, opt_out_experiments: [lf]}\n"
    pull = await finished(rig, await create(rig, plan=plan, runners=failover(fallback="lf.")))
    assert fleets(pull) == [""]


async def test_a_chosen_fleet_is_kept_with_a_warning(rig):
    repo = await starving(rig)
    labelled = await started(rig, repo, labels=["runner/lf"])
    await rig.advance(HOUR)
    commanded = await started(rig, repo)
    await say(rig, commanded, "/ci runners lf")
    await rig.advance(HOUR)
    assert (fleets(labelled), fleets(commanded)) == (["lf."], ["", "lf."])
    for pull in (labelled, commanded):
        assert "its fleet was chosen by a label or a command" in pull.check().summary


@pytest.mark.parametrize("command", ["/ci retry", "/ci run"])
async def test_running_it_again_after_a_move_stays_on_the_fallback(rig, command):
    repo = await starving(rig)
    repo.fail_jobs("win-build")
    pull = await finished(rig, repo, author="mira")
    await rig.advance(5 * HOUR)  # by now, nothing says that the fleet is starved
    await say(rig, pull, command)
    await rig.finish()
    assert "lf." not in fleets(pull)[1:]
    assert len(pull.dispatches) + len(repo.reruns) == 3


async def test_a_choice_that_comes_and_goes_does_not_undo_a_move(rig):
    pull = await after_a_move(rig, await starving(rig))
    await say(rig, pull, "/ci runners -lf")
    await say(rig, pull, "/ci runners auto")
    await rig.finish()
    assert (fleets(pull), states(pull)) == (["lf.", ""], ["cancelled", "success"])


async def test_a_cancelled_pull_request_is_not_revived(rig):
    repo = await starving(rig)
    rig.github.faults.fail("POST */cancel", 500, times=None)
    pull = await started(rig, repo, author="mira")
    await say(rig, pull, "/ci cancel")
    await rig.advance(HOUR)
    assert fleets(pull) == ["lf."]


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("request_", ["POST */dispatches", "POST */cancel", "GET */jobs"])
async def test_a_move_happens_once_through_errors_and_restarts(rig, request_, after):
    repo = await starving(rig)
    pull = await started(rig, repo, author="mira")
    await rig.advance(27 * MINUTE)
    rig.github.faults.fail(request_, 502, after=after)
    for _ in range(4):
        await rig.restart()
        await rig.advance(30)
    await rig.finish()
    assert list(zip(fleets(pull), states(pull), strict=True)) == [
        ("lf.", "cancelled"),
        ("", "success"),
    ]
    assert len((await report(rig, repo)).moves) == 1


@pytest.mark.parametrize("lost", ["workflow_job.in_progress", "workflow_job.*"])
async def test_lost_webhooks_move_nothing(rig, lost):
    repo = await create(rig, runners=failover())
    rig.github.faults.drop_webhooks(lost, logged=False)
    pull = await finished(rig, repo, author="mira")
    assert (fleets(pull), pull.check().conclusion) == (["lf."], "success")
    assert not any("No runner" in each.title for each in pull.check_writes)


async def test_a_stuck_run_is_found_with_no_job_webhook_at_all(rig):
    repo = await starving(rig)
    rig.github.faults.drop_webhooks("workflow_job.*", logged=False)
    pull = await finished(rig, repo, author="mira")
    assert (fleets(pull), pull.check().conclusion) == (["lf.", ""], "success")


@pytest.mark.parametrize("runners", [RUNNERS, failover(queued_over="15m")], ids=["off", "on"])
async def test_a_long_but_moving_queue_is_not_starved(rig, runners):
    workflows = {"pull.yml": dispatchable("pull", job("build", f"{FLEET}linux.large"))}
    repo = await create(rig, runners=runners, workflows=workflows)
    repo.set_duration("*", 10 * MINUTE)
    rig.github.runners.set_capacity("lf.*", 1)
    pulls = [repo.open_pull_request(author="mira") for _ in range(6)]
    await rig.finish()
    assert [fleets(pull) for pull in pulls] == [["lf."]] * 6
    assert not any("No runner" in each.title for each in repo.check_writes)
    assert (await report(rig, repo)).fleets["lf."].total.p95 == pytest.approx(50 * MINUTE, rel=0.1)


@pytest.mark.parametrize(("outage", "expected"), [(False, ["lf."]), (True, ["lf.", ""])])
async def test_a_pool_full_of_long_jobs_is_judged_when_one_ends(rig, outage, expected):
    workflows = {"pull.yml": dispatchable("pull", job("build", f"{FLEET}linux.large"))}
    repo = await create(rig, runners=failover(), workflows=workflows)
    repo.set_duration("*", HOUR)
    rig.github.runners.set_capacity("lf.*", 3)
    for _ in range(4):
        last = await started(rig, repo, author="mira")
    if outage:
        rig.github.runners.starve("lf.*")
    await rig.advance(HOUR)
    assert fleets(last) == expected


async def test_moves_are_limited_per_minute(rig):
    repo = await starving(rig, moves_per_minute=2)
    pulls = [repo.open_pull_request(author="mira") for _ in range(5)]
    await rig.advance(40 * MINUTE)
    assert [fleets(pull) for pull in pulls] == [["lf.", ""]] * 5
    times = sorted(move.at for move in (await report(rig, repo)).moves)
    assert [round((each - times[0]) / MINUTE) for each in times] == [0, 0, 1, 1, 2]


async def test_a_probe_waits_in_full_and_is_then_moved(rig):
    repo = await starving(rig, probe_percent=100)
    await after_a_move(rig, repo)
    probe = await started(rig, repo, author="mira")
    await rig.advance(25 * MINUTE)
    assert fleets(probe) == ["lf."]
    assert "has runners again" in probe.check().summary
    await rig.advance(5 * MINUTE)
    assert fleets(probe) == ["lf.", ""]


async def test_traffic_returns_gradually_once_a_job_starts(rig):
    workflows = {"pull.yml": dispatchable("pull", job("build", f"{FLEET}linux.large"))}
    repo = await starving(rig, workflows=workflows, recovery="1h")
    await after_a_move(rig, repo)
    rig.github.runners.restore("lf.*")

    async def on_the_fleet():
        pulls = [repo.open_pull_request(author="mira") for _ in range(10)]
        await rig.advance(MINUTE)
        return sum(fleets(pull) == ["lf."] for pull in pulls)

    assert await on_the_fleet() == 0
    await started(rig, repo, labels=["runner/lf"])
    await rig.advance(30 * MINUTE)
    assert (await conditions(rig, repo))["lf.linux.large"] == "recovering"
    assert 0 < await on_the_fleet() < 10
    await rig.advance(30 * MINUTE)
    assert await on_the_fleet() == 10


async def test_turning_failover_on_frees_runs_that_are_stuck_already(rig):
    rig.github.runners.starve("lf.*")
    repo = await create(rig)
    pull = await started(rig, repo, author="mira")
    await rig.advance(HOUR)
    repo.commit({CONFIG: config(runners=failover())})
    await rig.finish()
    assert (fleets(pull), pull.check().conclusion) == (["lf.", ""], "success")


async def test_a_merge_group_is_moved_and_is_never_a_probe(rig):
    runners = failover(probe_percent=100).replace("rollout_perc: 0", "rollout_perc: 100")
    repo = await create(rig, runners=runners)
    first, second = await finished(rig, repo), await finished(rig, repo, changed=["b.c"])
    rig.github.runners.starve("lf.*")
    first.enqueue()
    await rig.advance(35 * MINUTE)
    second.enqueue()
    await rig.advance(5 * MINUTE)
    queued = [each for each in repo.dispatches if "gh-readonly-queue" in each.ref]
    assert [each.inputs["label-type"] for each in queued] == ["lf.", "", ""]


async def test_a_healthy_day_costs_no_more_calls_with_failover(rig):
    calls = []
    for name, runners in (("example/off", RUNNERS), ("example/on", failover())):
        repo = await create(rig, runners=runners, name=name)
        await finished(rig, repo, author="mira")
        calls.append(len(rig.github.calls_to(f"* /repos/{name}/actions/*")))
    assert calls[0] == calls[1] > 0


ALL_LF = """\
runners:
  experiments: {lf: {rollout_perc: 100, all_branches: true}}
  failover: {queued_over: 30m, probe_percent: 0}
"""
TYPO = {path("pull.yml"): dispatchable("pull", PULL_JOBS + job("new-build", f"{FLEET}linux.tpyo"))}


async def typo_then_closed(rig, repo):
    rig.github.runners.starve("*tpyo")
    bad = await started(rig, repo, files=TYPO)
    await rig.advance(35 * MINUTE)
    bad.close()
    await rig.advance(10 * MINUTE)


async def test_one_pull_requests_typo_diverts_no_other(rig):
    repo = await create(rig, runners=ALL_LF)
    await typo_then_closed(rig, repo)
    other = await started(rig, repo)
    assert fleets(other) == ["lf."]


async def test_one_pull_requests_typo_leaves_trunk_alone(rig):
    rig.github.set_permission("actions_variables", "write")
    repo = await create(rig, runners=ALL_LF + "  variable: RUNNER_PREFIX\n")
    await rig.advance(5 * MINUTE)
    assert repo.variables == {"RUNNER_PREFIX": "lf."}
    rig.github.runners.starve("*tpyo")
    await started(rig, repo, fork=True, files={path("x.yml"): native("x", job("a", "lf.tpyo"))})
    await rig.advance(10 * HOUR)
    assert repo.variables == {"RUNNER_PREFIX": "lf."}


async def test_a_label_dead_on_both_fleets_does_not_hold_trunk_on_a_dead_fleet(rig):
    rig.github.set_permission("actions_variables", "write")
    repo = await create(rig, runners=ALL_LF + "  variable: RUNNER_PREFIX\n")
    rig.github.runners.starve("*tpyo")
    await started(rig, repo, files=TYPO)
    await rig.advance(70 * MINUTE)
    rig.github.runners.starve("lf.*")
    await started(rig, repo)
    await rig.advance(40 * MINUTE)
    later = await started(rig, repo)
    assert (repo.variables, fleets(later)) == ({}, [""])


async def test_a_workflow_is_not_moved_to_a_fleet_that_it_is_not_eligible_for(rig):
    rig.github.runners.starve("linux.*")
    plan = "workflows:\n  pull.yml: {on: {pull_request: }, eligible_experiments: [other]}\n"
    runners = "runners:\n  experiments: {lf: {}}\n  failover: {queued_over: 30m, fallback: lf.}\n"
    pull = await started(rig, await create(rig, plan=plan, runners=runners))
    await rig.advance(40 * MINUTE)
    assert fleets(pull) == [""]


async def test_turning_failover_on_respects_queued_over(rig):
    rig.github.runners.starve("lf.*")
    repo = await create(rig)
    pull = await started(rig, repo, author="mira")
    await rig.advance(20 * MINUTE)
    repo.commit({CONFIG: config(runners=failover(queued_over="3h"))})
    await rig.advance(30 * MINUTE)
    assert fleets(pull) == ["lf."]


async def test_a_stuck_run_whose_queued_webhook_vanished_is_moved(rig):
    jobs = job("build", f"{FLEET}linux.large") + job("test", f"{FLEET}linux.gpu", needs="build")
    rig.github.runners.starve("lf.linux.gpu")
    repo = await create(rig, runners=failover(), workflows={"pull.yml": dispatchable("pull", jobs)})
    pull = await started(rig, repo, author="mira")
    rig.github.faults.drop_webhooks("workflow_job.queued", times=1)
    await rig.advance(8 * HOUR)
    assert fleets(pull) == ["lf.", ""]


async def test_a_label_for_another_experiment_does_not_pin_the_fleet(rig):
    rig.github.runners.starve("lf.*")
    runners = (
        "runners:\n  experiments: {lf: {rollout_perc: 100}, ami: {rollout_perc: 0}}\n"
        "  labels: {no-ami: -ami}\n  failover: {queued_over: 30m}\n"
    )
    pull = await started(rig, await create(rig, runners=runners), labels=["no-ami"])
    await rig.advance(HOUR)
    assert fleets(pull) == ["lf.", ""]


async def test_a_failure_before_a_move_stays_visible(rig):
    rig.github.runners.starve("lf.linux.*")
    repo = await create(rig, runners=failover())
    repo.set_duration("win-build", 5 * MINUTE)
    repo.fail_jobs("win-build", times=1)
    pull = await finished(rig, repo, author="mira")
    assert "win-build" in pull.check().summary
