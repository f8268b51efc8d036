"""docs/operations.md against the code."""

import asyncio
import dataclasses
import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from shunter import Settings
from shunter.cli import main, serve
from shunter.metrics import Metrics
from tests.runtime.node import payload

PAGE = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()


def test_every_setting_is_listed_with_its_default():
    rows = dict(re.findall(r"^\| `((?:SHUNTER_\w+|PORT))` \|([^|]*)\|", PAGE, re.M))
    del rows["SHUNTER_PRIVATE_KEY_FILE"]
    for field in dataclasses.fields(Settings):
        shown = rows.pop("PORT" if field.name == "port" else f"SHUNTER_{field.name.upper()}")
        if isinstance(field.default, str | int | float):
            assert type(field.default)(shown.strip(" `")) == field.default
    assert rows == {}


def test_every_metric_is_listed():
    real = {
        family.name + "_total" * (family.type == "counter")
        for family in Metrics().registry.collect()
        if family.name.startswith("shunter_")
    }
    assert set(re.findall(r"^\| `(shunter_\w+)`", PAGE, re.M)) == real


def test_the_serve_commands_parse():
    lines = re.findall(r"^shunter serve(.*)", PAGE, re.M)
    assert lines
    for line in lines:
        assert serve.command.make_context("serve", shlex.split(line, comments=True)).args == []


async def test_the_repair_commands_run(sqlite_node, tmp_path, monkeypatch):
    @sqlite_node.app.on("star")
    async def broken(event, ctx):
        raise RuntimeError("out of order")

    await sqlite_node.start()
    await sqlite_node.deliver(payload(), delivery="ID")
    await sqlite_node.advance(3 * 3600)
    await sqlite_node.servers.pop().stop()
    monkeypatch.chdir(tmp_path)  # the default URL now names the node's store
    monkeypatch.delenv("SHUNTER_DATABASE_URL", raising=False)

    said = {"list": "Parked: 1", "show": "out of order", "replay": "Replaying: 1"}
    said |= {"disown": "no longer belongs", "move": "deliveries: 1"}
    for line in re.findall(r"^shunter ((?:deliveries|store) .*)", PAGE, re.M):
        words = shlex.split(re.sub(r"postgresql://\S+", "sqlite:///other.db", line), comments=True)
        result = await asyncio.to_thread(CliRunner().invoke, main, words)
        assert result.exit_code == 0, result.output
        assert said.pop(words[1], "out of order") in result.output
    assert said == {}
