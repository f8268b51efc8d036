"""Dispatching again on the same commit, and what a dispatch tells of its event."""

import json

import pytest

from tests.scenarios.project import create, dispatchable, finished, job, say, started, states

PULL = "fromJSON(inputs.pull-request)"
TYPES = "opened, synchronize, labeled, unlabeled, edited"


async def project(rig, types, jobs=None):
    workflow = dispatchable("pull", jobs or job("unit"), inputs=("pull-request",))
    plan = f"workflows: {{pull.yml: {{on: {{pull_request: {{types: [{types}]}}}}}}}}\n"
    return await create(rig, workflows={"pull.yml": workflow}, plan=plan, runners="")


def when(condition):
    return json.dumps(f"${{{{ {condition} }}}}")


def told(pull):
    return [json.loads(each.inputs["pull-request"]) for each in pull.dispatches]


def actions(pull):
    return [each["event"]["action"] for each in told(pull)]


async def test_each_listed_event_is_dispatched_once_with_its_facts(rig):
    pull = await finished(rig, await project(rig, TYPES), labels=["first"])
    first = pull.head
    for act in (
        lambda: pull.label("bug"),
        lambda: pull.unlabel("bug"),
        lambda: pull.edit_body("Ünïcode"),
        pull.push,
    ):
        act()
        await rig.settle()
        await rig.restart()
        await rig.finish()
    assert [each["event"] for each in told(pull)] == [
        {"action": "opened"},
        {"action": "labeled", "label": {"name": "bug"}},
        {"action": "unlabeled", "label": {"name": "bug"}},
        {"action": "edited", "changes": {"body": {}}},
        {"action": "synchronize", "before": first, "after": pull.head},
    ]
    last = told(pull)[-1]
    assert last["url"] == f"{rig.github.url}/repos/example/project/pulls/1"
    assert (last["body"], pull.verdicts["CI"]) == ("Ünïcode", "success")


async def test_events_that_are_not_listed_start_nothing(rig):
    pull = await finished(rig, await project(rig, "opened, synchronize"))
    pull.label("bug")
    pull.edit_title("Other")
    await rig.finish()
    assert actions(pull) == ["opened"]


async def test_with_only_labeled_a_commit_starts_nothing(rig):
    pull = await finished(rig, await project(rig, "labeled"))
    assert "it starts only on `labeled`" in pull.check().summary
    pull.label("go")
    await rig.finish()
    pull.push()
    await rig.finish()
    assert actions(pull) == ["labeled"]


async def test_a_draft_runs_again_when_it_is_marked_ready(rig):
    pull = await finished(rig, await project(rig, "opened, ready_for_review"), draft=True)
    pull.mark_ready()
    await rig.finish()
    assert actions(pull) == ["opened", "ready_for_review"]


async def test_a_run_that_would_skip_every_job_does_not_replace_a_failure(rig):
    condition = f"{PULL}.event.action != 'labeled' || {PULL}.event.label.name == 'again'"
    repo = await project(rig, TYPES, job("unit", if_=when(condition)))
    repo.fail_jobs("unit", times=1)
    pull = await finished(rig, repo)
    pull.label("bug")
    await rig.finish()
    assert (actions(pull), pull.verdicts["CI"]) == (["opened"], "failure")
    pull.label("again")
    await rig.finish()
    assert (actions(pull), pull.verdicts["CI"]) == (["opened", "labeled"], "success")


@pytest.mark.parametrize(
    ("failing", "runs", "verdict"),
    [
        ("none", ["success", "success"], "success"),
        ("unit", ["failure"], "failure"),
        ("bench", ["success", "failure"], "failure"),
    ],
)
async def test_a_run_with_other_jobs_waits_for_the_one_before_to_pass(rig, failing, runs, verdict):
    jobs = job("unit", if_=when(f"{PULL}.event.action != 'labeled'"))
    jobs += job("bench", if_=when(f"{PULL}.event.label.name == 'bench'"))
    repo = await project(rig, TYPES, jobs)
    repo.fail_jobs(failing)
    pull = await started(rig, repo)
    pull.label("bench")
    await rig.finish()
    assert states(pull) == runs
    assert {each.conclusion for each in pull.check_writes if each.name == "CI"} == {None, verdict}


async def test_an_edit_mends_the_one_job_that_failed(rig):
    jobs = job("unit", if_=when(f"{PULL}.event.action != 'edited'")) + job("title")
    repo = await project(rig, TYPES, jobs)
    repo.fail_jobs("title", times=1)
    pull = await finished(rig, repo)
    pull.edit_title("fix: a better title")
    await rig.finish()
    assert (actions(pull), pull.verdicts["CI"]) == (["opened", "edited"], "success")


HAS_LABEL = f"contains({PULL}.labels.*.name, 'full')"
MATRIX = f"""{{matrix: {{n: {when(f"fromJSON({HAS_LABEL} && '[1, 2]' || '[1]')")}}}}}"""


@pytest.mark.parametrize("types", ["opened", TYPES])
@pytest.mark.parametrize("begin", [started, finished])
@pytest.mark.parametrize("keys", [{"if_": when(HAS_LABEL)}, {"strategy": MATRIX}])
async def test_a_label_that_adds_a_job_dispatches_once_more(rig, types, begin, keys):
    pull = await begin(rig, await project(rig, types, job("unit") + job("gpu", **keys)))
    pull.label("full")
    await rig.finish()
    assert (len(pull.dispatches), pull.verdicts["CI"]) == (2, "success")
    assert {job.state for job in pull.runs[-1].jobs} == {"success"}


@pytest.mark.parametrize(("failing", "dispatches"), [("none", 1), ("gpu", 2)])
async def test_a_label_that_takes_a_job_away_matters_only_if_it_failed(rig, failing, dispatches):
    repo = await project(rig, "opened", job("unit") + job("gpu", if_=when(HAS_LABEL)))
    repo.fail_jobs(failing)
    pull = await finished(rig, repo, labels=["full"])
    pull.unlabel("full")
    pull.label("bug")
    await rig.finish()
    assert (len(pull.dispatches), pull.verdicts["CI"]) == (dispatches, "success")


async def test_a_long_body_is_cut_to_what_github_takes(rig):
    pull = await finished(rig, await project(rig, TYPES))
    body = '"漢\\' * 21_000
    pull.edit_body(body)
    await rig.finish()
    sent = told(pull)[-1]["body"]
    assert (body.startswith(sent), len(sent) > 15_000, pull.verdicts["CI"]) == (
        True,
        True,
        "success",
    )


async def test_a_strangers_edit_waits_for_approval_again(rig):
    pull = await started(rig, await project(rig, TYPES), fork=True, author="stranger")
    await say(rig, pull, f"/ci approve {pull.head}")
    await rig.finish()
    pull.edit_title("Changed")
    await rig.finish()
    await say(rig, pull, "/ci run pull")
    assert (actions(pull), pull.verdicts["CI"]) == (["opened"], "action_required")
    await say(rig, pull, f"/ci approve {pull.head}")
    await rig.finish()
    assert (told(pull)[-1]["title"], pull.verdicts["CI"]) == ("Changed", "success")


async def test_an_edit_does_not_stop_a_run_that_has_the_approved_text(rig):
    pull = await started(rig, await project(rig, "opened"), fork=True, author="stranger")
    await say(rig, pull, f"/ci approve {pull.head}")
    pull.edit_body("Changed")
    await rig.finish()
    assert (states(pull), pull.verdicts["CI"]) == (["success"], "success")


async def test_an_approval_does_not_cover_an_edit_that_follows_it(rig):
    pull = await started(rig, await project(rig, "opened"), fork=True, author="stranger")
    pull.comment(f"/ci approve {pull.head}")
    pull.edit_body("Changed")
    await rig.finish()
    assert (pull.dispatches, pull.verdicts["CI"]) == ([], "action_required")
