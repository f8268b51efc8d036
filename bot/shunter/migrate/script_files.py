"""Script files in the checkout that read the event. `migrate` does not edit those."""

import re
from collections.abc import Callable, Iterator

from shunter.migrate.meaning import never_runs
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import Scenario
from shunter.problems import InputError, Problem
from shunter.workflows.event_reads import EVENT_IN_SCRIPT, PULL_REQUEST_IN_SCRIPT

Reader = Callable[[str], str | None]

_SCRIPT_PATH = re.compile(r"(?<![\w/.$}-])[\w./-]{1,200}\.(?:py|sh|bash|[cm]?js|ts|ps1|rb)\b")
_REMEDY = "Have it read a variable of your own, and set that under `env` from `${{ github... }}`."


def deciding_scripts(reach: Reach, scenario: Scenario, read: Reader) -> Iterator[Problem]:
    """Those in a step whose outputs are used, so that they may say what runs."""
    return (each for each in event_scripts(reach, scenario, read) if each.severity == "error")


def event_scripts(reach: Reach, scenario: Scenario, read: Reader) -> Iterator[Problem]:
    for source in reach.sources.values():
        for step in source.steps:
            paths = [path for text, _ in step.scripts for path in _SCRIPT_PATH.findall(text)]
            for path in dict.fromkeys(paths):
                try:
                    text = read(path) or ""
                except InputError:
                    continue
                found = EVENT_IN_SCRIPT.search(text) or PULL_REQUEST_IN_SCRIPT.search(text)
                if not found or never_runs(
                    step.guards, scenario.before.contexts(reach.workflow, source)
                ):
                    continue
                place = path.removeprefix("./"), text.count("\n", 0, found.start()) + 1
                cause = f"The script reads `{found[0]}`, which differs in a dispatched run"
                if f"steps.{step.node.get('id')}.outputs" in source.text:
                    yield Problem(*place, f"{cause}, and its step's outputs are used.", _REMEDY)
                else:
                    yield Problem(*place, f"{cause}.", _REMEDY, "warning")
