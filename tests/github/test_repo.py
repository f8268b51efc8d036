"""The typed calls against the simulator, with each of GitHub's quirks switched on."""

import logging

import aiohttp
import pytest

from shunter.events import parse_event
from shunter.github import GitHubApp, RateLimited, Refused, Unavailable
from shunter.github.repo import RepoAPI
from tests.runtime.node import make_settings
from tests.simulator.conftest import clock, github, inbox, repo, wait
from tests.simulator.workflows import HOUR, workflow

__all__ = ["clock", "github", "inbox", "repo", "wait"]


@pytest.fixture
async def client(github, repo, clock):
    app = github.app
    settings = make_settings(
        app_id=str(app.id), private_key=app.private_key, github_api_url=github.url
    )
    async with aiohttp.ClientSession() as session:
        yield GitHubApp(session, settings, clock).installation(repo.installation.id)


@pytest.fixture
def api(client, repo):
    return RepoAPI(client, repo.full_name)


def statuses(github, match):
    return [call.status for call in github.calls_to(match)]


async def test_a_big_run_is_read_in_smaller_pages_for_an_hour(api, github, repo, wait):
    shards = list(range(90))
    repo.commit(workflow("push", f"{{j: {{runs-on: a, strategy: {{matrix: {{n: {shards}}}}}}}}}"))
    wait(HOUR)
    [run] = repo.runs
    github.faults.max_jobs_per_page = 80
    for seconds, failures in ((0, 1), (60, 1), (HOUR, 2)):
        wait(seconds)
        assert [job.id for job in await api.jobs(run.id)] == [job.id for job in run.jobs]
        assert statuses(github, "GET */jobs").count(502) == failures
    github.faults.max_jobs_per_page = 10
    assert len(await api.jobs(run.id)) == 90
    github.faults.max_jobs_per_page = 9
    with pytest.raises(Unavailable):
        await api.jobs(run.id)


async def test_a_later_page_that_fails_repeats_no_item(api, github, repo):
    pull = repo.open_pull_request(changed=[f"f{number:03}" for number in range(150)])
    github.faults.fail(lambda call: call.query.get("page") == "2", 504)
    names = [file.filename for file in await api.changed_files(pull.number)]
    assert names == [f"f{number:03}" for number in range(150)]


async def test_runs_are_found_although_filtered_lists_are_stale(api, github, repo, wait, clock):
    github.faults.filtered_run_list_lag = 72 * HOUR
    for _ in range(120):
        repo.run_workflow("ci.yml")
    wait(1.5)
    run = repo.run_workflow("ci.yml")
    assert await api.runs(event="workflow_dispatch") == []
    assert [each.id for each in await api.runs_since(clock.now(), workflow="ci.yml")] == [run.id]
    assert len(github.calls_to("GET */ci.yml/runs")) == 1


async def test_a_write_to_a_renamed_repository_is_followed(api, github, repo):
    repo.rename("other")
    await api.create_branch("shunter/pr-1", repo.branches["main"])
    assert statuses(github, "POST */git/refs") == [307, 201]


async def test_a_new_token_is_waited_for(api, github, wait, clock):
    github.faults.new_token_lag = 1
    with pytest.raises(RateLimited) as caught:
        await api.in_team("example", "core", "mira")
    wait(caught.value.until - clock.now())
    assert await api.branch_tip("main")


async def test_one_failed_ref_update_is_tried_again(api, github, repo):
    github.faults.failed_ref_creations = 1
    await api.create_branch("shunter/pr-1", repo.branches["main"])
    github.faults.fail("PATCH *", 422, message="Reference update failed")
    await api.move_branch("shunter/pr-1", repo.commit())
    assert repo.branches["shunter/pr-1"] == repo.branches["main"]
    github.faults.failed_ref_creations = 2
    with pytest.raises(Refused, match="Reference update failed"):
        await api.create_branch("shunter/pr-2", repo.branches["main"])


@pytest.mark.parametrize("other", ["shunter", "shunter/pr-1/old"])
async def test_a_branch_in_the_way_is_named(api, repo, other):
    repo.create_branch(other)
    with pytest.raises(Refused, match=f"Rename or delete {other}\\."):
        await api.create_branch("shunter/pr-1", repo.branches["main"])


async def test_it_warns_of_the_sunset_once_and_works_after_it(
    api, github, repo, wait, clock, caplog
):
    github.faults.old_api_ends_at = clock.now() + HOUR
    pull = repo.open_pull_request()

    async def test_merge():
        await api.pull(pull.number)
        wait(2)
        return repo.at((await api.pull(pull.number)).merge_commit_sha)

    with caplog.at_level(logging.WARNING):
        assert (await test_merge()).parents[1] == pull.head
    [warning] = caplog.messages
    assert "2022-11-28 ends on Fri, 15 Jan 2027" in warning
    wait(HOUR)
    pull.push()
    assert (await test_merge()).parents[1] == pull.head
    github.faults.run_details_key_is_refused = True
    assert await api.dispatch("ci.yml", "main", {}) == repo.runs[-1].id
    assert statuses(github, "POST */dispatches") == [200]


@pytest.mark.parametrize("enterprise", [False, True])
async def test_a_410_for_an_old_log_changes_no_version(api, client, github, enterprise):
    github.faults.enterprise_server = enterprise
    github.faults.fail("GET */logs", 410, times=1 if enterprise else 2)
    assert await api.job_log_link(1) is None
    assert client.api_version == "2022-11-28"


async def test_a_logs_link_is_given_and_not_followed(api, client, github, repo, wait):
    repo.fail_jobs("lint", log="boom")
    run = repo.run_workflow("ci.yml")
    wait(30)
    assert await api.job_log_link(run.jobs[0].id) is None
    wait(HOUR)
    repo.rename("other")
    link = await api.job_log_link(run.jobs[0].id, step=2)
    assert github.log_downloads == []
    async with client.session.get(link) as reply:
        assert "boom" in await reply.text()


async def test_one_job_is_run_again(api, repo, wait):
    run = repo.run_workflow("ci.yml")
    wait(4 * HOUR)
    lint = run.jobs[0]
    await api.rerun_job(lint.id)
    wait(HOUR)
    assert [job.name for job in run.jobs if not job.carried_over] == ["lint"]
    assert repo.reruns[0].job is lint


@pytest.mark.parametrize("fork", [False, True])
async def test_a_held_run_is_released_once(api, repo, wait, fork):
    repo.commit(workflow("pull_request"))
    repo.hold_fork_runs()
    [run] = repo.open_pull_request(fork=fork, author=None if fork else "Copilot").runs
    await api.release_run(run.id)
    wait(HOUR)
    with pytest.raises(Refused):
        await api.release_run(run.id)
    assert (run.state, run.attempt) == ("success", 2)


async def test_the_fields_of_stacks_runs_and_jobs(api, repo, wait):
    [text] = workflow("pull_request", "{job: {runs-on: {group: builders}}}").values()
    repo.require_workflow("scan.yml", text)
    lower = repo.open_pull_request(body="Why")
    repo.stack(lower, repo.open_pull_request(base=lower.branch))
    bottom, top = await api.pull(1), await api.pull(2)
    assert (bottom.body, top.body) == ("Why", "")
    assert (top.base.ref, top.target.ref, top.stack.position) == (lower.branch, "main", 2)
    wait(HOUR)
    repo.rerun(repo.runs[0], by="admin")
    [run] = await api.runs()
    assert (run.workflow_id, run.required_by_ruleset) == (repo.runs[0].file.id, True)
    assert (run.actor.login, run.triggering_actor.login) == ("author", "admin")
    assert (run.run_started_at - run.created_at).total_seconds() == HOUR
    assert [(each.number, each.base.ref) for each in run.pull_requests] == [(1, "main")]
    [job] = await api.jobs(run.id)
    assert (job.labels, job.runner_group_name) == ((), "builders")


async def test_nulls_read_as_defaults(github, repo, inbox, wait):
    github.faults.null_fields = True
    repo.commit(workflow("pull_request"))
    repo.open_pull_request()
    wait(HOUR)
    received = {each.name: each for each in await inbox.take()}
    opened, done = received["pull_request.opened"], received["workflow_job.completed"]
    assert opened.payload["pull_request"]["merged"] is opened.payload["repository"]["owner"] is None
    assert done.payload["workflow_job"]["steps"] is done.payload["workflow_job"]["labels"] is None
    event = parse_event("pull_request", opened.body)
    assert (event.pull_request.merged, event.repository.owner.login) == (False, "example")
    job = parse_event("workflow_job", done.body).workflow_job
    assert (job.steps, job.labels) == ((), ())
