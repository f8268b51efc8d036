"""The built-in functions that depend on nothing but their arguments."""

import json
import re
from collections.abc import Callable, Mapping

from shunter.budget import cached, spend, spend_on_text
from shunter.problems import InputError
from shunter.workflows.expressions.values import (
    ExpressionError,
    Unknown,
    UnknownJson,
    check_size,
    equal,
    fold,
    is_collection,
    is_known,
    to_term,
    to_text,
)
from shunter.yamldoc import MAX_DEPTH, load_yaml

STATUS_FUNCTIONS = ("success", "failure", "cancelled", "always")
ARITY: dict[str, range] = {
    "contains": range(2, 3),
    "startswith": range(2, 3),
    "endswith": range(2, 3),
    "format": range(1, 256),
    "join": range(1, 3),
    "tojson": range(1, 2),
    "fromjson": range(1, 2),
    "hashfiles": range(1, 256),
    "case": range(3, 256, 2),
    "success": range(256),
    "failure": range(256),
    "cancelled": range(1),
    "always": range(1),
}

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([0-9]{1,3})\}|[{}]")


def call(name: str, arguments: list[object]) -> object:
    spend(3)
    check_size(sum(len(argument) for argument in arguments if isinstance(argument, str)))
    if name == "fromjson" and isinstance(arguments[0], UnknownJson):
        return arguments[0].parsed
    if name == "format" and isinstance(arguments[0], str):
        return _format(*arguments)
    if name == "hashfiles" or not all(map(is_known, arguments)):
        return unknown_call(name, arguments)
    return _FUNCTIONS[name](*arguments)


def unknown_call(name: str, arguments: list[object]) -> Unknown:
    return Unknown(f"{name}({', '.join(map(to_term, arguments))})")


def concatenate(parts: list[object]) -> str | Unknown:
    """Values written one after the other, as in a string with several expressions."""
    spend(len(parts))
    texts = [to_text(part) for part in parts]
    check_size(sum(map(len, texts)))
    unknowns = [part for part in parts if isinstance(part, Unknown)]
    if not unknowns:
        return "".join(texts)
    has_text = sum(map(bool, texts)) > len(unknowns)
    return Unknown(to_term("".join(texts)), truthy=has_text or None)


def _format(template: object, *arguments: object) -> str | Unknown:
    text = to_text(template)
    spend(text.count("{") + text.count("}"))
    parts: list[object] = []
    at = 0
    for found in _PLACEHOLDER.finditer(text):
        parts.append(text[at : found.start()])
        at = found.end()
        if found[0] in ("{{", "}}"):
            parts.append(found[0][0])
        elif found[1] and int(found[1]) < len(arguments):
            parts.append(arguments[int(found[1])])
        else:
            fault = "names an argument that is not given" if found[1] else "has a stray brace"
            raise ExpressionError("evaluation", f"The format `{text[:80]}` {fault}.")
    return concatenate([*parts, text[at:]])


def _contains(haystack: object, needle: object) -> bool:
    if isinstance(haystack, list | tuple):
        spend(2 * len(haystack))
        return any(equal(item, needle) for item in haystack)
    return _on_texts(str.__contains__)(haystack, needle)


def _on_texts(test: Callable[[str, str], bool]) -> Callable[[object, object], bool]:
    def apply(left: object, right: object) -> bool:
        if is_collection(left) or is_collection(right):
            return False
        return test(fold(to_text(left)), fold(to_text(right)))

    return apply


def _join(items: object, separator: object = ",") -> str:
    if not isinstance(items, list | tuple):
        return "" if is_collection(items) else to_text(items)
    glue = "," if is_collection(separator) else to_text(separator)
    spend(len(items))
    texts = [to_text(item) for item in items]
    check_size(sum(map(len, texts)) + len(glue) * len(texts))
    return glue.join(texts)


def _to_json(value: object, indent: str = "") -> str:
    spend(3)
    inner = indent + "  "
    if isinstance(value, list | tuple):
        brackets, lines = "[]", [_to_json(item, inner) for item in value]
    elif isinstance(value, Mapping):
        brackets, lines = "{}", [f"{_to_json(k)}: {_to_json(v, inner)}" for k, v in value.items()]
    elif isinstance(value, str):
        check_size(len(value))
        return json.dumps(value, ensure_ascii=False)
    else:
        return to_term(value)
    if not lines:
        return brackets
    check_size(sum(map(len, lines)))
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{brackets[1]}"


def _from_json(source: object) -> object:
    # Parsed anew each time: two results of `fromJSON` are never the same object.
    text = _strict_json(to_text(source))
    spend_on_text(8 * len(text))
    return json.loads(text, parse_int=float)


@cached
def _strict_json(text: str) -> str:
    """GitHub's reader also takes bare keys and trailing commas, as YAML's flow style does."""
    spend(10 + len(text) // 2)
    try:
        if _nesting(json.loads(text)) <= MAX_DEPTH:
            return text
    except (ValueError, RecursionError):
        pass
    try:
        if text.lstrip().startswith(("{", "[")):
            return json.dumps(load_yaml(text.strip(), "fromJSON"))
    except InputError:
        pass
    raise ExpressionError("evaluation", f"`fromJSON` cannot read `{text[:80]}`.")


def _nesting(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_nesting, value), default=0) if isinstance(value, list) else 0


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "contains": _contains,
    "startswith": _on_texts(str.startswith),
    "endswith": _on_texts(str.endswith),
    "format": _format,
    "join": _join,
    "tojson": _to_json,
    "fromjson": _from_json,
}
