"""A config over its base, offline."""

import json

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.cli import main
from shunter.config import BaseConfig, IssueRef, config_in_force, parse_config
from shunter.problems import InputError
from shunter.yamldoc import dump_yaml, load_yaml
from tests.config.samples import EVERY_KEY
from tests.scenarios.project import CONFIG, WORKFLOWS, job, native, path

EXTENDS = "extends: acme/.github\n"


def over(base, local=""):
    return parse_config(EXTENDS + local, base=BaseConfig("base.yml", base.encode()))


@pytest.mark.parametrize(
    ("base", "local", "same_as"),
    [
        ("", "drafts: false", "drafts: false"),
        ("drafts: false\ntest: head", "drafts: true", "test: head"),
        ("trust: {users: [a], teams: [t]}", "trust: {users: b}", "trust: {users: b, teams: t}"),
        ("require: [a.yml]", "require: []", ""),
        ("retry: {max_attempts: 5}", "retry: {max-attempts: 3}", "retry: {max_attempts: 3}"),
        ("commands: {aliases: {/go: run}}", "commands: {aliases: {Go: retry}}", None),
        ("runners: {fleets: {f: {'a,b': x}}}", "runners: {fleets: {f: {'B, a': y}}}", None),
        (
            "runners: {labels: {a-b: x}}",
            "runners: {labels: {a_b: y}}",
            "runners: {labels: {a-b: x, a_b: y}}",
        ),
        ("workflows: {a.yml: , b.yml: }", "workflows: {a.yml: }", "workflows: {b.yml: }"),
        (
            "workflows: {a.yml: {on: {pull_request: {paths: x}, label: y}, drafts: false}}",
            "workflows: {a.yml: {on: {pull_request: , label: , merge_group: }}}",
            "workflows: {a.yml: {on: [pull_request, merge_group], drafts: false}}",
        ),
        (
            "runners: {failover: {recovery: 1h}}",
            "runners: {failover: {queued_over: 5m}}",
            "runners: {failover: {queued_over: 5m, recovery: 1h}}",
        ),
    ],
)
def test_the_local_file_wins_key_by_key(base, local, same_as):
    assert over(base, local) == parse_config(local if same_as is None else same_as)


def test_local_platforms_are_tried_first():
    assert list(over("platforms: {a: x, b: y}", "platforms: {c: z}").platforms) == ["c", "a", "b"]


def test_an_issue_number_belongs_to_the_file_that_gives_it():
    assert over("runners: {rollout: 7}").runners.rollout == IssueRef("acme/.github", 7)
    assert over("runners: {rollout: 7}", "runners: {rollout: 8}").runners.rollout == IssueRef("", 8)


def test_the_config_in_force_needs_no_base():
    text = config_in_force(EXTENDS, base=BaseConfig("base.yml", EVERY_KEY.encode("utf-16")))
    assert parse_config(text) == parse_config(EVERY_KEY)


TEXTS = st.text(max_size=8) | st.sampled_from(["on", "1e3", "0o7", "<<", "~", "1_0", "3.10", "="])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS


@settings(max_examples=150)
@given(st.dictionaries(TEXTS, SCALARS | st.lists(SCALARS, max_size=2), max_size=3))
def test_dumped_yaml_reads_back(document):
    assert repr(load_yaml(dump_yaml(document), "x")) == repr(document)


@pytest.mark.parametrize(
    ("base", "local", "places"),
    [
        ("\nretry:\n  max_attempts: 0", "retry:\n  rule: x", [f"{CONFIG}:3", "base.yml:3"]),
        ("trust:\n  users:\n    - a\n    - b c", "", ["base.yml:4"]),
        ("workflows:\n  a.yml:\n    on: {pull_request: {path: x}}", "", ["base.yml:3"]),
        ("test: head\ntest: merge", "", ["base.yml:2"]),
        ("- a list", "", ["base.yml:1"]),
        ("\nextends: acme/other", "", ["base.yml:2"]),
    ],
)
def test_an_error_names_its_own_file_and_line(base, local, places):
    with pytest.raises(InputError) as caught:
        over(base, local)
    assert [problem.place for problem in caught.value.problems] == places


@pytest.mark.parametrize(
    "value", ["", "acme", "[a/b]", "a/..", "a/b:../c.yml", "a/b:/c.yml", "a/b:c.env", "a/b@main"]
)
def test_what_extends_cannot_name(value):
    with pytest.raises(InputError, match=r"shunter\.yml:1: .*Write OWNER/NAME"):
        parse_config(f"extends: {value}", base=BaseConfig("base.yml", b""))


@pytest.fixture
def shunter(tmp_path, monkeypatch):
    """Runs a command in a checkout that extends `base`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / path("pull.yml")).write_text(WORKFLOWS["pull.yml"])
    (tmp_path / CONFIG).write_text(EXTENDS + "drafts: false\n")

    def run(*arguments, base="workflows: {pull.yml: {on: pull_request}}"):
        (tmp_path / "base.yml").write_text(base or "")
        return CliRunner().invoke(main, [*arguments, *["--base-config", "base.yml"] * bool(base)])

    return run


@pytest.mark.parametrize(
    "command",
    [
        "check .",
        "simulate .",
        "migrate .",
        f"explain - --config {CONFIG}",
        f"runners --config {CONFIG} --actor a --branch b",
    ],
)
def test_no_command_goes_on_without_the_base(shunter, command):
    result = shunter(*command.split(), base=None)
    assert result.exit_code == 1
    assert f"{CONFIG}:1" in result.output
    assert "--base-config FILE" in result.output
    assert shunter(*command.split()).exit_code == 0


def test_check_points_into_the_base(shunter):
    result = shunter("check", base="workflows:\n  pull.yml:\n  gone.yml:\n")
    assert "base.yml:3: error: `gone.yml` is not in" in result.output


def test_check_prints_the_config_in_force(shunter):
    expected = "workflows:\n  pull.yml:\n    on: pull_request\ndrafts: false\n"
    assert shunter("check", "--print-config").output == expected


def test_simulate_dispatches_what_the_base_lists(shunter):
    report = json.loads(shunter("simulate", ".", "--json").output)
    assert [each["workflow"] for each in report["dispatches"]] == ["pull.yml"]


@pytest.mark.parametrize("on", ["pull_request", "[pull_request]", "{pull_request: }"])
def test_migrate_copies_nothing_from_the_base(shunter, tmp_path, on):
    for name in ("shared", "own"):
        (tmp_path / path(f"{name}.yml")).write_text(native(name, job("test")))
    base = f"workflows: {{pull.yml: {{on: pull_request}}, shared.yml: {{on: {on}}}}}"

    assert shunter("migrate", "--write", base=base).exit_code == 0

    local = load_yaml((tmp_path / CONFIG).read_text(), CONFIG)
    assert list(local["workflows"]) == ["own.yml"]
    assert "workflow_dispatch" in (tmp_path / path("shared.yml")).read_text()
    assert shunter("check", base=base).exit_code == 0
