"""Adds converted workflows to `.github/shunter.yml`, keeping the text that it has."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from shunter.config import CONFIG_PATH, BaseConfig, Config, WorkflowConfig, base_named, parse_config
from shunter.config.parse import config_document
from shunter.migrate.conversion import Edited
from shunter.migrate.fleet import Determinator, Question, combined_question
from shunter.migrate.idle import skips_drafts
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import PULL_REQUEST, TAG_INPUTS, Wiring, own_inputs
from shunter.migrate.text import Editor
from shunter.migrate.triggers import Move, carried_types
from shunter.problems import InputError, Problem
from shunter.workflows import Filters, Workflow


def entry_for(reach: Reach, move: Move, edited: Edited) -> dict[str, object]:
    on: dict[str, object] = {}
    if move.pull_request:
        on[PULL_REQUEST] = edited.filters
    if move.labels:
        on["label"] = move.labels[0] if len(move.labels) == 1 else list(move.labels)
    entry: dict[str, object] = {"on": on}
    tag = move.origin + "/${{ ci.pr-number }}"
    inputs = {name: TAG_INPUTS[name].format(tag) for name in edited.inputs if name in TAG_INPUTS}
    if inputs := inputs | dict(move.fillers):
        entry["inputs"] = inputs
    question = combined_question(reach) or Question()
    if question.eligible:
        entry["eligible_experiments"] = list(question.eligible)
    if question.opt_out:
        entry["opt_out_experiments"] = list(question.opt_out)
    if move.pull_request and skips_drafts(reach):
        entry["drafts"] = False
    return entry


def fillers(workflow: Workflow, listed: WorkflowConfig | None) -> tuple[tuple[str, str], ...]:
    """A value for each required input that has none, since GitHub refuses a dispatch without."""
    by_type = {"string": "unused", "boolean": "false", "number": "0"}
    values = {
        spec.name: next(iter(spec.options), by_type.get(spec.type))
        for spec in own_inputs(workflow)
        if spec.required and spec.default in (None, "")
    }
    given = listed.inputs if listed else {}
    return tuple((name, value) for name, value in values.items() if value and name not in given)


def runners_for(
    config: Config, determinator: Determinator, question: Question | None, wiring: Wiring
) -> dict[str, object]:
    """The `runners` keys that the config should have. Those that it has already win."""
    runners: dict[str, object] = {}
    if question and not config.runners.inline.experiments:
        runners["rollout"] = determinator.rollout(question)
    if question and wiring.default_prefix != config.runners.naming.default_prefix:
        runners |= {"default_prefix": wiring.default_prefix, "separator": "-"}
    if wiring.variable:
        runners["variable"] = wiring.variable
    if question and determinator.opt_out_label:
        runners["labels"] = {determinator.opt_out_label: "none"}
    return runners


def conflicts(workflow: Workflow, move: Move, listed: WorkflowConfig | None) -> Iterator[Problem]:
    """An entry that is there already is added to, never overwritten."""
    on = listed.on if listed else None
    if (
        on
        and move.pull_request
        and on.pull_request
        and not _same_filters(on.pull_request, workflow)
    ):
        cause = f"{CONFIG_PATH} lists it with other `pull_request` filters than it has."
        yield Problem(workflow.path, workflow.raw.line_of("on"), cause, "Make the two agree.")
    if on and on.label and not set(move.labels) <= set(on.label):
        cause = f"{CONFIG_PATH} lists it with other labels than its ciflow tags."
        yield Problem(workflow.path, workflow.raw.line_of("on"), cause, "Make the two agree.")


def merged_config(
    text: str,
    entries: Mapping[str, object],
    runners: Mapping[str, object],
    moved: Mapping[Workflow, Move],
    base: BaseConfig | None = None,
) -> str:
    """Raises `InputError` unless the new text reads back with the triggers that were moved."""
    wanted: dict[str, Any] = {"workflows": entries, "runners": runners}
    if base is not None and base_named(text):
        wanted = _lacking(wanted, config_document(text, CONFIG_PATH, base))
    editor = Editor(text)
    editor.merge((), {key: value for key, value in wanted.items() if value})
    merged = editor.result()
    config = parse_config(merged, base=base)
    for workflow, move in moved.items():
        on = config.workflows.get(workflow.file, WorkflowConfig()).on
        has_filters = not move.pull_request or _same_filters(on.pull_request, workflow)
        if not has_filters or not set(move.labels) <= set(on.label):
            cause = f"The triggers of {workflow.file} cannot be added to its entry."
            raise InputError(Problem(CONFIG_PATH, None, cause, "Remove the entry, and try again."))
    return merged


def _lacking(wanted: Mapping[str, Any], present: Any) -> dict[str, Any]:
    """What the config in force does not have. A copy of the base's keys would hide its edits."""
    have = {key.replace("-", "_"): value for key, value in present.items()}
    lacking = {}
    for key, value in wanted.items():
        if (name := key.replace("-", "_")) not in have:
            lacking[key] = value
        elif not isinstance(value, Mapping):
            continue
        elif isinstance(have[name], Mapping):
            if inner := _lacking(value, have[name]):
                lacking[key] = inner
        else:  # nothing, or `on` as names, which a local mapping replaces as a whole
            names = have[name] if isinstance(have[name], list) else filter(None, [have[name]])
            if _lacking(value, events := dict.fromkeys(names)):
                lacking[key] = events | dict(value)
    return lacking


def _same_filters(listed: Filters | None, workflow: Workflow) -> bool:
    written = replace(workflow.triggers[PULL_REQUEST], types=None, tags=None, tags_ignore=None)
    if listed is None or replace(listed, types=None) != written:
        return False
    return set(carried_types(workflow) or ()) <= set(listed.types or ())
