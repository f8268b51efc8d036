"""Edits to a converted workflow's `on` and `run-name`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from shunter.config import CONFIG_PATH
from shunter.config.inputs import RUN_INPUT, RUNNERS_INPUT
from shunter.migrate.scenarios import BRANCH, OUR_MARK, PULL_REQUEST
from shunter.migrate.sources import Source
from shunter.migrate.text import Editor, Splice
from shunter.problems import InputError, Problem
from shunter.workflows import Filters, Workflow
from shunter.workflows.filters import scalar_text
from shunter.yamldoc import YamlMap

_LABEL_TAG = re.compile(r"(ciflow(?:/[\w.-]+)+)/\*\*?")
_OUR_BRANCHES = "shunter/**"
_FILTER_KEYS = ("branches", "branches-ignore", "tags", "tags-ignore")
_CONFIG_FILTERS = ("branches", "branches-ignore", "paths", "paths-ignore")
CLOSED = "closed"
TO_DRAFT = "converted_to_draft"  # it brings no commit, and a draft cannot be merged
# The activities on which Shunter runs a commit again. It runs each new commit in any case.
_RESTART_TYPES = ("ready_for_review", "labeled", "unlabeled", "edited")
_NONCE = "${{ inputs." + RUN_INPUT + " }}"
_DESCRIPTIONS = {
    RUN_INPUT: "The run's title",
    "label-type": "The prefix of the runner labels",
    RUNNERS_INPUT: "The fleet's table of runners, as JSON",
    "pr-number": "The pull request's number",
    "head-sha": "The pull request's head commit",
    "pull-request": "The pull request, as JSON",
    "ciflow-ref": "The ref of the ciflow tag that this run stands for",
    "ciflow-tag": "The ciflow tag that this run stands for",
}


@dataclass(frozen=True, slots=True)
class Move:
    """The triggers that pass from GitHub to Shunter.

    `fillers` are values for required inputs of manual runs. The workflow never sees them.
    """

    pull_request: bool
    labels: tuple[str, ...]
    fillers: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, workflow: Workflow) -> "Move":
        tags = workflow.triggers.get("push", Filters()).tags or ()
        labels = (found[1] for found in map(_LABEL_TAG.fullmatch, tags) if found)
        return cls(PULL_REQUEST in workflow.triggers, tuple(dict.fromkeys(labels)))

    def __bool__(self) -> bool:
        return self.pull_request or bool(self.labels)

    @property
    def origin(self) -> str:
        """What the dispatched run stands for. It cannot tell which trigger asked for it."""
        return PULL_REQUEST if self.pull_request else self.labels[0]


def carried_types(workflow: Workflow) -> tuple[str, ...] | None:
    """The `types` for the config. None if they ask for no more than every commit."""
    types = workflow.triggers[PULL_REQUEST].types or ()
    if set(types).isdisjoint(_RESTART_TYPES):
        return None
    return tuple(name for name in types if name not in (CLOSED, TO_DRAFT))


def remaining_pull_request(workflow: Workflow) -> Filters | None:
    """Runs for a closed pull request test nothing, and stay GitHub's to start."""
    trigger = workflow.triggers.get(PULL_REQUEST, Filters())
    return replace(trigger, types=(CLOSED,)) if CLOSED in (trigger.types or ()) else None


def remaining_push(workflow: Workflow, move: Move) -> Filters | None:
    """The `push` trigger without the labels' tags and Shunter's branches. None if none is left."""
    push = workflow.triggers.get("push")
    if push is None:
        return None
    if move.labels:
        tags = [tag for tag in push.tags or () if not _LABEL_TAG.fullmatch(tag)]
        has_tags = not all(tag.startswith("!") for tag in tags)
        if not has_tags and push.branches is None and push.branches_ignore is None:
            return None
        push = replace(push, tags=tuple(tags) if has_tags else None)
    if not push.admits_branch(BRANCH):
        return push
    if push.branches:
        return replace(push, branches=(*push.branches, f"!{_OUR_BRANCHES}"))
    # A filter on branches alone would shut out the tags that fire it today.
    tags_after = push.tags if push.branches_ignore else ("**",)
    return replace(
        push, branches_ignore=(*(push.branches_ignore or ()), _OUR_BRANCHES), tags=tags_after
    )


def with_moved_triggers(source: Source, move: Move, inputs: Sequence[str]) -> tuple[str, object]:
    """The workflow's text made dispatchable, and the `pull_request` filters for the config."""
    workflow = source.workflow
    assert workflow is not None
    editor, events = _opened(source)
    filters = _config_filters(editor, workflow, events[PULL_REQUEST]) if move.pull_request else None
    push = remaining_push(workflow, move)
    gone = []
    if move.pull_request and remaining_pull_request(workflow):
        editor.set_value(("on", PULL_REQUEST, "types"), [CLOSED])
    elif move.pull_request:
        gone.append(PULL_REQUEST)
    if push is None and "push" in events:
        gone.append("push")
    elif push and push != workflow.triggers["push"]:
        _edit_push(editor, events["push"] or {}, push)
    editor.remove(("on",), gone, comment=_pointer(move))
    declared = _declarations(inputs)
    if "workflow_dispatch" in events:
        _declare(editor, events, "workflow_dispatch", declared)
    else:
        above = [*gone, PULL_REQUEST if move.pull_request else "push"][0]
        editor.add_after(("on", above), {"workflow_dispatch": {"inputs": declared}})
    _show_nonce(editor, source)
    return editor.result(), filters


def with_inputs_declared(source: Source, inputs: Sequence[str], event: str) -> str:
    editor, events = _opened(source)
    _declare(editor, events, event, _declarations(inputs))
    return editor.result()


def check_input_count(workflow: Workflow, limit: int) -> None:
    """Raises `InputError`. Enterprise Server takes fewer inputs than github.com."""
    if (count := len(workflow.dispatch_inputs or ())) > limit:
        cause = f"`workflow_dispatch` would have {count} inputs."
        raise InputError(Problem(workflow.path, None, cause, f"The limit is {limit}: remove some."))


def _opened(source: Source) -> tuple[Editor, YamlMap]:
    """An editor for the workflow, and its `on`, which is made a mapping if it is not."""
    if not isinstance(source.raw["on"], YamlMap):
        editor = Editor(source.text)
        editor.list_to_mapping(("on",))
        source = source.with_text(editor.result())
    return Editor(source.text), source.raw["on"]


def _declarations(inputs: Sequence[str]) -> dict[str, object]:
    return {
        name: {
            "description": f"{_DESCRIPTIONS.get(name, _DESCRIPTIONS[RUNNERS_INPUT])} {OUR_MARK}",
            "type": "string",
        }
        for name in inputs
    }


def _pointer(move: Move) -> str:
    what = "pull requests" if move.pull_request else "ciflow labels"
    return f"Shunter starts this workflow for {what}: see {CONFIG_PATH}."


def _config_filters(editor: Editor, workflow: Workflow, written: YamlMap | None) -> object:
    path = ("on", PULL_REQUEST)
    kept = {
        key: value for key, value in (written or {}).items() if key in _CONFIG_FILTERS and value
    }
    types = carried_types(workflow)
    if written and types == workflow.triggers[PULL_REQUEST].types and types:
        kept["types"], types = written["types"], None
    if written is None or kept == written:
        return editor.verbatim(path, kept or None)
    filters = {key: editor.verbatim((*path, key), value) for key, value in kept.items()}
    return filters | ({"types": list(types)} if types else {}) or None


def _edit_push(editor: Editor, written: dict[str, object], wanted: Filters) -> None:
    path = ("on", "push")
    filters = {key: list(getattr(wanted, key.replace("-", "_")) or ()) for key in _FILTER_KEYS}
    if not written or editor.is_shared(path):
        others = {key: value for key, value in written.items() if key not in _FILTER_KEYS}
        editor.set_value(path, {key: value for key, value in filters.items() if value} | others)
        return
    editor.remove(path, [key for key in filters if written.get(key) and not filters[key]])
    for key, patterns in filters.items():
        old = written.get(key)
        if not patterns or old == patterns or [old] == patterns:
            continue
        if key not in written:
            editor.add_entries(path, {key: patterns})
        elif not old or not isinstance(old, list):
            editor.set_value((*path, key), patterns)
        elif len(patterns) > len(old):
            editor.add_item((*path, key), patterns[-1])
        else:
            gone = [index for index, item in enumerate(old) if scalar_text(item) not in patterns]
            editor.remove((*path, key), gone)


def _declare(editor: Editor, events: YamlMap, event: str, inputs: Mapping[str, object]) -> None:
    path, written = ("on", event), events[event]
    if not written:
        editor.set_value(path, {"inputs": inputs})
    elif editor.is_shared(path):  # often with the other trigger, which must not get them
        editor.set_value(path, {**written, "inputs": {**(written.get("inputs") or {}), **inputs}})
    else:
        editor.merge(path, {"inputs": inputs})


def _show_nonce(editor: Editor, source: Source) -> None:
    if "run-name" not in source.raw:
        if "name" in source.raw:
            editor.add_after(("name",), {"run-name": _NONCE})
        else:
            editor.add_entries((), {"run-name": _NONCE}, before="on")
        return
    title = editor.find(("run-name",)).text.rstrip()
    if not source.raw["run-name"] or not title:
        editor.set_value(("run-name",), _NONCE)
    elif RUN_INPUT not in title:
        editor.splice(("run-name",), [Splice(len(title), len(title), f" {_NONCE}")])
