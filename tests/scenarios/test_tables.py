"""Fleets that replace runners by a table, for workflows that Shunter dispatches."""

import json

from shunter.ci.fleet_storage import FleetStorage
from tests.scenarios.project import HOUR, MINUTE, create, dispatchable, finished, job, say, started


def wired(key, runs_on=None, table="inputs.runners"):
    """The `runs-on` that `shunter migrate` writes."""
    default = f"fromJSON('{json.dumps(runs_on)}')" if runs_on else f"'{key}'"
    return json.dumps(f"${{{{ fromJSON({table} || '{{}}')['{key}'] || {default} }}}}")[1:-1]


JOBS = (
    job("unit", wired("ubuntu-latest"))
    + job("gpu", wired("gpu,self-hosted", ["self-hosted", "gpu"]))
    + job("image", wired("group=builders", {"group": "builders"}))
)
WORKFLOWS = {
    "pull.yml": dispatchable("pull", JOBS, inputs=("runners",)),
    "mac.yml": dispatchable("mac", job("unit", wired("macos-15")), inputs=("runners",)),
}
PLAN = "workflows: {pull.yml: {on: pull_request}, mac.yml: {on: pull_request}}\n"
RUNNERS = """\
runners:
  labels: {runner/big: big}
  fleets:
    big:
      ubuntu-latest: linux-8core
      self-hosted,gpu: [self-hosted, h100]
      group=builders: {group: overflow}
"""
ROLLED_OUT = "  experiments: {big: {rollout_perc: 100, all_branches: true}}\n"
FAILOVER = "  failover: {queued_over: 30m, probe_percent: 0}\n"
USUAL = [("ubuntu-latest",), ("self-hosted", "gpu"), ("group=builders",)]
BIG = [("linux-8core",), ("self-hosted", "h100"), ("group=overflow",)]


async def project(rig, more="", **workflows):
    files = WORKFLOWS | {f"{name}.yml": text for name, text in workflows.items()}
    return await create(rig, workflows=files, plan=PLAN, runners=RUNNERS + more)


def runners(pull, workflow="pull.yml"):
    return [[job.wanted for job in run.jobs] for run in pull.runs if run.workflow == workflow]


async def report(rig, repo):
    return await FleetStorage(rig.server.store, repo.id).report(rig.clock.now())


async def test_a_label_moves_a_label_a_list_and_a_group(rig):
    repo = await project(rig)
    plain, moved = await finished(rig, repo), await finished(rig, repo, labels=["runner/big"])
    assert (runners(plain), runners(moved)) == ([USUAL], [BIG])
    summary = moved.check().summary
    assert "`pull.yml` on `big` runners (`linux-8core` for `ubuntu-latest`" in summary
    assert "`mac.yml` picks its own runners." in summary
    found = await report(rig, repo)
    assert {name: each.total.passed for name, each in found.fleets.items()} == {"": 5, "big": 3}
    assert [(each.name, each.heads) for each in found.experiments] == [("big", 1)]


async def test_a_command_restarts_only_the_workflows_that_the_table_changes(rig):
    pull = await started(rig, await project(rig))
    await say(rig, pull, "/ci runners big")
    await rig.finish()
    assert (runners(pull), runners(pull, "mac.yml")) == ([USUAL, BIG], [[("macos-15",)]])
    assert pull.verdicts["CI"] == "success"


async def test_the_check_names_no_prefix_that_the_jobs_did_not_use(rig):
    deaf = dispatchable("pull", job("unit"))
    pull = await finished(
        rig, await create(rig, workflows={"pull.yml": deaf}), labels=["runner/lf"]
    )
    assert pull.dispatches[0].inputs["label-type"] == "lf."
    assert "lf" not in pull.check().summary.partition("Fleet")[2]


async def test_without_tables_a_workflow_keeps_its_own_input_of_that_name(rig):
    own = dispatchable("pull", job("unit"), inputs=("runners",))
    pull = await finished(rig, await create(rig, workflows={"pull.yml": own}))
    assert "runners" not in pull.dispatches[0].inputs


async def test_failover_leaves_a_table_for_a_starved_label_or_group(rig):
    for number, starved in enumerate(("linux-8core", "group=overflow")):
        files = WORKFLOWS
        repo = await create(
            rig,
            workflows=files,
            plan=PLAN,
            runners=RUNNERS + ROLLED_OUT + FAILOVER,
            name=f"a/{number}",
        )
        rig.github.runners.starve(starved)
        pull = await started(rig, repo)
        await rig.advance(40 * MINUTE)
        later = await finished(rig, repo)
        assert (runners(pull), runners(later)) == ([BIG, USUAL], [USUAL])
        assert f"no runner picked up {starved}" in pull.check().summary
        assert pull.verdicts["CI"] == "success"
        rig.github.runners.restore(starved)


async def test_failover_moves_to_a_table_that_was_added_during_the_outage(rig):
    repo = await project(rig)
    rig.github.runners.starve("ubuntu-latest")
    pull = await started(rig, repo)
    await rig.advance(HOUR)
    spare = "    spare: {ubuntu-latest: rented}\n  failover: {queued_over: 30m, fallback: spare}\n"
    repo.commit({".github/shunter.yml": PLAN + RUNNERS + spare})
    await rig.finish()
    assert runners(pull) == [USUAL, [("rented",), *USUAL[1:]]]


async def test_groups_with_the_same_labels_are_two_pools(rig):
    table = "    spare: {'group=a,linux': {group: b, labels: linux}}\n"
    failover = "  failover: {queued_over: 30m, fallback: spare}\n"
    jobs = job("unit", wired("group=a,linux", {"group": "a", "labels": "linux"}))
    others = job("unit", "linux", strategy=f"{{max-parallel: 1, matrix: {{n: {list(range(9))}}}}}")
    pull_yml, mac_yml = dispatchable("pull", jobs, ("runners",)), dispatchable("mac", others)
    repo = await project(rig, table + failover, pull=pull_yml, mac=mac_yml)
    repo.set_duration("*", 10 * MINUTE)
    rig.github.runners.starve("group=a")
    pull = await started(rig, repo)
    await rig.advance(45 * MINUTE)
    assert runners(pull) == [[("linux", "group=a")], [("linux", "group=b")]]


async def test_labels_that_hold_the_runs_id_are_one_pool(rig):
    label = "${{ inputs.label-type }}linux/id=${{ github.run_id }}-${{ github.run_attempt }}"
    runners_ = "runners:\n  experiments: {lf: {rollout_perc: 100}}\n" + FAILOVER
    workflows = {"pull.yml": dispatchable("pull", job("unit", label))}
    repo = await create(rig, workflows=workflows, runners=runners_)
    repo.set_duration("*", 20 * MINUTE)
    rig.github.runners.set_capacity("lf.*", 1)
    busy = [repo.open_pull_request() for _ in range(4)]
    await rig.finish()
    assert [len(pull.runs) for pull in busy] == [1] * 4

    rig.github.runners.starve("lf.*")
    stuck = await started(rig, repo)
    await rig.advance(40 * MINUTE)
    later = await finished(rig, repo)
    sent = [[each.inputs["label-type"] for each in pull.dispatches] for pull in (stuck, later)]
    assert sent == [["lf.", ""], [""]]
