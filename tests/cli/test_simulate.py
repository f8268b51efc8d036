import json
import re
import shutil
import sys

import pytest
from click.testing import CliRunner

from shunter.cli import main
from shunter.cli.demo import EXAMPLE

OPT_IN = "experiments:\n  lf:\n    rollout_perc: 0\n---\n@mira,lf\n"
WORKFLOW = """
run-name: ${{ inputs.shunter-run }}
on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs: {shunter-run: {type: string}, label-type: {type: string}}
jobs:
  unit: {runs-on: "${{ inputs.label-type }}linux"}
  win-test: {runs-on: windows}
"""
CONFIG = "workflows: {ci.yml: {on: {pull_request: }}}\n"


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".github/workflows/ci.yml").write_text(WORKFLOW)
    (tmp_path / ".github/shunter.yml").write_text(CONFIG)
    return tmp_path


def invoke(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def simulate(*arguments):
    result = invoke("simulate", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def verdicts(report):
    return {check["name"]: check["conclusion"] for check in report["checks"]}


def test_the_report(checkout):
    report = simulate(checkout, "--fail", "win-*")
    [dispatch] = report["dispatches"]
    assert (dispatch["workflow"], dispatch["ref"]) == ("ci.yml", "shunter/pr-1")
    assert report["jobs"] == [
        {"workflow": "ci.yml", "name": "unit", "runner": ["linux"], "conclusion": "success"},
        {"workflow": "ci.yml", "name": "win-test", "runner": ["windows"], "conclusion": "failure"},
    ]
    assert verdicts(report) == {"CI": "failure", "CI / linux": "success", "CI / windows": "failure"}
    assert list(report["checks"][0]) == ["name", "status", "conclusion", "title", "summary"]
    assert (report["reruns"], report["comments"], report["assumptions"]) == ([], [], [])
    assert report["api_calls"] > 0


def test_a_comment_is_posted_once_the_runs_have_finished(checkout):
    report = simulate(checkout, "--flaky", "win-*", "--comment", "/ci retry")
    assert (len(report["dispatches"]), report["reruns"]) == (1, [{"workflow": "ci.yml"}])
    assert [job["conclusion"] for job in report["jobs"]] == ["success", "success"]


@pytest.mark.parametrize(
    ("options", "dispatches"),
    [
        ([], 1),
        (["--commenter", "author"], 0),
        (["--commenter", "stranger"], 0),
        (["--author", "maintainer"], 1),
        (["--author", "maintainer", "--commenter", "author"], 0),
    ],
)
def test_who_comments(checkout, options, dispatches):
    report = simulate(checkout, "--fork", "--comment", "/ci approve {head}", *options)
    assert len(report["dispatches"]) == dispatches


@pytest.mark.parametrize("issue", ["example/project#5132", "other/infra#1"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_rollout_is_put_where_the_config_points(checkout, issue, encoding):
    (checkout / ".github/shunter.yml").write_text(f"{CONFIG}runners: {{rollout: '{issue}'}}\n")
    (checkout / "rollout").write_text(OPT_IN, encoding=encoding, newline="\r\n")
    [dispatch] = simulate(checkout, "--author", "mira", "--rollout", checkout / "rollout")[
        "dispatches"
    ]
    assert (dispatch["ref"], dispatch["inputs"]["label-type"]) == ("shunter/pr-1", "lf.")


def test_an_unconverted_determinator_reads_the_rollout(shared, tmp_path):
    (tmp_path / "rollout").write_text(OPT_IN)
    options = ["--repo", "pytorch/pytorch", "--author", "mira", "--rollout", tmp_path / "rollout"]
    report = simulate(shared / "corpus/repos/seed-pytorch", *options)
    assert report["dispatches"] == []
    assert ["lf.linux.2xlarge"] in [job["runner"] for job in report["jobs"]]
    assert any("is unknown" in note for note in report["assumptions"])


def test_starving_ends_and_is_named(checkout):
    report = simulate(checkout, "--starve", "win*")
    assert report["jobs"][1]["conclusion"] is None
    assert verdicts(report)["CI"] is None
    assert "picks up `windows`" in report["checks"][0]["summary"]


def test_options_that_had_no_effect_are_named(checkout):
    (checkout / "rollout").write_text(OPT_IN)
    options = ["--fail", "mac*", "--starve", "gpu", "--rollout", checkout / "rollout"]
    notes = simulate(checkout, *options)["assumptions"]
    assert [note.split()[0] for note in notes] == ["--rollout", "--fail", "--starve"]


def test_a_broken_config_is_the_checks_to_report(checkout):
    (checkout / ".github/shunter.yml").write_text("workflow: [")
    assert verdicts(simulate(checkout)) == {"CI": "failure"}


def test_handlers_of_ones_own(checkout, monkeypatch):
    (checkout / "simulated_greeter.py").write_text(
        "from shunter import App\n"
        "app = App()\n"
        "@app.on('pull_request', 'opened')\n"
        "async def greet(event, ctx):\n"
        "    url = event.payload['pull_request']['comments_url']\n"
        "    await ctx.github.post(url, data={'body': 'Welcome'})\n"
    )
    monkeypatch.chdir(checkout)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert simulate(".", "--handlers", "simulated_greeter")["comments"] == ["Welcome"]


def test_a_link_out_of_the_checkout_is_not_followed(checkout, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "w.yml"
    outside.write_text("on: pull_request\njobs: {outside: {runs-on: x}}")
    (checkout / ".github/workflows/link.yml").symlink_to(outside)
    assert {job["workflow"] for job in simulate(checkout)["jobs"]} == {"ci.yml"}


def test_a_users_text_stays_text_in_the_terminal(checkout):
    options = [
        "--label",
        "[red]x\x1b[2J",
        "--comment",
        "[bold]a &#10; \x1b]0;t\x07",
        "--fail",
        "[/]",
    ]
    output = invoke("simulate", checkout, *options).output
    assert r"labels [red]x\x1b[2J" in output
    assert "[bold]a" in output
    assert not re.search("[\x1b\x07]", output)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--repo", "project"], "OWNER/NAME"),
        (["--base", "a b"], "not a branch name"),
        (["--author", "a/b"], "not a login"),
        (["--changed", "/etc/passwd"], "from the repository's root"),
        (["--changed", "src/"], "the path of a file"),
        (["--comment", " "], "not a comment"),
        (["--label", "\udcff"], "not a label"),
        (["--rollout", "missing"], "No such file"),
        (["--handlers", "missing"], "Cannot load --handlers"),
    ],
)
def test_bad_options(checkout, options, message):
    result = invoke("simulate", checkout, *options)
    assert result.exit_code != 0
    assert message in result.output


def test_bad_folders_and_files(checkout):
    (checkout / "long").write_text("x" * 65537)
    assert "65,536" in invoke("simulate", checkout, "--rollout", checkout / "long").output
    assert "does not exist" in invoke("simulate", checkout / "missing").output
    shutil.rmtree(checkout / ".github/workflows")
    result = invoke("simulate", checkout)
    assert result.exit_code == 1
    assert "There are no workflows in" in result.output


def test_the_demo_tells_the_whole_story_in_order():
    result = invoke("demo")
    assert result.exit_code == 0
    story = [
        "mira opens #1",
        "mira opted in",
        "pull.yml on shunter/pr-1",
        'label-type: "lf."',
        "linux-x64-8core",
        "Running: ",
        "test (2) failed",
        "Checks on",
        "test_softmax_half",
        "Assumed",
    ]
    unwrapped = " ".join(result.output.split())
    assert re.search(".*".join(map(re.escape, story)), unwrapped), result.output
    final = re.findall(r"CI / (\S+) +(success|failure)", result.output)
    assert [name for name, state in final if state == "failure"] == ["windows"]
    assert len(final) == 7
    assert "\x1b" not in result.output


def test_a_terminal_gets_live_progress(checkout):
    output = invoke("simulate", checkout, env={"FORCE_COLOR": "1", "TERM": "xterm"}).output
    assert "0/2 jobs" in output
    assert "1/2 jobs" in output


def test_the_example_repository_is_sound():
    result = invoke("check", EXAMPLE, "--rollout", EXAMPLE / "rollout.txt")
    assert result.output.endswith("\n\n0 errors, 0 warnings\n")
