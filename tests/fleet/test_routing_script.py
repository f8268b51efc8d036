"""The routing job's own script, run by bash against the simulator's API."""

import asyncio
import json
import os
import shutil
import subprocess

import pytest

from shunter.app import App
from shunter.fleet.fleets import Fleet
from shunter.fleet.routing import CHECK_NAME, Question, answer_text
from shunter.migrate.routing_workflow import JOB_ID, PATH, routing_workflow
from shunter.runners import Runner, Table
from shunter.simulator import Rig
from shunter.simulator.api.auth import issue_token
from shunter.simulator.state import CheckRun
from shunter.workflows.expressions import render
from shunter.yamldoc import load_yaml

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("bash", "curl", "jq"))), reason="needs bash, curl and jq"
)

WORKFLOW = """\
on: [pull_request, push]
jobs:
  shunter-route:
    uses: ./.github/workflows/shunter-route.yml
    permissions: {checks: read}
  unit:
    needs: shunter-route
    runs-on: ${{ fromJSON(needs.shunter-route.outputs.runners || '{}')['linux'] || 'linux' }}
"""
FILES = {PATH: routing_workflow("mt-"), ".github/workflows/ci.yml": WORKFLOW}
BIG = Fleet("lf.", "big", Table(((Runner(("linux",)), Runner(("a", "b"), "builders")),)))
ON_BIG = {"label-type": "lf.", "runners": '{"linux":{"group":"builders","labels":["a","b"]}}'}
DEFAULTS = {"label-type": "mt-", "runners": "{}"}
# The script's `sleep` hands its seconds to the test, and waits for the virtual clock.
VIRTUAL_SLEEP = 'sleep() { echo "sleep $1"; read -r; }\n'


async def run_script(rig, run, folder, *, permissions=None, during_pause=None, **inputs):
    """Its outputs, and the virtual seconds that it took."""
    step = load_yaml(FILES[PATH], PATH)["jobs"][JOB_ID]["steps"][0]
    world, cause = rig.github._world, run.cause
    github = {
        "token": issue_token(world, run.repo.installation, permissions or {"checks": "read"}),
        "event": {**cause.payload, "inputs": run.inputs},
        "event_name": cause.event,
        "sha": cause.sha,
        "ref_name": cause.ref.split("/", 2)[2],
    }
    contexts = {"github": github, "inputs": {"default_prefix": "mt-", **inputs}}
    env = {name: render(value, contexts) for name, value in step["env"].items()} | {
        "PATH": os.environ["PATH"],
        "GITHUB_API_URL": rig.github.url,
        "GITHUB_REPOSITORY": run.repo.full_name,
        "GITHUB_WORKFLOW_REF": f"{run.repo.full_name}/{run.file.path}@{cause.ref}",
        "GITHUB_OUTPUT": str(folder / "output"),
        "RUNNER_TEMP": str(folder),
    }
    (folder / "output").write_text("")
    (folder / "step.sh").write_text(VIRTUAL_SLEEP + step["run"])
    command = ("bash", "--noprofile", "--norc", "-eo", "pipefail", folder / "step.sh")
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, env=env, stdin=pipe, stdout=pipe)
    waited = 0
    async for line in process.stdout:
        assert github["token"].encode() not in line
        if line.startswith(b"sleep "):
            waited += int(line.split()[1])
            await rig.advance(int(line.split()[1]))
            if during_pause:
                await during_pause(waited)
            process.stdin.write(b"\n")
    assert await process.wait() == 0
    lines = (folder / "output").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines), waited


def post(rig, run, text, scope="pull/1"):
    check = CheckRun(
        id=rig.github._world.new_id(),
        suite_id=1,
        name=CHECK_NAME,
        head_sha=run.head_sha,
        text=text,
        external_id=scope,
        started_at=rig.clock.now(),
        written_at=rig.clock.now(),
    )
    run.repo.checks_by_sha.setdefault(run.head_sha, []).append(check)


@pytest.fixture
async def rig():
    """With no handlers, so that each test gives the answer itself."""
    async with Rig(App()) as rig:
        yield rig


@pytest.fixture
async def repo(rig):
    return rig.github.create_repository("example/project", FILES, private=True)


@pytest.fixture
async def run(repo):
    repo.open_pull_request()
    return next(run for run in repo.runs if run.event == "pull_request")


def requests(rig):
    return sum(call.path.endswith("/check-runs") for call in rig.github.calls)


def answer(fleet):
    return answer_text({("", Question()): fleet})


async def test_the_newest_answer_for_this_pull_request_counts(rig, run, tmp_path):
    post(rig, run, answer(Fleet("old.")))
    post(rig, run, answer(BIG))
    post(rig, run, answer(Fleet("other.")), scope="pull/2")
    assert await run_script(rig, run, tmp_path) == (ON_BIG, 0)
    assert requests(rig) == 1


async def test_it_waits_for_a_late_answer_and_through_an_error(rig, run, tmp_path):
    async def answer_late(waited):
        if waited == 8:
            post(rig, run, answer(BIG))
            rig.github.faults.fail("GET */check-runs", 502, times=1)

    assert await run_script(rig, run, tmp_path, during_pause=answer_late) == (ON_BIG, 17)


async def test_it_gives_up_after_half_a_minute_and_five_requests(rig, run, tmp_path):
    assert await run_script(rig, run, tmp_path) == (DEFAULTS, 30)
    assert requests(rig) == 5


async def test_it_does_not_insist_without_the_permission(rig, run, tmp_path):
    post(rig, run, answer(BIG))
    assert await run_script(rig, run, tmp_path, permissions={"contents": "read"}) == (DEFAULTS, 0)


async def test_a_job_of_the_checks_name_is_no_answer(rig, repo, tmp_path):
    namesake = f"on: pull_request\njobs: {{a: {{name: {CHECK_NAME}, runs-on: x}}}}"
    repo.open_pull_request(files={".github/workflows/other.yml": namesake})
    run = next(run for run in repo.runs if (run.event, run.workflow) == ("pull_request", "ci.yml"))
    post(rig, run, answer(BIG))
    await rig.advance(5)
    assert CHECK_NAME in [job.name for job in repo.jobs]
    assert (await run_script(rig, run, tmp_path))[0] == ON_BIG


@pytest.mark.parametrize(
    ("inputs", "prefix"),
    [({}, "own."), ({"check_experiments": "gpu"}, "gpu."), ({"check_experiments": "x"}, "mt-")],
)
async def test_each_workflow_and_question_has_its_answer(rig, run, tmp_path, inputs, prefix):
    fleets = {("", Question()): BIG, ("ci.yml", Question()): Fleet("own.")}
    post(rig, run, answer_text(fleets | {("", Question("gpu")): Fleet("gpu.")}))
    outputs, _ = await run_script(rig, run, tmp_path, **inputs)
    assert outputs == {"label-type": prefix, "runners": "{}"}


@pytest.mark.parametrize(
    "text",
    [
        "not JSON",
        json.dumps({"answers": {"||": {"prefix": "a\nother=1"}}}),
        json.dumps({"answers": {"||": {"prefix": "a\n"}}}),
        json.dumps({"answers": {"||": {"prefix": "", "table": "t"}}, "tables": {"t": "a\nb=1"}}),
    ],
)
async def test_it_takes_nothing_but_runners(rig, run, tmp_path, text):
    post(rig, run, text)
    assert (await run_script(rig, run, tmp_path))[0] == DEFAULTS


@pytest.mark.parametrize(("after", "labels"), [(0, ("a", "b")), (40, ("a", "b")), (50, ("linux",))])
async def test_the_simulator_plays_the_script(rig, run, after, labels):
    await rig.advance(after)
    post(rig, run, answer(BIG))
    await rig.finish()
    assert [job.labels for job in run.jobs] == [("ubuntu-latest",), labels]


async def test_the_simulator_has_runner_groups(rig, run):
    post(rig, run, answer(BIG))
    rig.github.runners.starve("group=builders")
    await rig.advance(3600)
    assert [job.name for job in rig.github.runners.waiting] == ["unit"]


async def test_the_simulator_knows_that_a_private_repository_needs_the_permission(rig, repo):
    without = WORKFLOW.replace("    permissions: {checks: read}\n", "")
    repo.open_pull_request(files={".github/workflows/ci.yml": without})
    run = next(run for run in repo.runs if run.event == "pull_request")
    post(rig, run, answer(BIG))
    await rig.finish()
    assert run.jobs[-1].labels == ("linux",)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("on time", ({"label-type": "mt-", "runners": '{"linux":"large"}'}, 0)),
        ("trunk", ({"label-type": "mt-", "runners": '{"linux":"large"}'}, 0)),
        ("a member's fork", ({"label-type": "mt-", "runners": '{"linux":"large"}'}, 0)),
        ("a stranger's fork", (DEFAULTS, 0)),
        ("the App is down", (DEFAULTS, 30)),
    ],
)
async def test_with_the_real_app(tmp_path, case, expected):
    config = """runners:
      default_prefix: mt-
      fleets: {big: {linux: large}}
      experiments: {big: {rollout_perc: 100, all_branches: true}}"""
    async with Rig() as rig:
        repo = rig.github.create_repository("a/b", FILES | {".github/shunter.yml": config})
        if case == "the App is down":
            await rig.stop_server()
        if case == "trunk":
            repo.commit({"a": "1"})
        else:
            repo.set_role("mira", None if "stranger" in case else "write")
            repo.open_pull_request(author="mira", fork="fork" in case)
        await rig.settle()
        assert await run_script(rig, repo.runs[-1], tmp_path) == expected


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_finds_nothing():
    command = ["actionlint", "-"]
    result = subprocess.run(command, input=FILES[PATH], text=True, capture_output=True)
    assert (result.returncode, result.stdout) == (0, "")
