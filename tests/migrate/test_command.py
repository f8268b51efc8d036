import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from shunter.cli import main
from shunter.config import CONFIG_PATH

GOOD = "on: pull_request\njobs:\n  a:\n    runs-on: x"


def migrate(project, *options):
    return CliRunner().invoke(
        main, ["migrate", str(project.root), *options], catch_exceptions=False
    )


def test_without_write_it_prints_a_diff_that_git_applies(project):
    project.add("ci.yml", GOOD.replace("\n", "\r\n").encode())
    before = project.files()
    shown = migrate(project)
    assert (shown.exit_code, project.files()) == (0, before)
    assert "Run again with --write to change 2 files." in shown.output
    subprocess.run(["git", "apply"], cwd=project.root, input=shown.stdout_bytes, check=True)
    assert "Nothing to change." in migrate(project).output
    assert list(project.config.workflows) == ["ci.yml"]


def test_only_takes_several_names_in_any_form(project):
    for name in "abcd":
        project.add(f"{name}.yml", GOOD)
    result = migrate(
        project, "--only", "a", ".github/workflows/b.yml", "--only", "c.yml", "--write"
    )
    assert result.exit_code == 0
    assert list(project.config.workflows) == ["a.yml", "b.yml", "c.yml"]


@pytest.mark.parametrize(
    ("options", "config", "words"),
    [
        (["--only", "cl.yml"], "", "Did you mean `ci.yml`?"),
        ([], "workflow: {}", ".github/shunter.yml:1"),
        (["--variable", "B"], "runners: {variable: A}", "is `A` already"),
        (["--variable", "a' || 'b"], "", "use letters"),
    ],
)
def test_bad_input_changes_nothing(project, options, config, words):
    project.add("ci.yml", GOOD)
    project.add(CONFIG_PATH, config)
    before = project.files()
    result = migrate(project, "--write", *options)
    assert result.exit_code != 0
    assert words in result.stderr
    assert project.files() == before


def test_a_folder_without_workflows(project):
    result = migrate(project)
    assert (result.exit_code, "Give the root of a checkout" in result.stderr) == (1, True)


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
AXES = ", ".join(f"a{n}: [1, 2, 3]" for n in range(40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param(f"{BOMB}{GOOD}", "200,000 values", id="alias bomb"),
        pytest.param(
            "on: [pull_request, workflow_call]\njobs: {a: {uses: ./.github/workflows/bad.yml}}",
            "in a cycle",
            id="call cycle",
        ),
        pytest.param(f"{GOOD}\n    strategy: {{matrix: {{{AXES}}}}}", "than 256", id="matrix"),
        pytest.param(f"{GOOD}\n    if: {'(' * 5000}1{')' * 5000}", "50 levels", id="expression"),
    ],
)
def test_a_file_past_a_limit_is_refused_and_the_rest_converted(project, text, words):
    project.add("bad.yml", text)
    project.add("ci.yml", GOOD)
    result = migrate(project, "--write")
    assert result.exit_code == 1
    assert words in result.output
    assert project.text("bad.yml") == text
    assert list(project.config.workflows) == ["ci.yml"]


def test_files_are_written_all_or_none(project, monkeypatch):
    for name in "abc":
        project.add(f"{name}.yml", GOOD)
    before = project.files()
    replace = Path.replace

    def disk_fills_up(source, target):
        if target.name == "c.yml":
            raise OSError(28, "No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", disk_fills_up)
    result = migrate(project, "--write")
    assert (result.exit_code, project.files()) == (1, before)
    assert "c.yml: The file cannot be written: No space left on device." in result.stderr


def test_nothing_outside_the_checkout_is_touched(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "action.yml"
    text = "runs: {using: composite, steps: [{if: github.head_ref, run: x}]}"
    outside.write_text(text)
    project.add(
        "ci.yml", f"{GOOD}\n    steps: [{{uses: ./link}}, {{uses: ./../{outside.parent.name}}}]"
    )
    (project.root / "link").symlink_to(outside.parent)
    assert migrate(project, "--write").output.count(f"./../{outside.parent.name}, ./link") == 1
    assert outside.read_text() == text


def test_escapes_in_a_file_never_reach_the_terminal(project):
    project.add("ci.yml", GOOD + '\n    steps: [{uses: "org/\\e[2Jact@v1"}]')
    assert "org/\\x1b[2Jact" in migrate(project).output


FLEET = "runners: {fleets: {big: {x: y}}}"


def test_the_report_says_first_what_became_of_each_workflow(project):
    project.add(CONFIG_PATH, FLEET)
    project.add("ci.yml", GOOD)
    project.add("trunk.yml", GOOD.replace("pull_request", "push"))
    project.add(
        "bot.yml", GOOD.replace(": x", ": z") + "\n    steps: [{run: cat $GITHUB_EVENT_PATH}]"
    )
    report = migrate(project).output.partition("\nDispatched")[2]
    words = ["ci.yml: pull", "Routed", "trunk.yml", "bot.yml: left", "`--no-dispatch` avoids"]
    words += "not cover what scripts and actions do", "1 dispatched, 1 routed, 1 left."
    places = [report.index(each) for each in words]
    assert places == sorted(places)
    report = migrate(project, "--no-dispatch").output
    assert ("0 dispatched, 2 routed" in report, "fork will wait" in report) == (True, False)


@pytest.mark.parametrize(
    ("on", "config", "options", "why"),
    [
        ("push", "", [], "No workflow has a `pull_request` trigger"),
        ("pull_request", "", ["--no-dispatch"], "has no `runners.fleets`"),
        ("pull_request", FLEET.replace("x", "w"), ["--no-dispatch"], "No job asks for a runner"),
        ("{pull_request: {types: [closed]}}", "", [], "for the reasons above"),
    ],
)
def test_if_nothing_changes_it_says_why(project, on, config, options, why):
    project.add(CONFIG_PATH, config)
    project.add("ci.yml", GOOD.replace("pull_request", on))
    assert why in migrate(project, *options).output.partition("Nothing to change.")[2]
