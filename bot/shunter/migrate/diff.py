"""A change as a unified diff.

`difflib` takes seconds on generated workflows, whose lines repeat, and then shows untouched lines
as changed. A migration's edits are small and local, which suits Myers's algorithm.
"""

from collections.abc import Iterator

from shunter.migrate.checkout import Change
from shunter.yamldoc import text_encoding

_CONTEXT = 3
_LOOKAHEAD = 300  # edits searched at a time, which bounds the work on a file with thousands

_Trail = tuple[str, "_Trail"] | None  # the marks so far, last first


def diff_lines(change: Change) -> Iterator[str]:
    """Lines with their ends, in the form that `git apply` takes."""
    yield "--- /dev/null\n" if change.before is None else f"--- a/{change.path}\n"
    yield f"+++ b/{change.path}\n"
    old, new = _lines(change.before or b""), _lines(change.after)
    marks = _marks(old, new)
    for start, end in _hunks(marks):
        at_old, at_new = start - marks.count("+", 0, start), start - marks.count("-", 0, start)
        hunk = marks[start:end]
        from_old, from_new = len(hunk) - hunk.count("+"), len(hunk) - hunk.count("-")
        yield f"@@ -{at_old + bool(from_old)},{from_old} +{at_new + 1},{from_new} @@\n"
        for mark in hunk:
            line = mark + (new[at_new] if mark == "+" else old[at_old])
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
            at_old += mark != "+"
            at_new += mark != "-"


def original_lines(old: str, new: str) -> list[int]:
    """For each line of `new`, its number in `old`, or that of the last line before it."""
    numbers, at = [], 0
    for mark in _marks(old.split("\n"), new.split("\n")):
        at += mark != "+"
        if mark != "-":
            numbers.append(max(at, 1))
    return numbers


def _lines(data: bytes) -> list[str]:
    *whole, rest = data.decode(text_encoding(data)).split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def _marks(old: list[str], new: list[str]) -> str:
    """One character for each line of the diff: a space, `-` or `+`."""
    marks = ""
    while old or new:
        found = _shortest_start(old, new)
        marks += found
        old, new = old[len(found) - found.count("+") :], new[len(found) - found.count("-") :]
    return " ".join("".join(sorted(run, reverse=True)) for run in marks.split(" "))


def _shortest_start(old: list[str], new: list[str]) -> str:
    """The marks of the shortest way through both lists, or the furthest within the lookahead."""
    best: dict[int, tuple[int, _Trail]] = {}  # by diagonal: how far into `old`, and how
    moves: list[tuple[int, int, _Trail]] = [(0, 0, None)]
    for _ in range(_LOOKAHEAD):
        reached = {}
        for start, y, trail in moves:
            diagonal, x = start - y, start
            if x > len(old) or y > len(new) or x <= best.get(diagonal, (-1, None))[0]:
                continue
            while x < len(old) and y < len(new) and old[x] == new[y]:
                x, y = x + 1, y + 1
            best[diagonal] = reached[diagonal] = x, (" " * (x - start), trail)
            if (x, y) == (len(old), len(new)):
                return _unwound(best[diagonal][1])
        moves = [(x + 1, x - k, ("-", trail)) for k, (x, trail) in reached.items()]
        moves += [(x, x - k + 1, ("+", trail)) for k, (x, trail) in reached.items()]
    furthest = max(best, key=lambda diagonal: 2 * best[diagonal][0] - diagonal)
    return _unwound(best[furthest][1])


def _unwound(trail: _Trail) -> str:
    parts = []
    while trail:
        part, trail = trail
        parts.append(part)
    return "".join(reversed(parts))


def _hunks(marks: str) -> list[tuple[int, int]]:
    hunks: list[tuple[int, int]] = []
    for index, mark in enumerate(marks):
        if mark != " ":
            start = max(index - _CONTEXT, 0)
            if hunks and start <= hunks[-1][1]:
                start = hunks.pop()[0]
            hunks.append((start, min(index + _CONTEXT + 1, len(marks))))
    return hunks
