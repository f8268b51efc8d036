"""Reads of the pull request event, which a dispatched run does not have."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from shunter.budget import spend, spend_on_text
from shunter.config.inputs import CI_PROPERTIES, RUN_INPUT, STANDARD_INPUTS
from shunter.config.shapes import quote
from shunter.problems import Problem
from shunter.validate.conditions import gains_job, loses_job
from shunter.workflows import Workflow
from shunter.workflows.event_reads import (
    BRANCH_FIELDS,
    EVENT_IN_SCRIPT,
    PULL_REQUEST_IN_SCRIPT,
    event_reads,
)
from shunter.workflows.expressions import (
    ExpressionError,
    parse_template,
)
from shunter.workflows.expressions.syntax import Comparison, Logical, Node, property_path
from shunter.yamldoc import YamlList, YamlMap

_READ_OF_EVENT_INPUTS = re.compile(r"\bgithub\.event\.inputs\.([\w-]+)")
_READ_OF_ANY_INPUTS = re.compile(r"\binputs\.([\w-]+)")
_GUARDS = frozenset(STANDARD_INPUTS) - {"label-type"}
_REPLACEMENTS = {
    "github.event.number": "pr-number",
    "github.event.pull_request.number": "pr-number",
    "github.event.pull_request.head.sha": "head-sha",
}


@dataclass(frozen=True, slots=True)
class _Text:
    """A string in a YAML file. `keys` leads to it, list positions left out."""

    value: str
    keys: tuple[str, ...]
    line: int

    @property
    def is_job_condition(self) -> bool:
        return len(self.keys) == 3 and (self.keys[0], self.keys[2]) == ("jobs", "if")

    @property
    def is_condition(self) -> bool:
        return self.is_job_condition or self.keys[-2:] in (("steps", "if"), ("parallel", "if"))


def leftovers(
    path: str, root: YamlMap, lines: Sequence[str], *, on_pull_request: bool
) -> Iterator[Problem]:
    """Findings in a workflow or composite action that a dispatched run uses.

    `on_pull_request` says that the run takes the place of one that a pull request started.
    """
    for text in _texts(root, (), root.line):
        if text.keys[0] == "on" or text.keys[-1] == "description":
            continue
        try:
            findings = list(_findings(text))
        except ExpressionError as error:
            cause = f"The expression cannot be read. {error}"
            yield Problem(path, text.line, cause, "Correct it: GitHub refuses the whole file.")
            continue
        # A lost job leaves the check green, with less tested. A gained one may deploy.
        is_gained = text.is_job_condition and on_pull_request and gains_job(text.value)
        is_grave = is_gained or bool(findings and text.is_job_condition and loses_job(text.value))
        for written, cause, remedy in findings:
            severity: Literal["error", "warning"] = "error" if is_grave else "warning"
            yield Problem(path, _line_with(written, text, lines), cause, remedy, severity)
        if is_gained and not findings:
            cause = "The condition keeps pull requests out, but not the runs that test them now."
            remedy = f"To keep those out too, add `&& !github.event.inputs.{RUN_INPUT}`."
            yield Problem(path, text.line, cause, remedy, "warning")


def undeclared_reads(path: str, root: YamlMap, dispatched: Workflow) -> Iterator[Problem]:
    """Reads of Shunter's inputs that stay empty, because `dispatched` does not declare them."""
    missing = set(CI_PROPERTIES) - {name.lower() for name in dispatched.dispatch_inputs or ()}
    # Elsewhere `inputs` means what the caller passes.
    owns_inputs = path == dispatched.path and dispatched.call_inputs is None
    pattern = _READ_OF_ANY_INPUTS if owns_inputs else _READ_OF_EVENT_INPUTS
    for text in _texts(root, (), root.line):
        names = pattern.findall(text.value) if text.is_condition or "${{" in text.value else ()
        for name in sorted(missing.intersection(names)):
            missing.remove(name)
            cause = f"The input `{name}` is read here, but {dispatched.file} does not declare it."
            remedy = "Add it to that file's `workflow_dispatch` inputs, so that Shunter sends it."
            yield Problem(path, text.line, cause, remedy, "warning")


def _findings(text: _Text) -> Iterator[tuple[str, str, str]]:
    """What was written, the cause and the remedy: at most one for each expression."""
    if found := PULL_REQUEST_IN_SCRIPT.search(text.value) or EVENT_IN_SCRIPT.search(text.value):
        cause = f"`{found[0]}` says nothing of the pull request in a dispatched run."
        yield found[0], cause, "Pass in what the step needs from the input `pull-request`."
    if not text.value.strip() or not (text.is_condition or "${{" in text.value):
        return
    for expression in parse_template(text.value, text.is_condition).expressions:
        read = _unguarded_read(expression.tree)
        if read is None:
            continue
        written = text.value[expression.start + read.start : expression.start + read.end]
        if isinstance(read, Comparison):
            truth = "false" if read.operator == "==" else "true"
            cause = f"{quote(written)} is always {truth} in a dispatched run."
            yield (
                written,
                cause,
                f"Also test `github.event.inputs.{RUN_INPUT}`, which Shunter sets.",
            )
        else:
            cause = f"{quote(written)} is empty in a dispatched run."
            both = f"({_replacement(read)} || {written[:80]})"
            yield written, cause, f"Write `{both}`, and declare that input."


def _unguarded_read(tree: Node) -> Node | None:
    """The first read of the event, unless the expression provides for dispatched runs."""
    nodes = list(tree.walk())
    if any(_input_name(node) in _GUARDS for node in nodes):
        return None
    fallbacks = {
        operand
        for node in nodes
        if isinstance(node, Logical) and node.operator == "||" and _input_name(node.children[0])
        for operand in node.children
        if not isinstance(operand, Comparison)
    }
    return next((read for read in event_reads(tree) if read not in fallbacks), None)


def _input_name(node: Node) -> str | None:
    match property_path(node):
        case ("inputs", name) | ("github", "event", "inputs", name):
            return name
    return None


def _replacement(read: Node) -> str:
    dotted = ".".join(property_path(read) or ())
    if dotted in _REPLACEMENTS:
        return f"github.event.inputs.{_REPLACEMENTS[dotted]}"
    field = BRANCH_FIELDS.get(dotted) or dotted.partition("pull_request.")[2][:80]
    return f"fromJSON(github.event.inputs.pull-request || '{{}}').{field}".removesuffix(".")


def _texts(node: object, keys: tuple[str, ...], line: int) -> Iterator[_Text]:
    spend(2 + len(keys) // 2)
    if isinstance(node, str):
        spend_on_text(4 * len(node))
        yield _Text(node, keys, line)
    elif isinstance(node, YamlMap):
        for key, value in node.items():
            yield from _texts(value, (*keys, key), node.line_of(key))
    elif isinstance(node, YamlList):
        for index, item in enumerate(node):
            yield from _texts(item, keys, node.line_of(index))


def _line_with(written: str, text: _Text, lines: Sequence[str]) -> int:
    """A value may run over many lines below its key."""
    span = lines[text.line - 1 : text.line + text.value.count("\n") + 10]
    spend(len(span) // 4)
    spend_on_text(len(text.value) + sum(map(len, span)))
    return text.line + next((index for index, line in enumerate(span) if written in line), 0)
