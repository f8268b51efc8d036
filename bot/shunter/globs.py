"""Shell-style patterns (`*`, `?`, `[a-z]`, `[!a]`) that are safe to take from anyone.

`fnmatch` reads them the same way, but takes quadratic time on a run of `[`, and milliseconds to
compile each wide range. Here the work is linear in the pattern plus the text.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from shunter.budget import cached, spend

MAX_LENGTH = 1024


def matches(pattern: str, text: str) -> bool:
    """Whether all of `text` matches, in the same letter case.

    A pattern of more than `MAX_LENGTH` characters has no wildcards: it matches only itself.
    """
    spend(1)
    if len(pattern) > MAX_LENGTH or not ("*" in pattern or "?" in pattern or "[" in pattern):
        return pattern == text
    return _compile(pattern).matches(text)


class _Glob:
    """Bit N of a state says that the text so far can fill the first N positions of the pattern."""

    def __init__(self, pattern: str) -> None:
        spend(10 + 2 * len(pattern))
        self._stars = 0
        self._end = 1
        runs = [""]
        # For each character, the positions that begin or cease to accept characters there.
        changes: defaultdict[int, int] = defaultdict(int, {0: 0})
        for token in _tokens(pattern):
            if len(token) == 1 and token not in "*?":
                runs[-1] += token
            else:
                runs.append("")
            if token == "*":
                self._stars |= self._end
                continue
            for edge in _edges(token):
                changes[edge] ^= self._end
            self._end <<= 1
        self._literal = max(runs, key=len)
        self._edges = sorted(changes)
        self._accepting = [0]
        for edge in self._edges:
            self._accepting.append(self._accepting[-1] ^ changes[edge])

    def matches(self, text: str) -> bool:
        if self._literal not in text:
            return False
        spend(len(text) // 3)
        state = 1
        for code in map(ord, text):
            accepting = self._accepting[bisect_right(self._edges, code)]
            state = (state & accepting) << 1 | state & self._stars
            if not state:
                return False
        return state >= self._end


_compile = cached(_Glob)


def _tokens(pattern: str) -> Iterator[str]:
    """Single characters, and whole `[...]` sets. A `[` that is never closed is a character."""
    last_bracket = pattern.rfind("]")
    at = 0
    while at < len(pattern):
        end = at
        if pattern[at] == "[":
            first_member = at + 1 + pattern.startswith("!", at + 1)
            if first_member < last_bracket:
                end = pattern.index("]", first_member + 1)
        yield pattern[at : end + 1]
        at = end + 1


def _edges(token: str) -> list[int]:
    """The code points at which a token switches between refusing and accepting."""
    if len(token) == 1:
        return [0] if token == "?" else [ord(token), ord(token) + 1]
    members = token[1:-1].removeprefix("!")
    ranges = []
    at = 0
    while at < len(members):
        width = 3 if at + 2 < len(members) and members[at + 1] == "-" else 1
        ranges.append((ord(members[at]), ord(members[at + width - 1]) + 1))
        at += width
    edges = [0] if token[1] == "!" else []
    covered = 0
    for start, stop in sorted(ranges):
        if stop > max(start, covered):
            edges += [max(start, covered), stop]
            covered = stop
    return edges
