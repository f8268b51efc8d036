"""Which workflows count toward `CI` on a pull request, and which do not."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from shunter import globs
from shunter.config import CONFIG_PATH, Config
from shunter.validate.triggers import follows_commits
from shunter.workflows import Filters, Workflow

_OTHER_SYSTEMS = "Checks that other systems post never count: keep them required beside `CI`."
_TOPIC_BRANCHES = ("some-topic", "someone/some-topic")
_COPIED_BRANCHES = ("pull-request/1", "pull-requests/1", "pull/1", "pr/1", "pr-1")
_NAMES_SHOWN = 30


@dataclass(frozen=True, slots=True)
class Counted:
    """`if pushed` means that `CI` takes a run on the head into account, but does not expect one."""

    file: str
    counts: Literal["yes", "if pushed", "no"]
    reason: str
    can_be_required: bool = False


@dataclass(frozen=True, slots=True)
class Counting:
    """`workflows` leaves out those that have nothing to do with pull requests."""

    workflows: tuple[Counted, ...]
    require: str | None  # the config's line that would count the others too

    def lines(self) -> list[str]:
        """Plain sentences. They quote file names: escape them for display."""
        headings = {
            "yes": "Counts toward `CI`",
            "if pushed": "Counts if it runs on the head",
            "no": "Does not count",
        }
        lines = []
        if not any(each.counts == "yes" for each in self.workflows):
            lines.append("No workflow is sure to count toward `CI`.")
        for counts, heading in headings.items():
            group = [each for each in self.workflows if each.counts == counts]
            for reason in dict.fromkeys(each.reason for each in group):
                files = [each.file for each in group if each.reason == reason]
                more = f" and {len(files) - _NAMES_SHOWN} more" if files[_NAMES_SHOWN:] else ""
                lines.append(f"{heading} ({reason}): {', '.join(files[:_NAMES_SHOWN])}{more}")
        if self.require:
            advice = f"To count them, add this to {CONFIG_PATH}, less those that run no tests"
            lines.append(f"{advice}: `{self.require}`")
        return [*lines, _OTHER_SYSTEMS]


def counting(workflows: Iterable[Workflow], config: Config) -> Counting:
    found = tuple(filter(None, (counted(workflow, config) for workflow in workflows)))
    missing = [each.file for each in found if each.can_be_required]
    names = ", ".join(map(_as_yaml, [*config.require, *missing]))
    return Counting(found, f"require: [{names}]" if missing else None)


def counted(workflow: Workflow, config: Config) -> Counted | None:
    """None for a workflow that no pull request leads to."""
    file = workflow.file
    if file in config.require:
        return Counted(file, "yes", "under `require`")
    if file in config.workflows:
        return Counted(file, "yes", "when Shunter dispatches it")
    by_trigger = _by_trigger(workflow)
    if by_trigger and any(globs.matches(pattern, file) for pattern in config.watch.ignore):
        return Counted(file, "no", "under `watch.ignore`")
    return by_trigger


def _by_trigger(workflow: Workflow) -> Counted | None:
    file, triggers = workflow.file, workflow.triggers
    push = triggers.get("push")
    if "pull_request" in triggers:
        return Counted(file, "yes", "on `pull_request`")
    if push and (any(map(push.admits_branch, _TOPIC_BRANCHES)) or _on_ciflow_tags(push)):
        return Counted(file, "if pushed", "on `push`")
    if target := triggers.get("pull_request_target"):
        return Counted(file, "no", "on `pull_request_target`", follows_commits(target))
    if push and any(map(push.admits_branch, _COPIED_BRANCHES)):
        return Counted(file, "no", "on a copied branch, which `CI` does not wait for", True)
    if "workflow_run" in triggers:
        return Counted(file, "no", "on `workflow_run`", True)
    if "merge_group" in triggers:
        return Counted(file, "yes", "only in the merge queue")
    return None


def _on_ciflow_tags(push: Filters) -> bool:
    return any(tag.startswith("ciflow/") for tag in push.tags or ())


def _as_yaml(name: str) -> str:
    is_plain = name[0].isalnum() and all(char.isalnum() or char in "._-" for char in name)
    return name if is_plain else json.dumps(name)
