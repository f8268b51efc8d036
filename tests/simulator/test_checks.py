import pytest

from shunter.simulator import Refusal
from tests.simulator.workflows import HOUR

BUTTON = {"label": "Retry", "identifier": "retry", "description": "Run it again"}
NOTE = {"path": "a", "start_line": 1, "end_line": 1, "annotation_level": "notice", "message": "m"}


@pytest.fixture
def pr(repo):
    return repo.open_pull_request()


@pytest.fixture
def create(api, pr):
    return lambda **body: api("POST", "~/check-runs", {"name": "CI", "head_sha": pr.head} | body)


def output(summary="s", **more):
    return {"output": {"title": "t", "summary": summary, **more}}


@pytest.mark.parametrize(
    "body",
    [
        {"output": {"title": "t"}},
        output("😀" * 16384),
        output(text="😀" * 16384),
        output(annotations=[NOTE] * 51),
        {"actions": [BUTTON] * 4},
        {"actions": [BUTTON | {"label": "x" * 21}]},
        {"actions": [BUTTON | {"identifier": "x" * 21}]},
        {"actions": [BUTTON | {"description": "x" * 41}]},
        {"status": "completed"},
        {"status": "waiting"},
        {"conclusion": "stale"},
        {"conclusion": None},
        {"details_url": None},
        {"started_at": "yesterday"},
        {"head_sha": "1" * 40},
    ],
)
async def test_what_is_refused(create, pr, body):
    assert (await create(**body)).status == 422
    assert pr.checks == {}


async def test_the_summary_is_limited_in_bytes(create):
    assert (await create(**output("x" * 65535))).status == 201
    [error] = (await create(**output("x" * 65534 + "é"))).json["errors"]
    assert error["message"] == "summary exceeds a maximum bytesize of 65535"


async def test_a_completed_check_cannot_be_reopened(api, create, pr):
    path = f"~/check-runs/{(await create(conclusion='failure')).json['id']}"
    assert (await api("PATCH", path, {"status": "in_progress"})).status == 200
    assert pr.check().status == "completed"
    await api("PATCH", path, {"conclusion": "success"} | output("better"))
    await create(status="in_progress")
    states = ["failure", "failure", "success", "in_progress"]
    assert [write.state for write in pr.check_writes] == states
    assert pr.verdicts == {"CI": "in_progress"}


async def test_annotations_are_appended(api, create):
    path = f"~/check-runs/{(await create(**output(annotations=[NOTE]))).json['id']}"
    await api("PATCH", path, output(annotations=[NOTE]))
    assert len(await api.get(f"{path}/annotations")) == 2
    assert (await api.get(path))["output"]["annotations_count"] == 2


@pytest.mark.parametrize(("deduplicates", "count"), [(False, 2), (True, 1)])
async def test_external_id(github, create, deduplicates, count):
    github.faults.external_id_deduplicates = deduplicates
    assert len({(await create(external_id="x")).json["id"] for _ in range(2)}) == count


async def test_jobs_are_listed_among_the_checks(api, github, create, pr, wait):
    await create(name="lint")
    newest = (await create(name="lint")).json["id"]
    await api.dispatch(ref=pr.branch)
    wait(HOUR)

    async def listed(query):
        path = f"~/commits/{pr.head}/check-runs?check_name=lint&{query}"
        return (await api.get(path))["check_runs"]

    job, own = await listed("")
    assert (job["app"]["slug"], own["id"]) == ("github-actions", newest)
    assert len(await listed(f"app_id={github.app.id}")) == 1
    assert len(await listed(f"app_id={github.app.id}&filter=all")) == 2
    assert (
        await api("PATCH", f"~/check-runs/{job['id']}", {"conclusion": "success"})
    ).status == 403


async def test_a_button_shows_once_the_check_is_completed(create, pr, inbox):
    await create(actions=[BUTTON])
    with pytest.raises(Refusal, match="no button"):
        pr.press("Retry")
    await create(conclusion="action_required", actions=[BUTTON])
    pr.press("Retry", by="stranger")
    *echoes, pressed = await inbox.take("check_run")
    assert [each.payload["action"] for each in echoes] == ["created", "created", "completed"]
    assert pressed.payload["requested_action"] == {"identifier": "retry"}
    assert pressed.payload["sender"]["login"] == "stranger"


@pytest.mark.parametrize("stale", [False, True])
@pytest.mark.parametrize("answer", ["applied", "ignored", "refused"])
async def test_a_stale_or_completed_check_may_not_change(api, github, repo, wait, stale, answer):
    setattr(github.faults, "stale_check_update" if stale else "completed_check_update", answer)
    body = {"name": "CI", "head_sha": repo.branches["main"]}
    created = await api("POST", "~/check-runs", body | ({} if stale else {"conclusion": "failure"}))
    path = f"~/check-runs/{created.json['id']}"
    wait(14 * 24 * 3600 - 1)
    assert repo.at("main").check().state == ("queued" if stale else "failure")
    wait(1)
    before = (await api.get(path))["conclusion"]
    assert before == ("stale" if stale else "failure")
    update = await api("PATCH", path, {"conclusion": "success"})
    assert update.status == (422 if answer == "refused" else 200)
    assert repo.at("main").check().state == ("success" if answer == "applied" else before)
