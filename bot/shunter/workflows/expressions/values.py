"""The values of expressions, and GitHub's loose conversions between them."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from shunter.budget import spend, spend_on_text

MAX_TEXT = 512 * 1024  # GitHub allows 1 MiB, and counts two bytes a character
_MAX_TERM = 400

_DECIMAL = re.compile(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|Infinity)")
_PREFIXED = re.compile(r"0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200}")


class ExpressionError(Exception):
    """An expression cannot be read (`lexing`, `parsing`) or computed (`evaluation`)."""

    def __init__(self, kind: Literal["lexing", "parsing", "evaluation"], message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that only a real run would know.

    `term` is what is left of the expression once everything known is filled in, so two unknowns
    with one term are the same value. `truthy` is set where that much is certain: `x && false`.
    """

    term: str
    truthy: bool | None = None

    def __post_init__(self) -> None:
        if len(self.term) > _MAX_TERM:
            digest = hashlib.sha256(self.term.encode(errors="replace")).hexdigest()[:16]
            object.__setattr__(self, "term", f"{self.term[: _MAX_TERM // 2]}...#{digest}")


UNKNOWN = Unknown("unknown")


@dataclass(frozen=True)
class UnknownJson(Unknown):
    """JSON text of a known shape with unknowns in it. `fromJSON` gives `parsed`."""

    parsed: object = None


class Partial(dict[str, object]):
    """An object of which only some properties are known. The rest are unknown, not null."""

    def __init__(self, term: str, known: Mapping[str, object] | None = None) -> None:
        super().__init__(known or {})
        self.term = term


class Filtered(list[object]):
    """The result of `.*`, on which a further index applies to each item."""


def is_collection(value: object) -> bool:
    return not isinstance(value, str) and isinstance(value, dict | list | tuple | Mapping)


def is_known(value: object) -> bool:
    """Whether `value` is known through and through."""
    if isinstance(value, str):
        return True
    if isinstance(value, Unknown | Partial):
        return False
    if not isinstance(value, list | tuple | Mapping):
        return True
    spend(1 + len(value))
    return all(map(is_known, value.values() if isinstance(value, Mapping) else value))


def truth(value: object) -> bool | None:
    """Whether `value` counts as true, or None if that is unknown."""
    if value is True or value is False:
        return value
    if isinstance(value, Unknown):
        return value.truthy
    if isinstance(value, float) and math.isnan(value):
        return False
    return bool(value) or is_collection(value)


def to_number(value: object) -> float:
    if value is None:
        return 0.0
    if isinstance(value, int | float):
        return float(value)
    if not isinstance(value, str):
        return math.nan
    spend_on_text(8 * len(value))
    text = value.strip()
    if _DECIMAL.fullmatch(text):
        return float(text)
    if _PREFIXED.fullmatch(text):
        return float(int(text, 0))
    return math.nan if text else 0.0


def to_text(value: object) -> str:
    """A value as GitHub writes it into a string. An unknown stays an expression."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        text = f"{value + 0.0:.15G}"  # the sum turns -0 into 0
        return text.replace("INF", "Infinity").replace("NAN", "NaN")
    if isinstance(value, Unknown):
        return "${{ " + value.term + " }}"
    return "Array" if isinstance(value, list | tuple) else "Object"


def as_string(value: object) -> str | Unknown:
    """A value where GitHub keeps only strings, as in outputs."""
    return value if isinstance(value, Unknown) else to_text(value)


def to_term(value: object) -> str:
    """A value as it reads inside the term of an unknown."""
    spend(2)
    if isinstance(value, Unknown):
        spend_on_text(len(value.term))
        return value.term
    if isinstance(value, str):
        spend_on_text(2 * len(value))
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(to_term, value)) + "]"
    if isinstance(value, Mapping):
        spend_on_text(sum(map(len, value)))
        entries = [f"{json.dumps(key)}: {to_term(item)}" for key, item in value.items()]
        if isinstance(value, Partial):
            entries.append(f"...{value.term}")
        return "{" + ", ".join(entries) + "}"
    return "null" if value is None else to_text(value)


def fold(text: str) -> str:
    """Upper case as .NET's ordinal comparison has it: one character for one, and no Turkish i."""
    if text.isascii():
        spend_on_text(len(text))
        return text.upper()
    spend(len(text) // 4)
    return "".join(char if char == "ı" or len(char.upper()) > 1 else char.upper() for char in text)


def equal(left: object, right: object) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return fold(left) == fold(right)
    if is_collection(left) or is_collection(right):
        return left is right
    return to_number(left) == to_number(right)


def less(left: object, right: object) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return fold(left) < fold(right)
    return to_number(left) < to_number(right)


def check_size(length: int) -> None:
    """Called for each text that is built."""
    spend_on_text(min(length, MAX_TEXT))
    if length > MAX_TEXT:
        raise ExpressionError("evaluation", f"A value is longer than {MAX_TEXT:,} characters.")
