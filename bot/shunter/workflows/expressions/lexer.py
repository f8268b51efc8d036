"""Splits an expression into tokens."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from shunter.budget import spend, spend_on_text
from shunter.workflows.expressions.values import ExpressionError, to_number

_SPACE = re.compile(r"\s*")
_SYMBOL = re.compile(r"&&|\|\||[!=<>]=|[()\[\],!<>*]")
_STRING = re.compile(r"'(?:[^']|'')*+'")
_WORD = re.compile(r".[^\s()\[\],.!<>=&|]*")
_NUMBER = re.compile(r".[^\s()\[\],!<>=&|]*")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_KEYWORDS = {"true": True, "false": False, "null": None, "NaN": math.nan, "Infinity": math.inf}


@dataclass(frozen=True, slots=True)
class Token:
    kind: Literal["symbol", "name", "literal", "end"]
    text: str
    start: int
    value: object = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def tokenize(source: str) -> list[Token]:
    """The tokens of `source`, closed by one of the kind `end`."""
    spend_on_text(2 * len(source))
    tokens: list[Token] = []
    at = len(_text_at(_SPACE, source, 0))
    while at < len(source):
        spend(8)  # for parsing it too
        token = _token(source, at, tokens[-1] if tokens else None)
        tokens.append(token)
        at = token.end + len(_text_at(_SPACE, source, token.end))
    return [*tokens, Token("end", "", len(source))]


def _token(source: str, at: int, previous: Token | None) -> Token:
    if text := _text_at(_SYMBOL, source, at):
        return Token("symbol", text, at)
    if text := _text_at(_STRING, source, at):
        return Token("literal", text, at, text[1:-1].replace("''", "'"))
    char = source[at]
    if char == "." and previous and (previous.kind == "name" or previous.text in (")", "]", "*")):
        return Token("symbol", char, at)
    if char in "+-.0123456789":
        text = _text_at(_NUMBER, source, at)
        if not math.isnan(number := to_number(text)):
            return Token("literal", text, at, number)
    else:
        text = _text_at(_WORD, source, at)
        if text in _KEYWORDS and not (previous and previous.text == "."):
            return Token("literal", text, at, _KEYWORDS[text])
        if _NAME.fullmatch(text):
            return Token("name", text, at)
    raise ExpressionError("lexing", f"Unexpected `{text[:40]}` at position {at + 1}.")


def _text_at(pattern: re.Pattern[str], source: str, at: int) -> str:
    found = pattern.match(source, at)
    return found[0] if found else ""
