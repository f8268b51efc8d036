"""A `runs-on` that looks its runner up in the fleet's table, and falls back on what it was."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from shunter.config.inputs import RUNNERS_INPUT
from shunter.migrate.text import Path
from shunter.migrate.text.literals import as_expression, quoted
from shunter.runners import Runner, Table
from shunter.runners.tables import GROUP
from shunter.workflows.expressions import parse, parse_template, to_text
from shunter.workflows.expressions.syntax import Call, Constant, Group, Logical, Node, property_path

SPARE_INPUT = f"shunter-{RUNNERS_INPUT}"  # for a reusable workflow with a `runners` of its own

# An empty string is what a conversion leaves of a routing job's answer.
_SOURCE = (
    rf"(?:(?:github\.event\.)?inputs\.(?:shunter-)?|needs\.[\w-]+\.outputs\.){RUNNERS_INPUT}|''"
)
SOURCES = re.compile(rf"(?:{_SOURCE})(?:\s*\|\|\s*(?:{_SOURCE}))*")
_TABLE = re.compile(rf"fromJSON\(\s*({SOURCES.pattern})\s*\|\|\s*'\{{\}}'\s*\)\[", re.IGNORECASE)
_UNKNOWN = re.compile(r"\$\{\{.*\}\}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Shapes:
    """What a job's expressions may give besides one label."""

    lists: bool = False
    groups: bool = False
    groups_with_labels: bool = False

    def __or__(self, other: "Shapes") -> "Shapes":
        return Shapes(*(a or b for a, b in zip(astuple(self), astuple(other), strict=True)))


def is_wiring(path: Path) -> bool:
    """Whether this is a place in a job where a table is read."""
    return path[2:] in (("runs-on",), ("with", RUNNERS_INPUT), ("with", SPARE_INPUT))


def is_wired(runs_on: object) -> bool:
    return isinstance(runs_on, str) and bool(_TABLE.search(runs_on))


def wired(runs_on: object, sources: str, shapes: Shapes) -> str:
    """`sources` is an expression for the table's JSON."""
    if isinstance(runs_on, str) and is_wired(runs_on):
        return _TABLE.sub(lambda _: f"fromJSON({sources} || '{{}}')[", runs_on)
    keys, fallback = _keys_and_fallback(runs_on, shapes)
    lookups = [f"fromJSON({sources} || '{{}}')[{key}]" for key in keys]
    return "${{ " + " || ".join([*lookups, fallback]) + " }}"


def unwired(runs_on: object) -> object:
    """What it falls back on. A form that `wired` does not write comes back as it is."""
    if not isinstance(runs_on, str) or not is_wired(runs_on):
        return runs_on
    template = parse_template(runs_on)
    expression = template.expressions[0] if template.is_one_expression else None
    if not expression or not isinstance(expression.tree, Logical):
        return runs_on
    source = runs_on[expression.start : expression.end]
    rest = [part for part in expression.tree.children if not _TABLE.match(source, part.start)]
    text = source[rest[0].start : expression.tree.end] if rest else source
    if expression.tree.operator != "||" or _TABLE.search(text):
        return runs_on
    match parse(text):
        case Constant(value=str(label)):
            return label
        case Call(name="fromjson", children=(Constant(value=str(literal)),)):
            try:
                return json.loads(literal)
            except ValueError:
                pass
    return "${{ " + text + " }}"


def _keys_and_fallback(runs_on: object, shapes: Shapes) -> tuple[list[str], str]:
    if "${{" not in str(runs_on):
        literal = isinstance(runs_on, dict | list)
        fallback = f"fromJSON({quoted(json.dumps(runs_on))})" if literal else as_expression(runs_on)
        return [quoted(Runner.of(runs_on).key)], fallback
    if not isinstance(runs_on, dict | list):
        value = as_expression(runs_on)
        keys = [as_expression(_joined(runs_on, ",", shapes))]
        if shapes.groups:
            owner = value if property_path(parse(value)) else f"({value})"
            group = f"format('{GROUP}{{0}}', {owner}.group)"
            both = f"format('{GROUP}{{0}},{{1}}', {owner}.group, join({owner}.labels, ','))"
            keys.append(
                f"{owner}.labels && {both} || {group}" if shapes.groups_with_labels else group
            )
        return keys, value
    group = to_text(runs_on.get("group")) if isinstance(runs_on, dict) else ""
    labels = runs_on.get("labels") or [] if isinstance(runs_on, dict) else runs_on
    labels = labels if isinstance(labels, list) else [labels]
    key = [*[GROUP + group] * bool(group), *(_joined(label, ",", shapes) for label in labels)]
    text = "[" + ", ".join(f'"{_joined(label, _BETWEEN, shapes)}"' for label in labels) + "]"
    if isinstance(runs_on, dict):
        entries = [f'"group": "{group}"'] * bool(group) + [f'"labels": {text}'] * bool(labels)
        text = "{" + ", ".join(entries) + "}"
    return [as_expression(",".join(key))], f"fromJSON({as_expression(text)})"


_BETWEEN = '", "'


def _joined(label: object, separator: str, shapes: Shapes) -> str:
    """`join` leaves a string as it is."""
    text = to_text(label)
    if shapes.lists and parse_template(text).is_one_expression:
        return "${{ " + f"join({as_expression(text)}, {quoted(separator)})" + " }}"
    return text


def may_move(runs_on: object, runners: Iterable[Runner], table: Table) -> bool:
    """Whether a table may have a row for one of the `runners`, whose unknown parts could be any."""
    choices = _choices(runs_on)
    if choices is not None:
        return any(table.get(Runner.of(choice)) for choice in choices)
    return any(_may_have_row(runner, table) for runner in runners)


def _choices(runs_on: object) -> list[str] | None:
    """The labels in `condition && 'a' || 'b'`."""
    if not isinstance(runs_on, str) or not parse_template(runs_on).is_one_expression:
        return None
    results = _results(parse_template(runs_on).expressions[0].tree)
    values = [to_text(node.value) for node in results if isinstance(node, Constant)]
    return values if len(values) == len(results) else None


def _results(node: Node) -> Sequence[Node]:
    if not isinstance(node, Logical | Group):
        return [node]
    is_and = isinstance(node, Logical) and node.operator == "&&"
    return [result for child in node.children[-1 if is_and else 0 :] for result in _results(child)]


def _may_have_row(runner: Runner, table: Table) -> bool:
    if "${{" not in str(runner):
        return table.get(runner) is not None
    is_open = any(_UNKNOWN.fullmatch(label) for label in runner.labels)  # it may be a list
    if is_open and len(runner.labels) == 1 and not runner.group:
        return bool(table.rows)
    return any(
        _fits(runner.group, old.group)
        and (is_open or len(old.labels) == len(runner.labels))
        and all(any(_fits(label, each) for each in old.labels) for label in runner.labels)
        for old, _ in table.rows
    )


def _fits(pattern: str, text: str) -> bool:
    pattern, text = pattern.lower(), text.lower()
    if found := _UNKNOWN.search(pattern):
        start, end = pattern[: found.start()], pattern[found.end() :]
        return bool(text) and text.startswith(start) and text.endswith(end)
    return pattern == text
