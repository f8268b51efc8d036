import gzip
import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from shunter.cli import main
from tests.joblogs.logs import pytest_log

LOG = pytest_log(("test_half", "assert 1 == 2"))
HEADLINE = "FAILED tests/test_ops.py::test_half - assert 1 == 2"
PAGE = (Path(__file__).parents[2] / "docs/failures.md").read_text(encoding="utf-8")


def explain(*arguments, log=LOG):
    return CliRunner().invoke(main, ["explain", *map(str, arguments)], input=log)


def test_the_report(tmp_path):
    (tmp_path / "job.log").write_bytes(LOG)
    lines = explain(tmp_path / "job.log").output.splitlines()
    assert lines[0] == HEADLINE
    assert "Tests:      tests/test_ops.py::test_half" in lines
    assert f"> 15  {HEADLINE}" in lines


@pytest.mark.parametrize("log", [LOG, LOG.decode("utf-8-sig").encode("utf-16")])
def test_json_has_the_documented_fields(log):
    answer = json.loads(explain("-", "--json", log=log).output)
    assert answer["headline"] == {"line": 15, "text": HEADLINE}
    assert list(answer) == re.findall(r"^\| `(\w+)` \|", PAGE.partition("\n## What")[0], re.M)


def test_an_empty_log():
    assert json.loads(explain("-", "--json", log=b"").output)["headline"] is None
    assert explain("-", log=b"").output.startswith("The log shows no cause.")


def test_an_archive_is_refused():
    result = explain("-", log=gzip.compress(LOG))
    assert (result.exit_code, "Unpack it" in result.output) == (1, True)


def test_the_documented_rules(tmp_path):
    (tmp_path / "c.yml").write_text(
        re.search(r"```yaml\n(failures:\n  rules.*?)```", PAGE, re.S)[1]
    )
    result = explain(
        "-", "--json", "--config", tmp_path / "c.yml", log="GPU 2 has fallen off the bus"
    )
    assert json.loads(result.output)["kind"] == "infrastructure"


def test_a_bad_rule_is_reported_with_its_line(tmp_path):
    (tmp_path / "c.yml").write_text("failures:\n  rules:\n    - {pattern: '(', kind: test}")
    result = explain("-", "--config", tmp_path / "c.yml")
    assert result.exit_code == 1
    assert "c.yml:3" in result.output
    assert "missing )" in result.output
