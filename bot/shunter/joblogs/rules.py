"""What a rule is. The rules themselves are in `tools/`."""

from dataclasses import dataclass
from enum import Enum, auto

from shunter.joblogs.finding import Kind


class Role(Enum):
    """What a line tells. Of the rules that match a line, the one whose role comes first wins."""

    CUSTOM = auto()  # a user's rule
    RUNNER = auto()  # the runner ended the job
    NOISE = auto()  # looks like an error and is none
    TEST = auto()  # names a failing test
    SUMMARY = auto()  # counts failures
    PASSED = auto()  # a suite passed, so the errors that it printed were expected
    RETRIED = auto()  # the failure above passed when it was run again
    WRAPPER = auto()  # says only that something failed
    TARGET = auto()  # names what failed, and not why
    CRASH = auto()  # a crash, a time-out, or no memory or disk left
    DIAGNOSTIC = auto()  # from a compiler, linker or linter
    ERROR = auto()  # an exception, or a tool's own error message
    DETAIL = auto()  # belongs to a failure that another line names
    VAGUE = auto()  # has a word that errors have


WEIGHTS = {
    Role.CUSTOM: 200,
    Role.RUNNER: 95,
    Role.TEST: 80,
    Role.CRASH: 72,
    Role.DIAGNOSTIC: 66,
    Role.ERROR: 58,
    Role.TARGET: 44,
    Role.DETAIL: 40,
    Role.VAGUE: 30,
    Role.SUMMARY: 20,
    Role.WRAPPER: 10,
}


@dataclass(frozen=True, slots=True)
class Rule:
    """A pattern in RE2's syntax. A leading `^` also passes over indentation and known prefixes.

    Named groups: `test` is a test's id, and `title` a looser name that serves if no line gives an
    id. `count` is a number of failed tests. `path` and `line` are a place in the source.
    `final` marks a failure that no later retry undoes. `flaky` is the number of lines below that
    each name a test that passed on retry.
    """

    role: Role
    pattern: str
    kind: Kind = "unknown"
    bonus: int = 0  # added to the role's weight
    message: int = 0  # the error goes on for up to this many lines, to the next blank one
    before: int = 1  # lines of context worth showing
    after: int = 3
    generic: bool = False  # unrelated failures print it too, so alone it proves nothing
    trailing: bool = False  # a test's name that comes after the test's output
    heading: bool = False  # the next line says what went wrong
    fallback: bool = False  # applies only where no rule for a tool does

    @property
    def precedence(self) -> int:
        return (Role.VAGUE if self.fallback else self.role).value

    @property
    def weight(self) -> int:
        return WEIGHTS.get(self.role, 0) + self.bonus
