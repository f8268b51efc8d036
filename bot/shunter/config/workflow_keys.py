"""The keys of one entry under `workflows`."""

from dataclasses import dataclass
from typing import ClassVar

from shunter.config.inputs import RUN_INPUT, STANDARD_INPUTS, template_fault
from shunter.config.runner_keys import EXPERIMENT
from shunter.config.shapes import (
    Flag,
    Key,
    ListOf,
    MapOf,
    OneOf,
    Place,
    Schema,
    Section,
    Text,
    mapping,
    quote,
    suggest,
)
from shunter.config.types import Triggers, WorkflowConfig
from shunter.problems import InputError
from shunter.workflows import Filters, parse_filters
from shunter.workflows.filters import scalar_text
from shunter.yamldoc import YamlList, YamlMap

PATTERN = Text("a pattern", "Write text in which `*` matches anything.")
WORKFLOW_FILE = Text(
    "a workflow's file name",
    "Write the name as it is in .github/workflows, such as `pull.yml`, with no folder or pattern.",
    r"[^/\\*?\x00-\x1f]+\.ya?ml",
)

# With any of these, or with no `types` at all, every new commit runs.
COMMIT_TYPES = ("opened", "synchronize", "reopened", "ready_for_review")
# Each of these starts the workflow again on the same commit.
RESTART_TYPES = ("labeled", "unlabeled", "edited")
PULL_REQUEST_TYPES = (*COMMIT_TYPES, *RESTART_TYPES)

_INPUT_NAME = "[A-Za-z_][A-Za-z0-9_-]*"
_INPUT_HELP = "Use letters, digits, `_` and `-`."
_FILTER_DESCRIPTIONS = {
    "branches": "Only for these base branches.",
    "branches-ignore": "Not for these base branches.",
    "paths": "Only when one of these paths changed.",
    "paths-ignore": "Not when only these paths changed.",
}


@dataclass(frozen=True, slots=True)
class _EventFilters:
    """GitHub's own filters, and so in GitHub's spelling only."""

    filters: tuple[str, ...]
    types: tuple[str, ...]

    def read(self, value: object, place: Place) -> Filters:
        node = mapping(value, place)
        for key in node:
            if key not in (*self.filters, "types"):
                cause = f"{quote(key)} is not a filter of {place.name}."
                place.at(node.line_of(key)).report(cause, suggest(key, self.filters))
        try:
            filters = parse_filters(node, place.file)
        except InputError as error:
            problem = error.problems[0]
            here = place.at(problem.line or node.line)
            raise here.refuse(problem.cause, problem.remedy) from None
        for activity in filters.types or ():
            if activity not in self.types:
                cause = f"Shunter does not dispatch on the activity type {quote(activity)}."
                place.at(node.line_of("types")).report(cause, suggest(activity, self.types))
        return filters

    def schema(self) -> Schema:
        properties = {
            name: {"description": _FILTER_DESCRIPTIONS[name], **ListOf(PATTERN).schema()}
            for name in self.filters
        }
        properties["types"] = {
            "description": "The activity types that start it.",
            **ListOf(OneOf(self.types)).schema(),
        }
        return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


class _On:
    """One event, a list of events or a mapping, as in a workflow file."""

    keys: ClassVar = {
        "pull_request": Key(
            _EventFilters(tuple(_FILTER_DESCRIPTIONS), PULL_REQUEST_TYPES),
            "Run on every pull request that passes these filters, which are GitHub's.",
        ),
        "merge_group": Key(
            _EventFilters(("branches", "branches-ignore"), ("checks_requested",)),
            "Run in the merge queue.",
        ),
        "label": Key(ListOf(PATTERN), "Run while the pull request has a label that matches."),
    }
    _events = ("pull_request", "merge_group")
    _section = Section(Triggers, keys)

    def read(self, value: object, place: Place) -> object:
        if value is None or isinstance(value, YamlMap):
            return self._section.read(value, place)
        events = {}
        for index, event in enumerate(value if isinstance(value, YamlList) else [value]):
            here = place.at(value.line_of(index)) if isinstance(value, YamlList) else place
            if event == "label":
                here.report("The trigger `label` needs a pattern.", "Write `label: NAME`.")
            elif isinstance(event, YamlMap):
                here.report("A list under `on` holds only names.", "Remove the leading `-`.")
            elif (name := scalar_text(event).replace("-", "_")) in self._events:
                events[name] = Filters()
            else:
                cause = f"Shunter does not dispatch on {quote(event)}."
                here.report(cause, suggest(name, self.keys))
        return Triggers(events.get("pull_request"), events.get("merge_group"))

    def schema(self) -> Schema:
        event = {"enum": list(self._events)}
        return {"anyOf": [event, {"type": "array", "items": event}, self._section.schema()]}


class _InputValue:
    def read(self, value: object, place: Place) -> str:
        if isinstance(value, dict | list):
            cause = f"The input {place.name} must be a single value."
            raise place.refuse(cause, "Put quotes around it, or write it under `|`.")
        text = scalar_text(value)
        if isinstance(value, float):
            cause = f"The input {place.name} is a number, and is sent as {quote(text)}."
            place.warn(cause, "Put quotes around it to keep every digit, as in `'3.10'`.")
        if fault := template_fault(text):
            raise place.refuse(*fault)
        return text

    def schema(self) -> Schema:
        return {"type": ["string", "number", "boolean", "null"]}


def _input_name(reserved: tuple[str, ...], what: str) -> Text:
    remedy = f"{_INPUT_HELP} Shunter itself sets {', '.join(reserved)}."
    return Text(what, remedy, f"(?!(?:{'|'.join(reserved)})$){_INPUT_NAME}")


WORKFLOW = Section(
    WorkflowConfig,
    {
        "on": Key(_On(), "When the workflow applies. Without it, only `/ci run` starts it."),
        "after": Key(ListOf(WORKFLOW_FILE), "Workflows that must pass before this one starts."),
        "inputs": Key(
            MapOf(_input_name((RUN_INPUT,), "an input that the config can set"), _InputValue()),
            "Further inputs to send. A value may hold `${{ }}` expressions over `ci.label-type`, "
            "`ci.runners`, `ci.pr-number`, `ci.head-sha` and `ci.pull-request`.",
        ),
        "command_inputs": Key(
            ListOf(_input_name(STANDARD_INPUTS, "an input that a command can set")),
            "The inputs that `/ci run name=value` may set.",
        ),
        "eligible_experiments": Key(
            ListOf(EXPERIMENT), "The only runner experiments that this workflow takes part in."
        ),
        "opt_out_experiments": Key(
            ListOf(EXPERIMENT), "Runner experiments that this workflow stays out of."
        ),
        "drafts": Key(Flag(), "Replaces the top-level `drafts` for this workflow."),
    },
)
