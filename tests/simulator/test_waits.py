"""Runs and jobs that wait for a person, or for each other."""

import pytest

from tests.simulator.workflows import HOUR, states, workflow

AGENT = "copilot-swe-agent[bot]"


@pytest.mark.parametrize(
    ("decide", "state"),
    [
        (lambda repo, wait: repo.approve_environment("gpu"), "success"),
        (lambda repo, wait: repo.reject_environment("gpu"), "failure"),
        (lambda repo, wait: wait(30 * 24 * HOUR), "failure"),
    ],
)
async def test_a_job_waits_for_a_reviewer(api, repo, wait, decide, state):
    repo.protect_environment("gpu")
    repo.commit(workflow("push", "{job: {runs-on: linux, environment: gpu}}"))
    [run] = repo.runs
    wait(48 * HOUR)
    [pending] = await api.get(f"~/actions/runs/{run.id}/pending_deployments")
    assert (run.state, states(run)) == ("waiting", {"job": "waiting"})
    assert pending["environment"]["name"] == "gpu"
    decide(repo, wait)
    wait(HOUR)
    assert run.state == state
    assert await api.get(f"~/actions/runs/{run.id}/pending_deployments") == []


@pytest.mark.parametrize("of_job", [False, True])
@pytest.mark.parametrize(("queue", "second"), [("single", "cancelled"), ("max", "success")])
async def test_a_concurrency_group_keeps_one_waiting_or_all(api, repo, wait, of_job, queue, second):
    key = f"concurrency: {{group: Lab, queue: {queue}}}"
    jobs = f"{{job: {{runs-on: linux, {key if of_job else ''}}}}}"
    repo.commit(workflow("workflow_dispatch", jobs, "" if of_job else key))
    runs = [repo.run_workflow("w.yml") for _ in range(3)]
    wait(30)
    assert (runs[2].jobs[0] if of_job else runs[2]).status == "pending"
    listed = await api.get(f"~/actions/runs/{runs[2].id}/concurrency_groups")
    [group] = listed["concurrency_groups"]
    [member] = group["group_members"]
    assert (group["group_name"], member["status"]) == ("lab", "pending")
    assert member["job_name"] == ("job" if of_job else None)
    wait(HOUR)
    assert [run.state for run in runs] == ["success", second, "success"]


async def test_a_full_queue_turns_the_newcomer_away(repo):
    repo.commit(workflow("workflow_dispatch", more="concurrency: {group: g, queue: max}"))
    runs = [repo.run_workflow("w.yml") for _ in range(102)]
    assert [run.state for run in runs] == ["queued", *["pending"] * 100, "cancelled"]


async def test_an_agents_push_is_held_and_only_a_rerun_releases_it(api, repo, wait):
    repo.commit(workflow("pull_request"))
    pull = repo.open_pull_request()
    pull.push(by=AGENT)
    wait(HOUR)
    by_person, held = pull.runs
    assert (by_person.state, held.state, held.jobs) == ("success", "action_required", [])
    answer = await api("POST", f"~/actions/runs/{held.id}/approve")
    assert answer.refusal == (403, "This run is not from a fork pull request")
    assert (await api("POST", f"~/actions/runs/{held.id}/rerun")).status == 201
    repo.hold_runs_by()
    pull.push(by=AGENT)
    wait(HOUR)
    assert [run.state for run in pull.runs] == ["success"] * 3


async def test_enterprise_server_cannot_approve(api, github, repo):
    github.faults.enterprise_server = True
    repo.commit(workflow("pull_request"))
    repo.hold_fork_runs()
    [run] = repo.open_pull_request(fork=True).runs
    assert (await api("POST", f"~/actions/runs/{run.id}/approve")).status == 404
