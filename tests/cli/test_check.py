import json
import shutil

import pytest
from click.testing import CliRunner

from shunter.cli import main
from shunter.config import config_schema
from tests.validate.repository import ACTION, CONFIG, edited


def check(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def checkout(tmp_path):
    def write(*edits):
        for path, content in edited(*edits).items():
            file = tmp_path / "checkout" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return tmp_path / "checkout"

    return write


def test_warnings_alone_pass_and_actions_are_found_wherever_they_are(checkout):
    result = check(checkout((ACTION, "ready", "${{ github.head_ref }}")))
    assert result.exit_code == 0
    assert f"\n{ACTION}:4: warning: `github.head_ref` is empty" in result.stdout
    assert result.stdout.endswith("0 errors, 1 warning\n")


def test_json(checkout):
    result = check(checkout((CONFIG, "runners", "runner")), "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout) == {
        "errors": 1,
        "warnings": 0,
        "counting": None,
        "problems": [
            {
                "file": CONFIG,
                "line": 6,
                "cause": "`runner` is not a key at the top level.",
                "remedy": "Did you mean `runners`?",
                "severity": "error",
            }
        ],
    }


def test_a_users_text_cannot_add_a_workflow_command_or_move_the_cursor(checkout):
    root = checkout((CONFIG, "runners", r'"50%0A\n::stop-commands::x\e[2J"'))
    annotation, summary = check(root, "--format", "github").stdout.splitlines()
    assert annotation.startswith(f"::error file={CONFIG},line=6,title=shunter check::`50%250A ")
    assert summary == "1 error, 0 warnings"
    assert "\\x1b[2J" in check(root).stdout


def test_a_link_out_of_the_checkout_is_not_followed(checkout, tmp_path):
    root = checkout()
    (tmp_path / "private.yml").write_text("private-key: 1")
    (root / CONFIG).unlink()
    (root / CONFIG).symlink_to(tmp_path / "private.yml")
    result = check(root)
    assert "private-key" not in result.stdout
    assert result.exit_code == 1


def test_the_wrong_directory_does_not_pass(tmp_path):
    result = check(tmp_path)
    assert (result.exit_code, "root of a checkout" in result.stdout) == (1, True)


def test_a_rollout_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.md").write_text("experiments: [lf\n---\n")
    result = check("--rollout", "r.md")
    assert (result.exit_code, result.stdout[:14]) == (1, "r.md:1: error:")
    assert result.stdout.endswith("1 error, 0 warnings\n")


def test_schema():
    assert json.loads(check("--schema").stdout) == config_schema()


@pytest.mark.parametrize(
    "folder", ["converted/pytorch", "converted/xla", "repos/seed-pytorch", "repos/seed-xla"]
)
def test_the_reference_pipelines_pass(shared, folder):
    result = check(shared / "corpus" / folder)
    assert result.exit_code == 0, result.stdout


@pytest.mark.parametrize("name", ["seed-pytorch", "seed-xla"])
def test_what_migrate_writes_has_no_findings(shared, tmp_path, name):
    root = tmp_path / name
    shutil.copytree(shared / "corpus/repos" / name, root, copy_function=shutil.copyfile)
    for folder in (root, *root.glob("**/")):
        folder.chmod(0o700)
    assert CliRunner().invoke(main, ["migrate", str(root), "--write"]).exit_code == 0
    assert (root / CONFIG).exists()
    assert check(root).stdout.endswith("\n\n0 errors, 0 warnings\n")


def test_it_says_what_does_not_count_and_how_to_count_it(checkout):
    root = checkout(
        (".github/workflows/b.yml", "", "on: pull_request_target\njobs: {a: {runs-on: x}}")
    )
    text = check(root).stdout
    assert "Does not count (on `pull_request_target`): b.yml\n" in text
    assert "`require: [b.yml]`" in text
    assert json.loads(check(root, "--json").stdout)["counting"]["require"] == "require: [b.yml]"


def test_enterprise_server_takes_ten_inputs(checkout, monkeypatch):
    more = "".join(f"      i{n}:\n" for n in range(7))
    root = checkout((".github/workflows/pull.yml", "      mode:", more + "      mode:"))
    assert check(root).exit_code == 0
    assert "has 11 inputs" in check(root, "--enterprise-server").stdout
    monkeypatch.setenv("GITHUB_API_URL", "https://git.example.com/api/v3")
    assert check(root).exit_code == 1
    assert check(root, "--no-enterprise-server").exit_code == 0
