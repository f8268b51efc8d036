"""Migrated workflows under the real server: it must send what the proof takes for granted."""

import json

from shunter.config import CONFIG_PATH
from shunter.migrate.scenarios import SENT_PULL_REQUEST
from tests.scenarios.project import finished, install


async def migrated(rig, project, workflows, config=""):
    project.add(CONFIG_PATH, config)
    for name, text in workflows.items():
        project.add(name, text)
    project.convert()
    files = project.files().items()
    return await install(
        rig, {f.relative_to(project.root).as_posix(): d.decode() for f, d in files}
    )


def passed(runs):
    return [job for run in runs for job in run.jobs if job.conclusion == "success"]


def leaves(value, path=()):
    if not isinstance(value, dict):
        return {path}
    return {leaf for key, item in value.items() for leaf in leaves(item, (*path, key))}


async def test_a_label_reaches_the_job_that_waits_for_it(shunter_rig, project):
    rig = shunter_rig
    workflow = """
        on: {pull_request: {types: [opened, synchronize, labeled]}}
        jobs:
          unit: {runs-on: x}
          gpu:
            if: github.event.action == 'labeled' && github.event.label.name == 'gpu'
            runs-on: x
        """
    pull = await finished(rig, await migrated(rig, project, {"ci.yml": workflow}))
    assert [job.name for job in passed(pull.runs)] == ["unit"]
    assert leaves(SENT_PULL_REQUEST) <= leaves(
        json.loads(pull.dispatches[0].inputs["pull-request"])
    )
    pull.label("gpu")
    await rig.finish()
    assert sorted(job.name for job in passed(pull.runs[1:])) == ["gpu", "unit"]
    assert pull.check().conclusion == "success"


async def test_a_workflow_that_skips_itself_on_purpose_still_passes(shunter_rig, project):
    rig = shunter_rig
    skip = "if: \"!contains(github.event.pull_request.title, 'WIP')\""
    workflows = {
        "lint.yml": "on: pull_request\njobs: {lint: {runs-on: x}}",
        "slow.yml": f"on: pull_request\njobs: {{slow: {{runs-on: x, {skip}}}}}",
    }
    pull = await finished(rig, await migrated(rig, project, workflows), title="WIP: try it")
    assert ([job.name for job in passed(pull.runs)], pull.check().conclusion) == (
        ["lint"],
        "success",
    )


async def test_one_workflow_moves_on_trunk_and_for_pull_requests(shunter_rig, project):
    rig = shunter_rig
    config = """
        runners:
          experiments: {big: {rollout_perc: 100, all_branches: true}}
          fleets: {big: {ubuntu-latest: large}}
        """
    on = "{push: {branches: [main]}, pull_request: {types: [opened, synchronize, closed]}}"
    workflow = f"on: {on}\njobs: {{unit: {{runs-on: ubuntu-latest}}}}"
    repo = await migrated(rig, project, {"ci.yml": workflow}, config)
    pull = await finished(rig, repo)
    assert pull.check().conclusion == "success"
    pull.merge()
    await rig.finish()
    ran = {(job.run.event, *job.labels) for job in passed(repo.runs[-3:]) if job.name == "unit"}
    assert ran >= {("workflow_dispatch", "large"), ("push", "large")}
    assert "pull_request" in {event for event, _ in ran}
