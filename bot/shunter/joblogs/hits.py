"""The lines of a step that a rule matches, each with a score for how likely it is the cause."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from shunter.joblogs.matching import Matcher
from shunter.joblogs.rules import Role, Rule
from shunter.joblogs.steps import Block, Lines
from shunter.joblogs.text import decode, visible
from shunter.joblogs.tools.general import NO_REASON

_LAST_LINES = 2000  # of a step, which are read whatever the budget
_SECTION = 400  # lines after a failing test's name that may be about it
_EXPECTED = 45  # taken from the score of an error that a passing suite printed
_ARROW = re.compile(r"\s*--> (?P<path>\S+?):(?P<line>\d+)")
_FRAME = re.compile(r'\s+File "(?P<path>[^"]+)", line (?P<line>\d+)(?:, in (?P<function>\S+))?')
_TRACEBACK = "Traceback (most recent call last):"
_TRACEBACKS = 100  # at the end of a step, that are followed to their exception
_RAISED = re.compile(r"[A-Za-z_][\w.]*+(?:: |$)")
_EXCEPTION = Rule(Role.ERROR, "", before=4)
_NO_REASON = re.compile(NO_REASON)
_UNEXPLAINED = 12  # taken from the score of an error that gives neither a reason nor a place
_WENT_ON = 4  # taken from a failing test after which a suite passed: it may have been its retry
_UNCAUGHT = 8  # added to the score of an exception that comes with its traceback
_TEST_START = re.compile(r"=== (?:RUN|CONT|NAME) |(?:\d+: )?\[ RUN |Test [Cc]ase .* started")
# These tell of the failure wherever they stand. Any other counts less, far from the step's end.
_ANYWHERE = (Role.CUSTOM, Role.RUNNER, Role.TEST, Role.DIAGNOSTIC, Role.TARGET)


@dataclass(slots=True)
class Hit:
    number: int
    text: str
    rule: Rule
    groups: dict[str, str]
    score: float = 0
    expected: bool = False  # printed by a suite that passed
    test: "Hit | None" = None  # the failing test under whose name it stands

    @property
    def role(self) -> Role:
        return self.rule.role

    @property
    def gives_no_reason(self) -> bool:
        return self.role in (Role.ERROR, Role.VAGUE) and bool(_NO_REASON.search(self.text[-300:]))

    @property
    def test_name(self) -> str:
        return self.groups.get("test") or self.groups.get("title") or ""


@dataclass(slots=True)
class Budget:
    """What is left for one log. The code under test writes it, so the work must be bounded."""

    out_of_time: Callable[[], bool]
    lines: int = 120_000
    hits: int = 6000

    @property
    def spent(self) -> bool:
        return self.lines <= 0 or self.hits <= 0 or self.out_of_time()


@dataclass(slots=True)
class Scan:
    lines: Lines
    command: str = ""
    is_script: bool = False
    start: int = 1  # the first line of output, after the runner's echo of the script
    hits: list[Hit] = field(default_factory=list)
    partial: bool = False


def scan(blocks: list[Block], matcher: Matcher, budget: Budget) -> Scan:
    result = Scan(Lines(blocks))
    _read_header(result)
    for block in blocks:
        start = result.start
        if budget.spent:
            result.partial = True
            if block is not blocks[-1] and (block is not blocks[-2] or budget.out_of_time()):
                continue
            start = max(start, result.lines.last - _LAST_LINES)
            if budget.out_of_time():
                matcher = Matcher()  # only users' rules can be that slow
        text = decode(block.data)
        if "\r" not in text and not matcher.roles_in(text) - {Role.NOISE}:
            continue
        skipped = max(start - block.first, 0)
        lines = text.split("\n")[skipped:]
        budget.lines -= len(lines)
        for number, line in enumerate(lines, block.first + skipped):
            if line and (hits := _hits_on(number, visible(line), matcher)):
                result.hits += hits
                budget.hits -= 1
    result.hits = _read_on(_with_exceptions(result.hits, result.lines), result.lines)
    _score(result.hits, result.lines)
    return result


def _read_header(result: Scan) -> None:
    lines = result.lines
    result.start = lines.first
    if not lines[lines.first].startswith("##[group]Run "):
        return
    result.command = lines[lines.first].removeprefix("##[group]Run ")
    is_header = False
    for number in range(lines.first + 1, min(lines.first + 2000, lines.last + 1)):
        line = lines[number]
        is_header = is_header or line.startswith(("shell: ", "with:", "env:"))
        result.is_script = result.is_script or line.startswith("shell: ")
        if line.startswith("##[endgroup]"):
            if is_header or number <= lines.first + 2:
                result.start = number + 1
            return


def _hits_on(number: int, line: str, matcher: Matcher) -> list[Hit]:
    """A user's rule adds to what a built-in one knows of the line, such as its test."""
    custom, built_in = matcher.custom(line), matcher.built_in(line)
    if built_in and built_in[0].role is Role.NOISE:
        built_in = None
    return [Hit(number, line, *found) for found in (custom, built_in) if found]


def _with_exceptions(hits: list[Hit], lines: Lines) -> list[Hit]:
    """A Python traceback quotes source, which is no error, and ends in an exception of any name."""
    quoted, raised = set(), {}
    for start in [hit for hit in hits if hit.text.endswith(_TRACEBACK)][-_TRACEBACKS:]:
        inside = start.text.removesuffix(_TRACEBACK) + "  "
        for number in range(start.number + 1, start.number + _SECTION):
            line = lines[number]
            if not line.startswith(inside):
                if number > start.number + 1 and _RAISED.match(line, len(inside) - 2):
                    raised[number] = Hit(number, line, _EXCEPTION, {})
                break
            if _FRAME.match(lines[number - 1], len(inside) - 2):
                quoted.add(number)
    kept = [
        hit
        for hit in hits
        if hit.role is Role.CUSTOM
        or not (hit.number in quoted or (hit.number in raised and hit.role is Role.VAGUE))
    ]
    for hit in kept:
        if hit.role is not Role.CUSTOM:
            raised.pop(hit.number, None)
    return sorted([*kept, *raised.values()], key=lambda hit: hit.number)


def _read_on(hits: list[Hit], lines: Lines) -> list[Hit]:
    """Complete the hits of the tools that spread one fact over several lines."""
    in_mocha_report = False
    kept: list[Hit] = []
    for hit in hits:
        if hit.role is Role.RETRIED:
            while (
                kept
                and "final" not in kept[-1].groups
                and kept[-1].role not in (Role.TARGET, Role.CRASH)
            ):
                kept.pop()
            continue
        above_it = kept[-1].role if kept and kept[-1].number == hit.number - 1 else None
        if hit.role is Role.SUMMARY and above_it is Role.PASSED:
            kept.pop()  # its tests passed, and the suite did not
        in_mocha_report = in_mocha_report or hit.text.endswith(" failing")
        if "suite" in hit.groups:
            if not in_mocha_report:
                continue  # any numbered list
            names = [hit.groups["suite"]]
            while not names[-1].endswith(":") and len(names) < 8:
                names.append(lines[hit.number + len(names)].strip())
            hit.groups["test"] = " ".join(filter(None, names)).removesuffix(":")
        elif hit.role in (Role.DIAGNOSTIC, Role.ERROR) and "path" not in hit.groups:
            if arrow := _ARROW.match(lines[hit.number + 1]):  # rustc and ruff
                hit.groups |= arrow.groupdict()
                if hit.role is Role.ERROR:
                    hit.rule = Rule(Role.DIAGNOSTIC, "", "build", message=1, after=8)
            elif "line" in hit.groups:  # eslint names the file above its problems
                above = (lines[hit.number - back] for back in range(1, 50))
                named = (line for line in above if not re.match(r"\s|##\[\w+\]\s", line))
                hit.groups["path"] = next(named, "")
        if hit.role is Role.ERROR and (frame := _frame_above(hit, lines)):
            hit.groups |= frame.groupdict("")
        kept.append(hit)
    flaky = _flaky(kept, lines)
    return [hit for hit in kept if hit.test_name not in flaky]


def _flaky(hits: list[Hit], lines: Lines) -> set[str]:
    """Playwright reports the tests that passed on retry like failures, and then lists them."""
    summaries = [hit for hit in hits if hit.role is Role.SUMMARY]
    if not summaries or "flaky" not in (last := summaries[-1]).groups:
        return set()
    count = int(last.groups["flaky"])
    return {lines[last.number + 1 + index].strip(" ─") for index in range(count)} - {""}


def _frame_above(hit: Hit, lines: Lines) -> re.Match[str] | None:
    """The last frame of the Python traceback that ends in this line."""
    for number in range(hit.number - 1, hit.number - 8, -1):
        if not lines[number].startswith("  "):
            break
        if frame := _FRAME.match(lines[number]):
            return frame
    return None


def _score(hits: list[Hit], lines: Lines) -> None:
    suite: list[Hit] = []
    test: Hit | None = None
    last_pass = max((hit.number for hit in hits if hit.role is Role.PASSED), default=0)
    for hit in hits:
        hit.score = hit.rule.weight + _UNCAUGHT * ("function" in hit.groups)
        hit.score -= _UNEXPLAINED * ("path" not in hit.groups and hit.gives_no_reason)
        hit.score -= _WENT_ON * (hit.role is Role.TEST and hit.number < last_pass)
        if hit.role not in _ANYWHERE or (hit.role is Role.TARGET and hit.rule.kind == "unknown"):
            hit.score -= min(24.0, 4 * math.log2(1 + (lines.last - hit.number) / 20))
        if test and test.rule.trailing and not hit.text.removeprefix("##[error]").startswith(" "):
            test = None
        if hit.role is Role.TEST:
            if hit.rule.trailing and suite:
                start = _test_start(hit, lines)
                for each in suite:
                    each.test = hit if each.number > start else None
            test, suite = hit, []
        elif hit.role in (Role.SUMMARY, Role.PASSED):
            if hit.role is Role.PASSED and test is None:
                for each in (each for each in suite if each.rule.kind != "lint"):
                    each.expected = True
                    each.score -= _EXPECTED
            test, suite = None, []
        elif hit.role in (Role.TARGET, Role.WRAPPER) and hit.rule.bonus >= 0:
            test, suite = None, []
        elif test and test.rule.after and hit.number - test.number <= _SECTION:
            hit.test = test
        elif hit.role not in (Role.CUSTOM, Role.RUNNER) and not hit.rule.generic:
            suite.append(hit)


def _test_start(test: Hit, lines: Lines) -> int:
    above = range(test.number - 1, test.number - 60, -1)
    return next((number for number in above if _TEST_START.match(lines[number])), test.number)
