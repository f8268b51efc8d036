"""What people do on GitHub itself shows in the audit trail, with person, commit and time."""

import json

import pytest

from tests.dashboard.reader import data, trail
from tests.scenarios import project
from tests.scenarios.project import MINUTE


def as_real(rig, shared):
    """Send each run's webhook as a real payload, with only the run's identity and state put in."""
    webhooks, send = rig.github.webhooks, rig.github.webhooks.send
    own = ("id", "event", "path", "head_sha", "head_branch", "head_repository", "run_attempt")
    own += ("status", "conclusion", "created_at", "updated_at", "run_started_at")

    def send_real(event, payload):
        if event == "workflow_run":
            run = payload["workflow_run"]
            name = "completed" if payload["action"] == "completed" else "requested"
            name += ".with-conclusion" if run["conclusion"] == "action_required" else ""
            real = json.loads((shared / f"corpus/webhooks/{event}/{name}.payload.json").read_text())
            real["workflow_run"] |= {key: run[key] for key in own}
            real["workflow_run"]["triggering_actor"]["login"] = run["triggering_actor"]["login"]
            payload = real | {key: payload[key] for key in ("action", "repository", "installation")}
        return send(event, payload)

    webhooks.send = send_real


@pytest.mark.parametrize("told_by", ["simulator", "real payloads", "polling"])
async def test_an_approval_a_cancel_and_a_rerun_on_github(rig, request, told_by):
    if told_by == "real payloads":
        as_real(rig, request.getfixturevalue("shared"))
    repo = await project.watch(rig, project.TESTS)
    repo.hold_fork_runs()
    repo.hold_jobs()
    pull = await project.started(rig, repo, fork=True)
    if told_by == "polling":
        rig.github.faults.drop_webhooks("workflow_*")
    (run,), times = pull.runs, []
    for act, who in ((repo.approve_run, "ana"), (repo.cancel_run, "ben"), (repo.rerun, "cy")):
        times.append(rig.clock.now())
        act(run, by=who)
        await rig.advance(3 * MINUTE)
        if told_by == "polling":
            await project.say(rig, pull, "/ci status")

    entries = [each for each in (await data(rig, "pull/1"))["audit"] if "on GitHub" in each["text"]]
    assert [(each["actor"], each["text"]) for each in reversed(entries)] == [
        ("ana", "Approved the held run of tests.yml on GitHub"),
        ("ben", "Cancelled tests.yml on GitHub"),
        ("cy", "Re-ran tests.yml on GitHub, attempt 3"),
    ]
    assert {each["head"] for each in entries} == {pull.head}
    assert [each["at"] for each in reversed(entries)] == pytest.approx(times, abs=10)


async def test_what_shunter_does_itself_is_not_laid_at_githubs_door(rig):
    repo = await project.watch(rig, project.TESTS, 'retry: {rules: [{job: "*"}]}')
    repo.hold_fork_runs()
    repo.flaky_jobs("test-win")
    pull = await project.started(rig, repo, fork=True)
    await project.say(rig, pull, f"/ci approve {pull.head}")
    await project.say(rig, pull, "/ci cancel")
    await project.say(rig, pull, "/ci retry")
    await rig.finish()
    assert pull.runs[0].attempt == 3
    assert [text for _, text in await trail(rig, "pull/1") if "on GitHub" in text] == []


async def test_a_stranger_who_presses_approve_is_on_record(rig):
    pull = await project.started(rig, await project.create(rig), fork=True)
    pull.press("Approve", by="stranger")
    await rig.advance(MINUTE)
    entry = (await data(rig, "pull/1"))["audit"][0]
    assert (entry["actor"], entry["head"]) == ("stranger", pull.head)
    assert entry["text"] == "Refused the Approve button" and not pull.dispatches
