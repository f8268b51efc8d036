import pytest

from tests.scenarios.project import (
    HOUR,
    LINT,
    MINUTE,
    TESTS,
    create,
    finished,
    job,
    native,
    say,
    sent,
    started,
    was_ever_green,
)


async def guarded(rig, extra="", workflows=TESTS):
    """Lint fails in its first attempt, after five minutes."""
    repo = await create(rig, f"cancel_on_failure: lint.yml\n{extra}", workflows=LINT | workflows)
    repo.set_duration("ruff", 5 * MINUTE)
    repo.flaky_jobs("ruff")
    return repo


def ends(page):
    return {run.workflow: run.state for run in page.runs}


STOPPED = {"lint.yml": "failure", "pull.yml": "cancelled", "tests.yml": "cancelled"}


@pytest.mark.parametrize(
    "retry",
    [
        lambda repo, pull: pull.comment("/ci retry"),
        lambda repo, pull: pull.comment("/ci retry lint", by="author"),
        lambda repo, pull: pull.press("Retry", "CI / lint"),
        lambda repo, pull: repo.rerun(next(run for run in pull.runs if run.workflow == "lint.yml")),
    ],
    ids=["everything", "lint alone", "button", "on GitHub"],
)
async def test_the_rest_is_cancelled_and_any_retry_resumes_it(rig, retry):
    repo = await guarded(rig)
    pull = await started(rig, repo)
    await rig.advance(6 * MINUTE)
    assert (ends(pull), pull.check().title) == (STOPPED, "Failed: lint")
    assert "cancelled by Shunter, because lint.yml failed" in pull.check().summary
    await rig.advance(HOUR)
    assert not was_ever_green(pull)
    retry(repo, pull)
    await rig.finish()
    assert [(run.state, run.attempt) for run in pull.runs] == [("success", 2)] * 3
    assert pull.check().conclusion == "success"


async def test_a_second_failure_cancels_again(rig):
    repo = await guarded(rig)
    repo.fail_jobs("ruff")
    pull = await finished(rig, repo)
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert (ends(pull), [run.attempt for run in pull.runs]) == (STOPPED, [2, 2, 2])


@pytest.mark.parametrize(
    "extra",
    ["retry: {rules: [{job: ruff}]}", "failures: {optional: ruff}"],
    ids=["retry", "excuse"],
)
async def test_nothing_is_cancelled_for_a_failure_that_the_config_covers(rig, extra):
    pull = await finished(rig, await guarded(rig, extra))
    assert [run.attempt for run in pull.runs if run.workflow != "lint.yml"] == [1, 1]
    assert pull.check().conclusion == "success"


async def test_what_a_person_starts_afterwards_is_left_alone(rig):
    pull = await finished(rig, await guarded(rig))
    await say(rig, pull, "/ci retry pull\n/ci run bench")
    await rig.finish()
    assert ends(pull) == STOPPED | {"pull.yml": "success", "bench.yml": "success"}


async def test_a_persons_cancel_is_not_resumed(rig):
    pull = await started(rig, await guarded(rig))
    await say(rig, pull, "/ci cancel pull")
    await rig.finish()
    await say(rig, pull, "/ci retry lint")
    await rig.finish()
    assert ends(pull) == {"lint.yml": "success", "pull.yml": "cancelled", "tests.yml": "success"}


async def test_an_approval_does_not_lift_it(rig):
    pull = await finished(rig, await guarded(rig), author="stranger", fork=True)
    await say(rig, pull, f"/ci approve {pull.head}")
    assert (sent(pull), pull.check().conclusion) == ([], "failure")
    await say(rig, pull, "/ci retry")
    assert sent(pull) == ["pull.yml"]


@pytest.mark.parametrize(("role", "end"), [("write", "cancelled"), (None, "success")])
async def test_only_a_trusted_pull_request_cancels_its_branchs_push_runs(rig, role, end):
    repo = await guarded(rig, workflows={"tests.yml": native("Tests", job("test"), on="push")})
    sha = repo.commit(changed=["src/a.py"], branch="topic")
    pull = repo.open_pull_request(author="kim", branch="topic", head=sha)
    repo.set_role("kim", role)
    await rig.finish()
    assert (pull.head, ends(repo)["tests.yml"]) == (sha, end)


async def test_trunk_runs_to_its_end(rig):
    workflows = {
        "lint.yml": native("Lint", job("ruff"), on="push"),
        "tests.yml": native("Tests", job("test"), on="push"),
    }
    repo = await guarded(rig, workflows=workflows)
    repo.commit(changed=["src/a.py"])
    await rig.finish()
    assert ends(repo) == {"lint.yml": "failure", "tests.yml": "success"}


async def test_nothing_is_cancelled_while_a_log_may_still_earn_a_retry(rig, github):
    lint = {"lint.yml": native("Lint", job("ruff") + job("mypy"))}
    repo = await create(
        rig, "cancel_on_failure: lint.yml\nretry: {rules: [{error: '*ECONN*'}]}", workflows=lint
    )
    for name, minutes in (("ruff", 3), ("mypy", 6)):
        repo.set_duration(name, minutes * MINUTE)
        repo.fail_jobs(name, times=1, log="Error: read ECONNRESET\n")
    pull = await started(rig, repo)
    await rig.advance(3 * MINUTE)
    github.faults.fail("GET */actions/jobs/*/logs", times=None)
    while not any(run.state == "failure" for run in pull.runs):
        await rig.advance(10)
    await rig.advance(20)
    github.faults.clear()
    await rig.finish()
    assert {run.workflow: run.attempt for run in pull.runs} == {"lint.yml": 2, "pull.yml": 1}
    assert {each.conclusion for each in pull.check_writes if each.name == "CI"} == {None, "success"}


async def test_a_stage_whose_turn_comes_with_the_failure_does_not_start(rig, github):
    plan = "workflows: {pull.yml: {on: pull_request, after: tests.yml}}\n"
    workflows = LINT | {"tests.yml": native("Tests", job("test"))}
    repo = await create(rig, "cancel_on_failure: lint.yml", workflows=workflows, plan=plan)
    repo.set_duration("ruff", 4 * MINUTE)
    repo.set_duration("test", 4 * MINUTE)
    repo.flaky_jobs("ruff")
    pull = await started(rig, repo)
    github.faults.drop_webhooks("workflow_*", times=None)
    await rig.advance(HOUR)
    assert (ends(pull), sent(pull)) == ({"lint.yml": "failure", "tests.yml": "success"}, [])
    github.faults.clear()
    await say(rig, pull, "/ci retry lint")
    await rig.finish()
    assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "success")
