"""What a job's name can look like before the run, and how well a real name fits that.

A pattern is text with `ANY` where only the run knows, and `LEVEL` between a caller and its callee.
"""

from collections.abc import Sequence

from shunter.budget import spend, spend_on_text
from shunter.workflows.expressions import (
    Evaluator,
    ExpressionError,
    Unknown,
    parse_template,
    to_text,
)
from shunter.workflows.jobs import MAX_NAME_PART, Contexts, cut_name

ANY = "\x1a"
LEVEL = "\x1f"
MAX_NAME = 1200  # ten levels of calls, each with a full name

_CUT = "..."


def name_pattern(written: str, contexts: Contexts | None, shown: Sequence[str] = ()) -> str:
    """One level of a name. Without `contexts` no expression is known. `shown` are matrix values."""
    spend_on_text(len(written))
    template = parse_template(written)
    text = ANY.join(template.literals)
    if contexts is not None:
        try:
            parts = template.parts(Evaluator(contexts))
        except ExpressionError:
            parts = [text]
        text = "".join(ANY if isinstance(part, Unknown) else to_text(part)[:200] for part in parts)
    text = text.strip()
    if text.endswith(f" {ANY}") or text.startswith(f"{ANY} "):  # GitHub trims, if it is empty
        text = text.replace(f" {ANY}", ANY).replace(f"{ANY} ", ANY)
    if shown:
        values = ", ".join(ANY if value.startswith("${{") else value[:200] for value in shown)
        # An unknown value may be empty, and is then left out with its comma.
        text += " (" + values.replace(f", {ANY}", ANY).replace(f"{ANY}, ", ANY) + ")"
    spend_on_text(len(text))
    text = text.replace(LEVEL, ANY)
    if ANY not in text[:MAX_NAME_PART]:
        return cut_name(text)
    return text if len(text) <= 2 * MAX_NAME_PART else text[: 2 * MAX_NAME_PART] + ANY


def fit(pattern: str, name: str) -> int | None:
    """How many characters of `name` the pattern spells out, or None if the name does not fit."""
    spend(2 + len(pattern) // 64)
    whole = _fit_whole(_pieces(pattern), name)
    if whole is not None or len(name) < MAX_NAME_PART:
        return whole
    head, cut, rest = name.partition(f"{_CUT} / ")
    if not cut:
        return _fit_start(_pieces(pattern), name[: -len(_CUT)]) if name.endswith(_CUT) else None
    levels = pattern.split(LEVEL)
    scores = []
    for at in range(1, len(levels)):
        first = _fit_start(_pieces(LEVEL.join(levels[:at])), head)
        if first is not None and (second := fit(LEVEL.join(levels[at:]), rest)) is not None:
            scores.append(first + second)
    return max(scores, default=None)


def _pieces(pattern: str) -> list[str]:
    spend(pattern.count(ANY) // 2)
    return pattern.replace(LEVEL, " / ").split(ANY)


def _fit_whole(pieces: list[str], name: str) -> int | None:
    if len(pieces) == 1:
        return len(name) if name == pieces[0] else None
    at, end = len(pieces[0]), len(name) - len(pieces[-1])
    if at > end or not name.startswith(pieces[0]) or not name.endswith(pieces[-1]):
        return None
    for piece in pieces[1:-1]:
        if (at := name.find(piece, at, end)) < 0:
            return None
        at += len(piece)
    return sum(map(len, pieces))


def _fit_start(pieces: list[str], start: str) -> int | None:
    """For a name of which only the start is left."""
    if pieces[0].startswith(start):
        return len(start)
    if len(pieces) == 1 or not start.startswith(pieces[0]):
        return None
    score = at = len(pieces[0])
    for piece in pieces[1:]:
        found = start.find(piece, at)
        if found < 0:  # the cut is in this piece, or before it
            spend(len(start) // 4)
            tails = (start[index:] for index in range(at, len(start)))
            return score + len(next(filter(piece.startswith, tails), ""))
        score, at = score + len(piece), found + len(piece)
    return score
