import pytest

from tests.simulator.workflows import HOUR, workflow


def started(repo):
    return [(run.event, run.branch) for run in repo.runs]


async def test_push_filters(github):
    on = "{push: {branches: [main, 'r[0-9]+'], tags: ['v*'], paths: ['src/**']}}"
    repo = github.create_repository("example/other", workflow(on))
    repo.commit(changed=["docs/a"])
    repo.commit(changed=["src/a"], message="Quiet [ci skip]")
    repo.commit(changed=["src/a"], branch="side")
    assert started(repo) == []
    repo.commit(changed=["src/a"])
    repo.commit(changed=["src/a"], branch="r21")
    repo.create_tag("v1")
    assert started(repo) == [("push", "main"), ("push", "r21"), ("push", "v1")]


async def test_pull_request_types(repo):
    repo.commit(
        workflow("pull_request") | workflow("{pull_request: {types: labeled}}", name="l.yml")
    )
    pr = repo.open_pull_request()
    pr.label("a")
    pr.edit_title("Other")
    pr.push()
    pr.push(message="[skip ci]")
    assert [run.workflow for run in pr.runs] == ["w.yml", "l.yml", "w.yml"]


async def test_a_pull_request_runs_its_own_files_but_not_on_a_conflict(repo):
    repo.commit(workflow("pull_request_target", name="target.yml"))
    pr = repo.open_pull_request(workflow("pull_request") | {"file": "ours"})
    assert {(run.event, run.head_sha) for run in pr.runs} == {
        ("pull_request", pr.head),
        ("pull_request_target", pr.head),
    }
    repo.commit({"file": "theirs"})
    pr.push()
    assert [run.event for run in pr.runs[2:]] == ["pull_request_target"]


@pytest.mark.parametrize("sees", [True, False])
async def test_path_filters_may_see_the_old_name(github, repo, sees):
    github.faults.path_filters_see_old_names = sees
    repo.commit(workflow("{pull_request: {paths: ['src/**']}}"))
    pr = repo.open_pull_request(renamed={"src/kernel.cu": "docs/kernel.cu"})
    assert len(pr.runs) == sees


async def test_path_filters_stop_at_3000_files(repo):
    repo.commit(workflow("{pull_request: {paths: [z]}}"))
    filler = [f"f{index}" for index in range(3000)]
    assert repo.open_pull_request(changed=[*filler, "z"]).runs == []
    assert len(repo.open_pull_request(changed=[*filler[1:], "z"]).runs) == 1


async def test_a_strangers_run_can_be_held(api, repo, wait):
    repo.commit(workflow("pull_request"))
    repo.hold_fork_runs()
    [run] = repo.open_pull_request(fork=True).runs
    [trusted] = repo.open_pull_request(fork=True, author="maintainer").runs
    wait(HOUR)
    assert (run.state, run.jobs, trusted.state) == ("action_required", [], "success")
    [listed] = (await api.get("~/actions/runs?status=action_required"))["workflow_runs"]
    assert listed["pull_requests"] == []
    assert listed["head_repository"]["full_name"] == "contributor/project"
    assert (await api("POST", f"~/actions/runs/{run.id}/approve")).status == 201
    wait(HOUR)
    assert run.state == "success"


async def test_merge_groups(repo, inbox):
    repo.commit(workflow("merge_group"))
    pr = repo.open_pull_request()
    group = pr.enqueue()
    assert [(run.event, run.head_sha) for run in group.runs] == [("merge_group", group.head)]
    assert repo.at(group.branch).parents == (repo.branches["main"], pr.head)
    group.destroy()
    assert group.branch not in repo.branches
    expected = ["merge_group.checks_requested", "merge_group.destroyed"]
    assert await inbox.names("merge_group") == expected


@pytest.mark.parametrize("webhook", [False, True])
async def test_a_startup_failure_has_no_jobs_and_no_title(api, github, repo, inbox, webhook):
    github.faults.startup_failure_webhook = webhook
    caller = "{call: {uses: ./.github/workflows/callee.yml, with: {undeclared: x}}}"
    files = workflow("workflow_dispatch", caller, "run-name: Nonce")
    repo.commit(files | workflow("workflow_call", name="callee.yml"))
    await api.dispatch("w.yml")
    [run] = (await api.get("~/actions/runs"))["workflow_runs"]
    assert run["conclusion"] == "startup_failure"
    assert run["display_title"] != "Nonce"
    assert (await api.get(f"~/actions/runs/{run['id']}/jobs"))["jobs"] == []
    assert len(await inbox.names("workflow_")) == webhook
    answer = await api("POST", f"~/actions/runs/{run['id']}/rerun")
    assert answer.refusal == (403, "This workflow run cannot be retried")


async def test_a_broken_file_fails_every_push(repo):
    repo.commit({".github/workflows/broken.yml": "on: ["})
    assert [(run.event, run.state) for run in repo.runs] == [("push", "startup_failure")]


async def test_a_policy_can_bar_the_app(api, repo):
    repo.bar("shunter[bot]")
    await api.dispatch()
    repo.run_workflow("ci.yml")
    assert [run.state for run in repo.runs] == ["startup_failure", "queued"]


async def test_the_determinator_answers_from_the_rollout(repo, wait):
    jobs = """
      pick:
        uses: pytorch/pytorch/.github/workflows/_runner-determinator.yml@main
        with: {triggering_actor: "${{ github.triggering_actor }}", curr_branch: side}
      job: {needs: pick, runs-on: "${{ needs.pick.outputs.label-type }}linux"}
    """
    repo.commit(workflow("pull_request", jobs))
    repo.set_determinator_rollout("experiments: {lf: {rollout_perc: 0}}\n---\n@mira,lf\n")
    pulls = [repo.open_pull_request(author=author) for author in ("mira", "tom")]
    wait(HOUR)
    assert [pr.jobs[1].labels for pr in pulls] == [("lf.linux",), ("linux",)]


async def test_workflow_run_follows_by_name_on_the_default_branch(api, repo, wait):
    def follower(name, trigger):
        title = "run-name: After ${{ github.event.workflow_run.head_sha }}"
        return workflow(f"{{workflow_run: {{{trigger}}}}}", more=title, name=name)

    repo.commit(
        workflow("pull_request", more="name: Build")
        | follower("after.yml", "workflows: [Build], types: [completed]")
        | follower("by-file.yml", "workflows: [w.yml]")
        | follower("trunk.yml", "workflows: [Build], branches: [main]")
    )
    pr = repo.open_pull_request()
    wait(HOUR)
    assert [run.workflow for run in repo.runs] == ["w.yml", "after.yml"]
    [run] = (await api.get("~/actions/runs?event=workflow_run"))["workflow_runs"]
    assert (run["head_sha"], run["head_branch"]) == (repo.branches["main"], "main")
    assert (run["display_title"], run["pull_requests"]) == (f"After {pr.head}", [])


async def test_workflow_run_chains_three_deep(repo, wait):
    files = workflow("push", more="name: w0", name="0.yml")
    for level in range(1, 6):
        on = f"{{workflow_run: {{workflows: w{level - 1}, types: completed}}}}"
        files |= workflow(on, more=f"name: w{level}", name=f"{level}.yml")
    repo.commit(files)
    wait(2 * HOUR)
    assert [run.name for run in repo.runs] == ["w0", "w1", "w2", "w3"]


async def test_pull_request_target_is_listed_on_the_head_and_ignores_skip_ci(api, repo):
    repo.commit(workflow("[pull_request, pull_request_target]"))
    repo.hold_fork_runs()
    pr = repo.open_pull_request(fork=True, message="Tidy [skip ci]")
    [run] = (await api.get(f"~/actions/runs?head_sha={pr.head}"))["workflow_runs"]
    assert (run["event"], run["status"]) == ("pull_request_target", "queued")
    assert (run["head_branch"], run["pull_requests"]) == (pr.branch, [])
    assert run["head_repository"]["full_name"] == "contributor/project"


async def test_a_required_workflow_can_share_a_local_files_name(api, repo):
    repo.commit(workflow("pull_request"))
    [text] = workflow("{pull_request: {paths: [never]}}", "{scan: {runs-on: linux}}").values()
    repo.require_workflow("w.yml", text)
    repo.open_pull_request()
    required, local = (await api.get("~/actions/runs"))["workflow_runs"]
    assert required["path"] == local["path"]
    assert required["workflow_id"] != local["workflow_id"]
    assert "/actions/required_workflows/" in required["workflow_url"]
    assert (await api.get("~/actions/workflows/w.yml/runs"))["workflow_runs"] == [local]
    assert [rule["type"] for rule in await api.get("~/rules/branches/main")] == ["workflows"]


@pytest.mark.parametrize("conclusion", ["startup_failure", "failure"])
async def test_a_file_with_no_on_fails_each_push_but_not_a_fork(api, github, repo, conclusion):
    github.faults.broken_file_conclusion = conclusion
    github.faults.broken_file_fails_pull_requests = True
    repo.commit({".github/workflows/notes.yml": "labels: [a]"})
    repo.open_pull_request()
    repo.open_pull_request(fork=True)
    assert [(run.event, run.state) for run in repo.runs] == [("push", conclusion)] * 2
    assert (await api("POST", f"~/actions/runs/{repo.runs[0].id}/rerun")).status == 403


@pytest.mark.parametrize("fails", [False, True])
async def test_a_broken_file_that_names_pull_request_may_start_nothing(github, repo, fails):
    github.faults.broken_file_fails_pull_requests = fails
    repo.commit(workflow("pull_request", "{job: {needs: nothing, runs-on: linux}}"))
    runs = repo.open_pull_request(fork=True).runs
    assert [run.state for run in runs] == ["startup_failure"] * fails


async def test_a_forks_run_gets_no_variables(repo, wait):
    repo.set_variable("POOL", "big")
    repo.commit(workflow("pull_request", "{job: {runs-on: \"${{ vars.POOL || 'small' }}\"}}"))
    pulls = [repo.open_pull_request(fork=fork) for fork in (False, True)]
    wait(HOUR)
    assert [pr.jobs[0].labels for pr in pulls] == [("big",), ("small",)]


async def test_two_legs_can_get_one_name(repo, wait):
    legs = ", ".join("x" * 100 + end for end in "ab")
    repo.commit(workflow("push", f"{{j: {{runs-on: a, strategy: {{matrix: {{v: [{legs}]}}}}}}}}"))
    wait(HOUR)
    assert [job.name for job in repo.jobs] == ["j (" + "x" * 94 + "..."] * 2


async def test_enterprise_server_refuses_a_file_with_eleven_inputs(api, github, repo):
    inputs = ", ".join(f"i{number}: {{}}" for number in range(11))
    repo.commit(workflow(f"{{workflow_dispatch: {{inputs: {{{inputs}}}}}}}"))
    assert (await api.dispatch("w.yml")).status == 204
    github.faults.enterprise_server = True
    assert "up to 10 inputs" in (await api.dispatch("w.yml")).json["message"]
