"""The README's examples, run."""

import re
from pathlib import Path

from click.testing import CliRunner

from shunter.cli import main
from tests.scenarios.project import CONFIG, create, finished, fleets, sent

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")


def example(language):
    return re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1]


def test_the_checks_are_those_of_the_demo():
    output = CliRunner().invoke(main, ["demo"], env={"COLUMNS": "100"}).output
    printed = [line.split() for line in output.splitlines()]
    shown = [line.split() for line in example("text").splitlines()]
    assert len(shown) > 1
    assert [line for line in shown if line not in printed] == []


async def test_the_config_starts_trunk_by_label_on_the_chosen_fleet(shunter_rig):
    unlisted = {"cuda.yml": None, "bench.yml": None}
    repo = await create(shunter_rig, workflows=unlisted, files={CONFIG: example("yaml")})
    pull = await finished(shunter_rig, repo, labels=["ciflow/trunk", "runner/lf"])
    assert (sent(pull), fleets(pull)) == (["pull.yml", "trunk.yml"], ["lf.", "lf."])
    assert pull.check().conclusion == "success"
