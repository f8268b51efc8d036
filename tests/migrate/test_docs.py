import re
from pathlib import Path

import pytest

from shunter.config import CONFIG_PATH

PAGE = Path(__file__).resolve().parents[2] / "docs/migrating.md"


@pytest.mark.parametrize("routed_first", [False, True])
def test_the_example_is_what_migrate_writes(project, routed_first):
    examples = re.findall(r"```yaml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    config, before, routed, dispatched, entry = examples
    project.add(CONFIG_PATH, config)
    project.add("ci.yml", before)
    if routed_first:
        project.migrate(dispatch=False)
        assert (project.text("ci.yml"), project.text(CONFIG_PATH)) == (routed, config)
    project.convert()
    assert (project.text("ci.yml"), project.text(CONFIG_PATH)) == (dispatched, config + entry)
