"""One config for many repositories."""

import pytest

from tests.scenarios.project import (
    CONFIG,
    MINUTE,
    PLAN,
    WORKFLOWS,
    finished,
    path,
    say,
    sent,
    started,
    was_ever_green,
)

BASE = "example/.github"


async def extending(rig, local="", *, base=BASE, name="example/project", private=False):
    files = {path(file): text for file, text in WORKFLOWS.items()}
    files[CONFIG] = f"extends: {base}\n{local}"
    repo = rig.github.create_repository(name, files, private=private, installed=False)
    repo.install()
    await rig.advance(1)
    return repo


async def test_the_plan_comes_from_both_files(rig, github):
    github.create_repository(BASE, {"ci/shared.yml": PLAN}, installed=False)
    local = "workflows: {trunk.yml: {on: pull_request}}"
    repo = await extending(rig, local, base=f"{BASE}:ci/shared.yml")
    pull = await finished(rig, repo)
    assert sorted(sent(pull)) == ["pull.yml", "trunk.yml"]
    assert pull.check().conclusion == "success"


@pytest.mark.parametrize(
    ("name", "files", "private", "cause"),
    [
        ("example/other", {CONFIG: PLAN}, False, "does not exist, or is private"),
        (BASE, {CONFIG: PLAN}, True, "does not exist, or is private"),
        (BASE, {}, False, "does not exist, or the App cannot see it"),
        (BASE, {CONFIG: PLAN + "draft: false"}, False, f"`{BASE}:{CONFIG}`, line 13"),
    ],
)
async def test_a_base_that_cannot_be_used_fails_ci(rig, github, name, files, private, cause):
    github.create_repository(name, files, private=private)
    pull = await finished(rig, await extending(rig))
    assert (sent(pull), was_ever_green(pull)) == ([], False)
    assert pull.check().conclusion == "failure"
    assert cause in pull.check().summary


async def test_the_base_has_the_same_owner(rig, github):
    github.create_repository("other/.github", {CONFIG: PLAN}, installed=False)
    pull = await finished(rig, await extending(rig, base="other/.github"))
    assert "belongs to another owner" in pull.check().summary


async def test_mending_the_base_starts_what_waited(rig, github):
    base = github.create_repository(BASE, installed=False)
    pull = await finished(rig, await extending(rig))
    base.commit({CONFIG: PLAN})
    await rig.advance(5 * MINUTE)
    assert sent(pull) == ["pull.yml"]


async def test_the_last_good_config_stays_when_the_base_breaks(rig, github):
    base = github.create_repository(BASE, {CONFIG: PLAN}, private=True)
    repo = await extending(rig, private=True)
    base.commit({CONFIG: "workflows: ["})
    pull = await finished(rig, repo)
    assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "success")
    assert "the last good one is in force" in pull.check().summary


async def test_an_outage_of_the_base_alone_does_not_stop_ci(rig, github):
    github.create_repository(BASE, {CONFIG: PLAN})
    repo = await extending(rig)
    github.faults.fail(f"GET /repos/{BASE}", 502, times=None)
    pull = await started(rig, repo)
    assert sent(pull) == ["pull.yml"]
    assert "cannot be read" in pull.check().summary


async def test_an_edit_reaches_an_open_pull_request_within_five_minutes(rig, github):
    base = github.create_repository(BASE, {CONFIG: PLAN}, installed=False)
    repo = await extending(rig)
    repo.set_duration("linux-build", 20 * MINUTE)
    repo.flaky_jobs("linux-build")
    pull = repo.open_pull_request()
    await rig.advance(15 * MINUTE)
    base.commit({CONFIG: PLAN + "retry: {rules: [{job: '*'}]}\ncommands: {aliases: {/go: help}}"})
    await rig.finish()
    assert (len(repo.reruns), pull.check().conclusion) == (1, "success")
    await say(rig, pull, "/go")
    assert "/ci retry" in pull.replies[-1]


async def test_repositories_share_the_polling_of_their_base(rig, github):
    github.create_repository(BASE, {CONFIG: PLAN}, installed=False)
    for number in range(5):
        await extending(rig, name=f"example/project-{number}")
    await rig.advance(2 * MINUTE)
    before = len(github.calls)
    await rig.advance(10 * MINUTE)
    reads = [call for call in github.calls[before:] if call.path.startswith("/repos/")]
    assert {call.path.split("/")[3] for call in reads} == {".github"}
    assert len(reads) <= 2 * 5


async def test_a_pull_request_is_checked_with_its_base(rig, github):
    github.create_repository(BASE, {CONFIG: PLAN}, installed=False)
    repo = await extending(rig)
    pull = await finished(rig, repo, files={path("cuda.yml"): None, path("pull.yml"): "on: ["})
    assert f"`{BASE}:{CONFIG}`, line 8" in pull.check("Shunter config").summary


async def test_a_pull_request_cannot_read_a_private_file_by_extending_it(rig, github):
    github.create_repository(BASE, {CONFIG: PLAN, "vault.yml": "test: hunter2"}, private=True)
    repo = await extending(rig, private=True)
    pull = await finished(rig, repo, files={CONFIG: f"extends: {BASE}:vault.yml"})
    check = pull.check("Shunter config")
    assert check.conclusion == "failure"
    assert "hunter2" not in check.summary
