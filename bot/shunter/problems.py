"""What is wrong with a user's file, and how to put it right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from shunter.budget import OverBudget, limit, spend

_MAX_WORD = 100
_MAX_KNOWN_WORDS = 1000
_LEAST_LIKENESS = 0.6


@dataclass(frozen=True, slots=True)
class Problem:
    """One finding. `line` counts from 1, and is None when the whole file is meant.

    `cause` and `remedy` are plain text that may quote the user: escape them for display.
    """

    file: str
    line: int | None
    cause: str
    remedy: str = ""
    severity: Literal["error", "warning"] = "error"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def __str__(self) -> str:
        return f"{self.place}: {self.cause} {self.remedy}".rstrip()


class InputError(Exception):
    """A user's file cannot be used."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


@contextmanager
def work_limit(steps: int, file: str) -> Iterator[None]:
    """Raises `InputError` about `file` when the block takes more than `steps`."""
    try:
        with limit(steps):
            yield
    except OverBudget:
        raise InputError(too_much_work(file, steps)) from None


def too_much_work(file: str, steps: int) -> Problem:
    cause = f"This takes more than {steps:,} steps to work out, which is Shunter's limit."
    return Problem(file, None, cause, "Use fewer aliases, or smaller matrices and expressions.")


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    if not 0 < len(word) <= _MAX_WORD:
        return None
    word = word.casefold()
    places: dict[str, int] = {}
    for index, char in enumerate(word):
        places[char] = places.get(char, 0) | 1 << index
    scored = []
    for name in islice(known, _MAX_KNOWN_WORDS):
        spend(2 + min(len(name), 3 * len(word)) // 4)
        if len(name) <= 3 * len(word):
            common = _common_length(places, len(word), name.casefold())
            scored.append((2 * common / (len(word) + len(name)), name.casefold(), name))
    likeness, _, best = max(scored, default=(0, "", ""))
    return best if likeness >= _LEAST_LIKENESS else None


def _common_length(places: dict[str, int], length: int, other: str) -> int:
    """The longest common subsequence, by the bit-vector method. `difflib` can take cubic time."""
    row = ones = (1 << length) - 1
    for char in other:
        matched = row & places.get(char, 0)
        row = (row + matched | row - matched) & ones
    return length - row.bit_count()
