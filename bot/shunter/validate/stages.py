"""Names under `after` and `cancel_on_failure` that can have no effect."""

from collections.abc import Collection, Iterator, Mapping

from shunter.config import CONFIG_PATH, Config
from shunter.config.shapes import quote
from shunter.problems import Problem, nearest
from shunter.validate.counting import counted
from shunter.validate.lines import line_of
from shunter.workflows import WORKFLOWS, Workflow


def stage_problems(
    config: Config, root: object, files: Collection[str], workflows: Mapping[str, Workflow]
) -> Iterator[Problem]:
    """`root` is the config's YAML. `files` are file names, and `workflows` are by path."""
    uses = {("workflows", name, "after"): each.after for name, each in config.workflows.items()}
    for keys, names in (*uses.items(), (("cancel_on_failure",), config.cancel_on_failure)):
        line = line_of(root, *keys)
        for name in names:
            workflow = workflows.get(f"{WORKFLOWS}/{name}")
            if name not in files:
                guess = nearest(name, files)
                remedy = f"Did you mean `{guess}`?" if guess else f"Remove it from `{keys[-1]}`."
                yield Problem(CONFIG_PATH, line, f"{quote(name)} is not in {WORKFLOWS}.", remedy)
            elif workflow and name not in config.workflows and not _may_count(workflow, config):
                cause = f"{quote(name)} does not count toward `CI`, so `{keys[-1]}` ignores it."
                remedy = "Name a workflow that `shunter check` lists as counting."
                yield Problem(CONFIG_PATH, line, cause, remedy, "warning")


def _may_count(workflow: Workflow, config: Config) -> bool:
    counts = counted(workflow, config)
    return "merge_group" in workflow.triggers or (counts is not None and counts.counts != "no")
