import pytest

from shunter.ci.fleet_storage import FleetStorage
from shunter.migrate import Checkout, plan_migration
from tests.scenarios.project import (
    CONFIG,
    HOUR,
    MINUTE,
    config,
    create,
    finished,
    install,
    job,
    native,
    path,
)

NAME = "RUNNER_PREFIX"
ON_PUSH = {
    "post.yml": native("post", job("build", "${{ vars.RUNNER_PREFIX }}linux.large"), on="push")
}


def runners(percent=100, all_branches="true", extra=""):
    experiments = f"{{lf: {{rollout_perc: {percent}, all_branches: {all_branches}}}}}"
    return f"runners:\n  variable: {NAME}\n  experiments: {experiments}\n{extra}"


def writes(github):
    calls = github.calls_to("* */actions/variables*")
    return [call.method for call in calls if call.method != "GET"]


@pytest.fixture
def permitted(github):
    github.set_permission("actions_variables", "write")


async def edit(rig, repo, text):
    repo.commit({CONFIG: config(runners=text)})
    await rig.settle()


@pytest.mark.usefixtures("permitted")
async def test_it_follows_the_config_and_is_written_only_when_it_changes(rig, github):
    repo = await create(rig, runners=runners())
    assert repo.variables == {NAME: "lf."}
    await finished(rig, repo)
    await rig.restart()
    await rig.advance(7 * HOUR)
    await edit(rig, repo, runners(extra="  separator: '-'\n"))
    assert repo.variables == {NAME: "lf-"}
    await edit(rig, repo, runners(all_branches="false"))
    assert repo.variables == {}
    assert writes(github) == ["POST", "PATCH", "DELETE"]


@pytest.mark.usefixtures("permitted")
async def test_it_follows_the_rollout_comment(rig):
    repo = await create(rig, runners=f"runners: {{variable: {NAME}, rollout: example/project#5}}\n")
    text = "experiments:\n  lf: {rollout_perc: 0, all_branches: true}\n---\n"
    comment = repo.open_rollout_issue(text, number=5)
    await rig.settle()
    assert repo.variables == {}
    repo.edit_comment(comment, text.replace(": 0", ": 100"))
    await rig.settle()
    assert repo.variables == {NAME: "lf."}


@pytest.mark.usefixtures("permitted")
async def test_one_that_the_config_no_longer_names_is_deleted(rig):
    repo = await create(rig, runners=runners())
    await edit(rig, repo, runners().replace(NAME, "OTHER"))
    assert repo.variables == {"OTHER": "lf."}
    await edit(rig, repo, "")
    assert repo.variables == {}


@pytest.mark.usefixtures("permitted")
async def test_an_edit_by_hand_is_undone(rig):
    repo = await create(rig, runners=runners())
    repo.set_variable(NAME, "typo.")
    await rig.advance(7 * HOUR)
    assert repo.variables == {NAME: "lf."}


@pytest.mark.usefixtures("permitted")
async def test_a_write_with_no_clear_answer_is_not_taken_for_undone(rig, github):
    repo = await create(rig, runners=runners())
    github.faults.fail("DELETE */variables/*", 502, after=True)
    await edit(rig, repo, runners(percent=0))
    await edit(rig, repo, runners())
    await rig.advance(5 * MINUTE)
    assert repo.variables == {NAME: "lf."}


@pytest.mark.usefixtures("permitted")
async def test_trunk_leaves_a_starved_fleet_and_returns_after_recovery(rig, github):
    text = runners(extra="  failover: {queued_over: 30m}\n")
    repo = await create(rig, runners=text, workflows=ON_PUSH)
    github.runners.outage("lf.*", HOUR)
    repo.commit({"a.c": "1"})
    await rig.advance(35 * MINUTE)
    assert repo.variables == {}
    repo.commit({"a.c": "2"})
    await rig.advance(45 * MINUTE)
    assert repo.variables == {}
    await rig.advance(15 * MINUTE)
    repo.commit({"a.c": "3"})
    await rig.finish()
    labels = [each.labels[0] for each in repo.jobs]
    assert labels == ["lf.linux.large", "linux.large", "lf.linux.large"]
    assert writes(github) == ["POST", "DELETE", "POST"]


async def test_a_missing_permission_is_a_warning_and_blocks_nothing(rig, github, caplog):
    repo = await create(rig, runners=runners())
    pull = await finished(rig, repo)
    remedy = "Give the App read and write access to Variables"
    assert pull.check().conclusion == "success"
    assert remedy in pull.check().summary
    assert caplog.text.count(remedy) == 1
    storage = FleetStorage(rig.server.services.store, repo.id)
    assert remedy in (await storage.report(rig.clock.now())).warnings[0]

    github.set_permission("actions_variables", "write")
    await rig.advance(HOUR)
    assert repo.variables == {NAME: "lf."}
    assert (await storage.report(rig.clock.now())).warnings == []


DETERMINED = """\
on: {push: {branches: [main]}, pull_request: }
jobs:
  pick:
    uses: pytorch/pytorch/.github/workflows/_runner-determinator.yml@main
  build:
    needs: pick
    runs-on: ${{ needs.pick.outputs.label-type }}linux
    steps: [{run: make}]
"""


@pytest.mark.usefixtures("permitted")
async def test_a_migrated_workflow_reads_it_on_trunk_and_not_on_a_pull_request(rig, tmp_path):
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / path("ci.yml")).write_text(DETERMINED)
    users = "  users: ['@tom,-lf']\n"
    (tmp_path / CONFIG).write_text(runners(extra=users).replace(f"  variable: {NAME}\n", ""))
    migration = plan_migration(Checkout(tmp_path), variable=NAME)
    repo = await install(rig, {each.path: each.after.decode() for each in migration.changes})
    repo.set_role("tom", "write")

    repo.commit({"a.c": "1"})
    await rig.finish()
    assert repo.jobs[-1].labels == ("lf.linux",)
    pull = await finished(rig, repo, author="tom")
    assert [each.labels for each in pull.jobs] == [("linux",)]
