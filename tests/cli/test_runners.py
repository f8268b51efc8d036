import json

import pytest
from click.testing import CliRunner

from shunter.cli import main
from shunter.runners import draw

TEXT = """\
experiments:
  lf: {rollout_perc: 50}
  gpu2: {rollout_perc: 100, default: false, workflows: pull}
---
@mira,lf
"""


def ask(*options, text=TEXT, file="-"):
    arguments = ["runners", "--rollout", file, "--branch", "fix", *options]
    result = CliRunner().invoke(main, arguments, input=text)
    assert result.exit_code == 0, result.output
    return result


def test_json():
    assert json.loads(ask("--actor", "mira", "--json").stdout) == {
        "label_type": "lf.",
        "reasons": [
            "lf is on: mira opted in.",
            "gpu2 is off: it is only for workflows that name it as eligible.",
        ],
        "warnings": [],
    }


@pytest.mark.parametrize(
    ("options", "prefix"),
    [
        ("--canary", "lf.c."),
        ("--without lf", ""),
        ("--only lf --only gpu2 --workflow pull", "lf.gpu2."),
        ("--only lf,gpu2 --workflow trunk", "lf."),
    ],
)
def test_options(options, prefix):
    result = ask("--actor", "tom", "--author", "@mira", *options.split())
    assert result.stdout.startswith(f'label-type: "{prefix}"\n')


def test_the_draw_is_the_bots():
    for pr in range(1, 9):
        answer = ask("--actor", "tom", "--repo", "a/b", "--pr", str(pr), "--json").stdout
        assert json.loads(answer)["label_type"] == ("lf." if draw("a/b", pr, "lf") < 50 else "")


def test_a_missing_file_falls_back_with_a_warning(tmp_path):
    answer = json.loads(ask("--actor", "mira", "--json", file=str(tmp_path / "gone")).stdout)
    assert answer["label_type"] == ""
    assert "No such file" in answer["warnings"][0]


def test_control_characters_do_not_reach_the_terminal():
    result = ask("--actor", "mira", text=TEXT + "@tom,\x1b]0;title\x07\n")
    assert "\\x1b]0;title\\x07" in result.stderr


def test_a_config_gives_tables_and_labels(tmp_path):
    config = tmp_path / "shunter.yml"
    config.write_text("runners: {fleets: {big: {a: b}}, labels: {runner/big: big}}")
    arguments = ["runners", "--actor", "mira", "--branch", "fix", "--label", "runner/big"]
    result = CliRunner().invoke(main, [*arguments, "--config", str(config)])
    assert result.output.splitlines()[:2] == ['label-type: ""', "table: big"]
    assert "--rollout" in CliRunner().invoke(main, arguments).output
