"""Finding the rule for a line. RE2 does it in one pass, in time linear in the line's length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from shunter.joblogs.finding import KINDS, Kind
from shunter.joblogs.rules import Role, Rule
from shunter.joblogs.tools import RULES

MAX_PATTERN = 500
MAX_RULES = 100
_MAX_PROGRAM = 5000  # RE2's instructions in all: the cost of a character in the worst case

# What other programs put before a tool's line: a problem matcher, BuildKit, docker compose,
# torchrun, terraform, turbo and pnpm.
_PREFIX = (
    r"^(?:##\[error\])?"
    r"(?:#\d+ [\d.]+ |[\w-]+-\d+ +\| |\[rank\d+\]: ?|│ |"
    r"[@\w/.-]+[: ](?:test|build|lint|type|check|compile|format|e2e)[\w:-]*: )?"
)


@dataclass(frozen=True, slots=True)
class LogRule:
    """A user's rule: a line that `pattern` matches is the headline, and the failure is of `kind`.

    The pattern is in RE2's syntax. A group named `test` names a failing test.
    """

    pattern: str
    kind: Kind = "unknown"

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"the kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if len(self.pattern) > MAX_PATTERN:
            raise ValueError(f"the pattern is longer than {MAX_PATTERN} characters")
        try:
            compiled = _re2().compile(self.pattern, _options())
        except _re2().error as error:
            reason = error.args[0].decode(errors="replace")
            raise ValueError(
                f"the pattern is not valid ({reason}). It is a regular expression in RE2's "
                "syntax, which has no look-around and no back-references"
            ) from None
        if compiled.programsize > _MAX_PROGRAM:
            raise ValueError("the pattern is too complex: use smaller counts in {…}")
        if compiled.search(""):
            raise ValueError("the pattern matches an empty line, so it would match any log")


def check_rules(rules: Sequence[LogRule]) -> None:
    """Raises `ValueError` if together they are too many or too complex."""
    if len(rules) > MAX_RULES:
        raise ValueError(f"there are more than {MAX_RULES} rules")
    if sum(_re2().compile(rule.pattern, _options()).programsize for rule in rules) > _MAX_PROGRAM:
        raise ValueError("together the patterns are too complex, as with large counts in {…}")


def _re2() -> Any:
    """It takes 3 MB, which a server needs only once a job has failed."""
    return import_module("re2")


def _options(memory: int = 1 << 20) -> Any:
    options = _re2().Options()
    options.log_errors = False
    options.never_nl = True
    options.max_mem = memory
    return options


class _RuleSet:
    def __init__(self, rules: Sequence[Rule], patterns: Sequence[str]) -> None:
        self._rules = rules
        self._patterns = patterns
        self._compiled: dict[int, Any] = {}
        self._all = _re2().Set.SearchSet(_options(16 << 20))
        for pattern in patterns:
            self._all.Add(f"(?m){pattern}")
        self._all.Compile()

    def in_text(self, text: bytes) -> list[Rule]:
        return [self._rules[index] for index in self._all.Match(text) or ()]

    def match(self, line: bytes) -> tuple[Rule, dict[str, str]] | None:
        indexes = self._all.Match(line)
        if not indexes:
            return None
        index = min(indexes)
        if "(?P<" not in self._patterns[index] and "(?<" not in self._patterns[index]:
            return self._rules[index], {}
        if index not in self._compiled:
            self._compiled[index] = _re2().compile(self._patterns[index].encode(), _options())
        compiled = self._compiled[index]
        found = compiled.search(line)
        groups = {name: found[number] for name, number in compiled.groupindex.items() if found}
        return self._rules[index], {
            name.decode(): text.decode(errors="replace") for name, text in groups.items() if text
        }


def _anchored(pattern: str) -> str:
    if pattern.startswith("^ "):  # the rule counts the indentation itself
        return _PREFIX + pattern[1:]
    start = _PREFIX + r"[ \t]*"
    return (start + pattern[1:] if pattern[0] == "^" else pattern).replace("|^", "|" + start)


@cache
def _built_in() -> _RuleSet:
    rules = sorted(RULES, key=lambda rule: rule.precedence)
    return _RuleSet(rules, [_anchored(rule.pattern) for rule in rules])


@lru_cache(maxsize=16)
def _custom(rules: tuple[LogRule, ...]) -> _RuleSet:
    # An earlier rule outweighs a later one.
    ranked = [
        Rule(Role.CUSTOM, rule.pattern, rule.kind, bonus=len(rules) - index, before=3, after=6)
        for index, rule in enumerate(rules)
    ]
    return _RuleSet(ranked, [rule.pattern for rule in rules])


class Matcher:
    def __init__(self, custom: Sequence[LogRule] = ()) -> None:
        self._built_in = _built_in()
        self._custom = _custom(tuple(custom)) if custom else None

    def roles_in(self, text: str) -> set[Role]:
        """The roles of the rules that match any of many lines."""
        data = text.encode()
        rules = self._built_in.in_text(data)
        if self._custom:
            rules += self._custom.in_text(data.replace(b"##[error]", b""))
        return {rule.role for rule in rules}

    def built_in(self, line: str) -> tuple[Rule, dict[str, str]] | None:
        return self._built_in.match(line.encode())

    def custom(self, line: str) -> tuple[Rule, dict[str, str]] | None:
        if self._custom is None:
            return None
        found = self._custom.match(line.removeprefix("##[error]").encode())
        if found is None:
            return None
        return found[0], {name: text for name, text in found[1].items() if name == "test"}
