"""Each recipe in the docs does what its text says."""

import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from shunter.cli import main
from shunter.config import parse_config
from shunter.validate import check_repository
from tests.scenarios.project import (
    CONFIG,
    HOUR,
    LINT,
    WORKFLOWS,
    dispatchable,
    finished,
    install,
    job,
    native,
    path,
    say,
    sent,
    states,
)

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
AFTER, CANCEL, GPU, SPOT, BASE, LOCAL = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
PULL = {"pull.yml": WORKFLOWS["pull.yml"]}
TESTS = {"tests.yml": native("Tests", job("test"))}


async def following(rig, recipe, workflows):
    files = {CONFIG: recipe} | {path(name): text for name, text in workflows.items()}
    if "extends" not in recipe:
        assert check_repository({name: text.encode() for name, text in files.items()}) == []
    return await install(rig, files)


async def test_lint_first(rig):
    repo = await following(rig, AFTER, PULL | LINT)
    repo.flaky_jobs("ruff")
    pull = await finished(rig, repo)
    assert (sent(pull), pull.check().conclusion) == ([], "failure")
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "success")


async def test_lint_cancels_the_rest(rig):
    repo = await following(rig, CANCEL, LINT | TESTS)
    repo.fail_jobs("ruff")
    assert states(await finished(rig, repo)) == ["failure", "cancelled"]


async def test_gpu_tests_by_label(rig):
    repo = await following(rig, GPU, PULL | {"gpu.yml": dispatchable("gpu", job("cuda-test"))})
    plain = repo.open_pull_request()
    staged = [repo.open_pull_request(labels=["ci/gpu"]), repo.open_pull_request(changed=["cuda/a"])]
    await rig.advance(HOUR)
    assert [sent(each) for each in staged] == [["pull.yml"]] * 2
    await rig.finish()
    assert [sent(each) for each in staged] == [["pull.yml", "gpu.yml"]] * 2
    assert (sent(plain), plain.check().conclusion) == (["pull.yml"], "success")


async def test_retry_lost_spot_runners(rig):
    repo = await following(rig, SPOT, TESTS)
    repo.lose_runners("test")
    repo.fail_jobs(lambda each: each.attempt == 2, log="Spot instance interruption notice\n")
    pull = await finished(rig, repo)
    assert (len(repo.reruns), pull.check().conclusion) == (2, "success")
    repo.fail_jobs("test", log="FAILED tests/test_a.py::test_b - assert 1 == 2\n")
    pull.push()
    await rig.finish()
    assert (len(repo.reruns), pull.check().conclusion) == (2, "failure")


async def test_one_config_for_an_organisation(rig):
    rig.github.create_repository("example/.github", {CONFIG: BASE})
    pull = await finished(rig, await following(rig, LOCAL, PULL | LINT), draft=True)
    assert sent(pull) == []
    pull.mark_ready()
    await rig.finish()
    assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "success")


def test_the_command_prints_both_files_merged(tmp_path, monkeypatch):
    for name, text in ((".github", BASE), ("project", LOCAL)):
        (tmp_path / name / ".github").mkdir(parents=True)
        (tmp_path / name / CONFIG).write_text(text)
    monkeypatch.chdir(tmp_path / "project")
    (command,) = re.findall(r"```sh\nshunter (.*?)```", PAGE, re.DOTALL)
    listed = parse_config(CliRunner().invoke(main, shlex.split(command)).output).workflows
    assert (listed["pull.yml"].after, listed["pull.yml"].drafts) == (("lint.yml",), False)
