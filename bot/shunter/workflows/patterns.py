"""GitHub's filter patterns for branches, tags and paths.

A pattern runs as an automaton, never as a regular expression, so that matching takes time in
proportion to the text however many stars the pattern has.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from shunter.budget import cached, spend

MAX_PATTERN_LENGTH = 1024


class PatternError(ValueError):
    """GitHub would refuse the pattern. The message continues "The pattern ..."."""


@dataclass(frozen=True, slots=True)
class _Step:
    """One position of a pattern: the characters it takes, and how often."""

    chars: str = ""
    inverted: bool = False
    optional: bool = False
    repeats: bool = False


_STAR = _Step("/", inverted=True, optional=True, repeats=True)
_DOUBLE_STAR = _Step(inverted=True, optional=True, repeats=True)
# `**/`, which may be left out as a whole.
_ANY_FOLDERS = (_Step(optional=True), _DOUBLE_STAR, _Step("/"))


class Pattern:
    """A compiled pattern. A state is a bit set of the steps that the text could have reached."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_PATTERN_LENGTH:
            raise PatternError(f"is longer than {MAX_PATTERN_LENGTH} characters")
        spend(10 + 3 * len(text))
        self.negated = text.startswith("!")
        steps = _parse(text.removeprefix("!"))
        self._end = 1 << len(steps)
        self._inverted = _bits(step.inverted for step in steps)
        self._optional = _bits(step.optional for step in steps)
        self._repeating = _bits(step.repeats for step in steps)
        self._folders = _bits(step is _ANY_FOLDERS[0] for step in steps)
        self._naming: dict[str, int] = {}  # by character, the steps that name it
        for index, step in enumerate(steps):
            spend(len(step.chars) // 4)
            for char in step.chars:
                self._naming[char] = self._naming.get(char, 0) | 1 << index
        self._literal = _longest_literal(steps)

    def matches(self, text: str) -> bool:
        """Whether the whole of `text` matches, leaving a leading `!` aside."""
        if self._literal not in text:
            return False
        spend(1 + len(text) // 2)
        state = self._with_skips(1)
        for char in text:
            taken = state & (self._naming.get(char, 0) ^ self._inverted)
            if not taken:
                return False
            state = self._with_skips(taken << 1 | taken & self._repeating)
        return state >= self._end

    def _with_skips(self, state: int) -> int:
        state |= (state & self._folders) << len(_ANY_FOLDERS)
        # The carry of the sum runs through each row of optional steps.
        return state | ((state & self._optional) + self._optional) ^ self._optional


compile_pattern = cached(Pattern)


def _bits(flags: Iterable[bool]) -> int:
    return sum(1 << index for index, flag in enumerate(flags) if flag)


def _longest_literal(steps: list[_Step]) -> str:
    """Text that every match holds. Most paths lack it, which is quick to see."""
    runs = [""]
    for step in steps:
        if step.repeats or step.optional or len(step.chars) != 1 or step is _ANY_FOLDERS[-1]:
            runs.append("")
        else:
            runs[-1] += step.chars
    return max(runs, key=len)


def selects(patterns: Iterable[str], text: str) -> bool:
    """Whether a list of patterns selects `text`. The last pattern that matches decides."""
    return next(select_each(patterns, [text]))


def select_each(patterns: Iterable[str], texts: Iterable[str]) -> Iterator[bool]:
    compiled = [compile_pattern(pattern) for pattern in patterns]
    spend(len(compiled))
    for text in texts:
        spend(1 + len(compiled) * (128 + len(text)) // 512)
        selected = False
        for pattern in compiled:
            if selected == pattern.negated and pattern.matches(text):
                selected = not selected
        yield selected


def _parse(text: str) -> list[_Step]:
    if not text:
        raise PatternError("is empty")
    steps: list[_Step] = []
    after_character = False
    at = 0
    while at < len(text):
        char = text[at]
        width = 1
        if text.startswith("**/", at) and (at == 0 or text[at - 1] == "/"):
            if not steps or steps[-1] is not _ANY_FOLDERS[-1]:  # twice is the same as once
                steps.extend(_ANY_FOLDERS)
            width = 3
        elif text.startswith("**", at):
            steps.append(_DOUBLE_STAR)
            width = 2
        elif char == "*":
            steps.append(_STAR)
        elif char in "?+":
            if not after_character:
                raise PatternError(f"has a `{char}` with no character before it to repeat")
            steps[-1] = replace(steps[-1], optional=char == "?", repeats=char == "+")
        elif char == "[":
            members, closed, _ = text[at + 1 :].partition("]")
            if not closed:
                raise PatternError("has a `[` that is never closed")
            steps.append(_Step(_class_members(members)))
            width = len(members) + 2
        elif char == "\\" and at + 1 < len(text):
            steps.append(_Step(text[at + 1]))
            width = 2
        else:
            steps.append(_Step(char))
        after_character = char not in "*?+"
        at += width
    return steps


def _class_members(text: str) -> str:
    if not text or text[0] in "!^":
        raise PatternError("has an empty or negated `[]`")
    members = ""
    at = 0
    while at < len(text):
        if text[at + 1 : at + 2] == "-" and at + 2 < len(text):
            low, high = text[at], text[at + 2]
            if low > high or not (low + high).isascii() or not (low + high).isalnum():
                raise PatternError(f"has the range `{low}-{high}`, outside a-z, A-Z and 0-9")
            members += "".join(map(chr, range(ord(low), ord(high) + 1)))
            at += 3
        else:
            members += text[at]
            at += 1
    return members
