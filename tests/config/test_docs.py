"""The examples and tables in the pages on configuration, runners and `shunter check`."""

import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import validate
from markdown_it import MarkdownIt

from shunter.cli import main
from shunter.config import Config, FailoverConfig, RunnersConfig, config_schema, parse_config
from shunter.runners import parse_rollout
from shunter.validate import check_repository
from shunter.yamldoc import load_yaml

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    tokens = MarkdownIt().parse((DOCS / page).read_text())
    found = [token.content for token in tokens if token.type == "fence" and token.info == language]
    assert found
    return found


def example_workflow():
    return next(text for text in examples("configuration.md", "yaml") if "jobs:" in text)


def replay(page):
    for session in examples(page, "console"):
        assert session.startswith("$ shunter ")
        for exchange in session.split("$ shunter ")[1:]:
            command, _, output = exchange.partition("\n")
            assert CliRunner().invoke(main, shlex.split(command)).output == output


def key_names(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from key_names(part)


@pytest.mark.parametrize("page", ["configuration.md", "runners.md"])
def test_example_configs_are_valid(page):
    for text in examples(page, "yaml"):
        if "\njobs:" not in text:  # a workflow
            assert parse_config(text).runners.inline.warnings == ()
            validate(load_yaml(text, page), config_schema())


def test_the_example_workflow_has_no_findings():
    files = {
        ".github/shunter.yml": b"workflows: {a.yml: {on: pull_request}}",
        ".github/workflows/a.yml": example_workflow().encode(),
    }
    assert check_repository(files) == []


def test_every_key_is_documented():
    text = (DOCS / "configuration.md").read_text() + (DOCS / "runners.md").read_text()
    names = set(key_names(config_schema()))
    assert len(names) > 40
    assert [name for name in names if not re.search(rf"[`.]{name}[`.]", text)] == []


def test_documented_defaults_are_the_real_ones():
    text = (DOCS / "configuration.md").read_text().partition("## Runners")[2]
    document = {"runners": {"failover": {"queued_over": "1s"}}}
    for table, root in zip(text.split("## Everything else"), (["runners"], []), strict=True):
        for key, default in re.findall(r"^\| `([\w.]+)` \| `([\w.]+)` \|", table, re.MULTILINE):
            *parents, name = [*root, *key.split(".")]
            node = document
            for parent in parents:
                node = node.setdefault(parent, {})
            if name != "fallback":  # its default is another key
                node[name] = load_yaml(default, key)
    assert {"debounce", "retry"} <= document.keys()
    expected = Config(runners=RunnersConfig(failover=FailoverConfig(queued_over=1)))
    assert parse_config(json.dumps(document)) == expected


def test_the_runners_page(tmp_path, monkeypatch):
    (rollout,) = examples("runners.md", "text")
    assert parse_rollout(rollout).warnings == ()
    monkeypatch.chdir(tmp_path)
    Path("rollout.md").write_text(rollout)
    replay("runners.md")
    for code in examples("runners.md", "python"):
        exec(code, {})


def test_the_check_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".github/workflows").mkdir(parents=True)
    Path(".github/workflows/pull.yml").write_text("on: pull_request\njobs: {a: {runs-on: x}}")
    Path(".github/shunter.yml").write_text(examples("check.md", "yaml")[0])
    replay("check.md")
