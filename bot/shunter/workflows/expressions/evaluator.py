"""Computes the value of a parsed expression."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shunter.budget import spend
from shunter.workflows.expressions.functions import STATUS_FUNCTIONS, call, unknown_call
from shunter.workflows.expressions.syntax import (
    Call,
    Comparison,
    Constant,
    Context,
    Group,
    Index,
    Logical,
    Node,
    Not,
    Star,
)
from shunter.workflows.expressions.values import (
    ExpressionError,
    Filtered,
    Partial,
    Unknown,
    equal,
    fold,
    is_collection,
    less,
    to_number,
    to_term,
    to_text,
    truth,
)

_MISSING = object()
_COMPARISONS: dict[str, Callable[[object, object], bool]] = {
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": less,
    ">": lambda left, right: less(right, left),
    "<=": lambda left, right: equal(left, right) or less(left, right),
    ">=": lambda left, right: equal(left, right) or less(right, left),
}


@dataclass(frozen=True, slots=True)
class Status:
    """What the status functions return."""

    success: bool | Unknown = True
    failure: bool | Unknown = False
    cancelled: bool | Unknown = False


ALL_WELL = Status()


class Evaluator:
    def __init__(self, contexts: Mapping[str, object], status: Status = ALL_WELL) -> None:
        self._contexts = contexts
        self._status = status

    def value(self, node: Node) -> object:
        spend(1)
        return _RULES[type(node)](self, node)

    def _constant(self, node: Constant) -> object:
        return node.value

    def _context(self, node: Context) -> object:
        value = _property(self._contexts, node.name)
        if value is _MISSING:
            raise unknown_context(node.name)
        return value

    def _group(self, node: Group) -> object:
        return self.value(node.children[0])

    def _index(self, node: Index) -> object:
        spend(1)
        owner, key = self.value(node.children[0]), self.value(node.children[1])
        if isinstance(key, str) and isinstance(owner, dict) and key in owner:
            return owner[key]
        if isinstance(owner, Filtered) and not isinstance(key, Unknown):
            spend(2 * len(owner))
            found = (_item(item, key) for item in owner)
            return Filtered(item for item in found if item is not _MISSING)
        item = _item(owner, key)
        return None if item is _MISSING else item

    def _star(self, node: Star) -> object:
        owner = self.value(node.children[0])
        items = Filtered()
        for collection in owner if isinstance(owner, Filtered) else [owner]:
            if isinstance(collection, Unknown | Partial):
                return Unknown(f"{to_term(owner)}.*")
            if isinstance(collection, Mapping):
                items.extend(collection.values())
            elif isinstance(collection, list | tuple):
                items.extend(collection)
            spend(1 + len(collection) if isinstance(collection, Mapping | list | tuple) else 1)
        return items

    def _not(self, node: Not) -> object:
        operand = self.value(node.children[0])
        known = truth(operand)
        return Unknown(f"!{to_term(operand)}") if known is None else not known

    def _comparison(self, node: Comparison) -> object:
        left, right = self.value(node.children[0]), self.value(node.children[1])
        if isinstance(left, Unknown) or isinstance(right, Unknown):
            if node.operator in ("==", "!=") and right == "" and truth(left):
                return node.operator == "!="
            return Unknown(f"({to_term(left)} {node.operator} {to_term(right)})")
        return _COMPARISONS[node.operator](left, right)

    def _logical(self, node: Logical) -> object:
        decisive = node.operator == "||"
        undecided: list[object] = []
        for operand in node.children:
            value = self.value(operand)
            known = truth(value)
            if known is decisive or operand is node.children[-1]:
                break
            if known is None:
                undecided.append(value)
        if not undecided:
            return value
        term = f" {node.operator} ".join(map(to_term, [*undecided, value]))
        return Unknown(f"({term})", truthy=decisive if known is decisive else None)

    def _call(self, node: Call) -> object:
        if node.name in STATUS_FUNCTIONS:
            return node.name == "always" or getattr(self._status, node.name)
        if node.name == "case":
            return self._case(node.children)
        return call(node.name, [self.value(argument) for argument in node.children])

    def _case(self, arguments: tuple[Node, ...]) -> object:
        for at in range(0, len(arguments) - 1, 2):
            predicate = self.value(arguments[at])
            if not isinstance(predicate, bool | Unknown):
                raise ExpressionError("evaluation", "A condition of `case` must be true or false.")
            if truth(predicate) is None:
                return unknown_call("case", [self.value(rest) for rest in arguments[at:]])
            if truth(predicate):
                return self.value(arguments[at + 1])
        return self.value(arguments[-1])


_RULES: dict[type[Node], Callable[[Evaluator, Any], object]] = {
    Constant: Evaluator._constant,
    Context: Evaluator._context,
    Group: Evaluator._group,
    Index: Evaluator._index,
    Star: Evaluator._star,
    Not: Evaluator._not,
    Comparison: Evaluator._comparison,
    Logical: Evaluator._logical,
    Call: Evaluator._call,
}


def unknown_context(name: str) -> ExpressionError:
    return ExpressionError("parsing", f"There is no context `{name[:40]}`.")


def _item(owner: object, key: object) -> object:
    if isinstance(key, Unknown):
        return Unknown(f"{to_term(owner)}[{key.term}]")
    if is_collection(key):
        return _MISSING
    if isinstance(owner, dict | Mapping):
        found = _property(owner, to_text(key))
        if found is not _MISSING or not isinstance(owner, Partial):
            return found
    if isinstance(owner, Unknown | Partial):
        return Unknown(f"{owner.term}.{to_text(key).lower()}")
    if isinstance(owner, list | tuple) and 0 <= (position := to_number(key)) < len(owner):
        return owner[int(position)]
    return _MISSING


def _property(owner: Mapping[str, object], name: str) -> object:
    if name in owner:
        return owner[name]
    spend(4 + len(owner) // 2)
    folded = fold(name)
    return next((owner[key] for key in owner if fold(key) == folded), _MISSING)
