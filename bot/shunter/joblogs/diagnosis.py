"""From a step's hits to its headline, kind, failing tests and causes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from shunter.joblogs.excerpt import excerpt
from shunter.joblogs.finding import Finding, Kind, Line, Location
from shunter.joblogs.hits import Hit, Scan
from shunter.joblogs.rules import Role, Rule
from shunter.joblogs.signature import digest, in_workspace, stable
from shunter.joblogs.text import shown
from shunter.joblogs.tools.general import NETWORK

MAX_CAUSES = 500
_MAX_LOCATIONS = 10
_GENERIC = (Role.SUMMARY, Role.PASSED, Role.WRAPPER)
_SPECIFIC = (Role.CUSTOM, Role.RUNNER, Role.CRASH, Role.DIAGNOSTIC)
_NETWORK = re.compile(NETWORK)
_LINTER = re.compile(r"lint|\bfmt\b|format|prettier|clippy|pre-commit|\bruff\b|\bmypy\b")
_AFTERWORDS = ("##[", "+", "For more ", "See ", "info ", "http")
_PROGRESS = re.compile(r"(?i)^\W*(?:\w+ing|\d+)\b|\b(?:ok|done|pass(?:ed)?|success\w*|finished)\b")
_JS_FRAME = re.compile(r"\s+at (?:.* \()?(?!node:)(?P<path>[^\s()]+):(?P<line>\d+):\d+\)?$")


def diagnose(scan: Scan, *, failed: bool) -> Finding:
    """`failed` is whether the runner says so. A log that was cut short does not."""
    tests = _failing_tests(scan.hits)
    headline = _headline(scan, tests, failed)
    lines = excerpt(scan, headline) if headline or failed else ()
    errors = _errors(scan, headline, bool(tests))
    causes = sorted(set(_causes(scan, list(tests), errors[:MAX_CAUSES])))
    counted = max((int(each.groups.get("count", "0")[:9]) for each in _summaries(scan)), default=0)
    return Finding(
        kind=_kind(scan, headline),
        step=shown(scan.command, 200),
        headline=Line(headline.number, shown(headline.text).strip()) if headline else None,
        excerpt=lines,
        tests=tuple(shown(name) for name in list(tests)[:MAX_CAUSES]),
        locations=tuple(dict.fromkeys(_locations(scan, errors[:100])))[:_MAX_LOCATIONS],
        signature=digest(causes or [scan.command, *(stable(each.text) for each in lines)]),
        causes=tuple(causes) if tests or any(_is_specific(scan, hit) for hit in errors) else (),
        partial=scan.partial
        or max(len(tests), len(errors)) > MAX_CAUSES
        or counted > len(tests)
        or any(hit.role is Role.RUNNER for hit in errors),
    )


def _is_specific(scan: Scan, hit: Hit) -> bool:
    if any(replace(hit, text=line).gives_no_reason for line in _message(scan, hit)[-2:]):
        return False
    bare = hit.role is Role.ERROR and len(hit.text.split()) == 1  # an exception's name alone
    return not hit.rule.generic and (not bare or "path" in hit.groups)


def _summaries(scan: Scan) -> list[Hit]:
    return [hit for hit in scan.hits if hit.role is Role.SUMMARY]


def _failing_tests(hits: list[Hit]) -> dict[str, None]:
    ids = [hit.groups["test"] for hit in hits if "test" in hit.groups]
    names = ids or [hit.groups["title"] for hit in hits if "title" in hit.groups]
    # Go fails a test along with its subtest.
    parents = {name.rpartition("/")[0] for name in names if name.startswith("Test")}
    return dict.fromkeys(name.strip() for name in names if name not in parents)


def _headline(scan: Scan, tests: dict[str, None], failed: bool) -> Hit | None:
    candidates = [
        hit
        for hit in scan.hits
        if hit.role not in _GENERIC
        and not hit.expected
        and (
            hit.role is not Role.TEST or "test" not in hit.groups or hit.test_name.strip() in tests
        )
    ]
    best = max(candidates, key=lambda hit: hit.score, default=None)
    if best is None or (best.role is Role.VAGUE and best.score < 20):
        return (_last_words(scan) if failed else None) or best
    if best.rule.heading and (below := scan.lines[best.number + 1]):
        return replace(best, number=best.number + 1, text=below)
    if best.role in (Role.ERROR, Role.VAGUE):
        best = _start_of_message(scan, best, candidates)
    # A line that comes again is from a retry, and the last try is the one that counted.
    return next(
        (hit for hit in reversed(candidates) if hit.text == best.text and hit.rule is best.rule),
        best,
    )


def _start_of_message(scan: Scan, best: Hit, candidates: list[Hit]) -> Hit:
    """A message of several lines starts with its point."""
    if best.text.startswith("##[error]"):  # each is a message, and an action's last ends it
        return best
    for hit in reversed([each for each in candidates if each.rule is best.rule]):
        between = range(hit.number, best.number)
        if 0 < len(between) <= 4 or (
            0 < len(between) <= 20
            and all(scan.lines[each][:8] == best.text[:8] for each in between)
        ):
            best = hit
    above = scan.lines[best.number - 1]
    indent = [len(line) - len(line.lstrip()) for line in (above, best.text)]
    if best.role is Role.VAGUE and indent[0] < indent[1] and above.endswith((".", ":")):
        return replace(best, number=best.number - 1, text=above)
    return best


def _last_words(scan: Scan) -> Hit | None:
    """A script that gives up mostly says why in its last sentence."""
    generic = {hit.number for hit in scan.hits if hit.role in _GENERIC}
    for number in range(scan.lines.last, max(scan.start, scan.lines.last - 20) - 1, -1):
        line = scan.lines[number]
        if line.strip() and number not in generic and not line.startswith(_AFTERWORDS):
            if len(line.split()) < 4 or _PROGRESS.search(line):
                return None
            return Hit(number, line, Rule(Role.NOISE, "", before=10), {})
    return None


def _kind(scan: Scan, headline: Hit | None) -> Kind:
    if headline and headline.role is Role.TEST:
        return "test"
    if headline and headline.role in (Role.CUSTOM, Role.RUNNER):
        return headline.rule.kind
    kind = headline.rule.kind if headline else "unknown"
    said = _message(scan, headline) if headline and headline.role is not Role.DIAGNOSTIC else []
    if any(map(_NETWORK.search, said)):
        return "infrastructure"
    if kind == "unknown":
        told = (hit.rule.kind for hit in scan.hits if hit.role in (Role.SUMMARY, Role.TARGET))
        kind = next(told, kind)
    return "lint" if kind in ("build", "unknown") and _LINTER.search(scan.command) else kind


def _errors(scan: Scan, headline: Hit | None, has_tests: bool) -> list[Hit]:
    """The hits that say what went wrong. Too many only make two failures differ, which is safe."""
    hits = [hit for hit in scan.hits if not hit.expected or hit.role is Role.DIAGNOSTIC]
    tests = [hit for hit in hits if hit.role is Role.TEST]
    # Tests that pass print errors too. They count only where none is known to be a failing test's.
    is_told = has_tests and any(map(_is_a_tests_error, hits))
    quiet_until = max((hit.number for hit in [*tests, *_summaries(scan)]), default=0) * is_told
    errors = [
        hit
        for hit in hits
        if hit.role in _SPECIFIC
        or _is_a_tests_error(hit)
        or (hit.role is Role.ERROR and (hit.number > quiet_until or hit.rule.kind == "test"))
    ]
    explained = {(hit.test or hit).number for hit in errors}
    errors += [
        hit
        for hit in hits
        if hit.test and hit.test.number not in explained and hit.role is Role.VAGUE
    ]
    if headline and headline.role in (Role.VAGUE, Role.DETAIL) and headline.rule.weight > 30:
        errors += [hit for hit in hits if hit.role in (Role.VAGUE, Role.DETAIL)]
    return errors


def _is_a_tests_error(hit: Hit) -> bool:
    if hit.role is Role.TEST:
        return bool(hit.rule.message) or " - " in hit.text.partition(hit.test_name)[2]
    return hit.role in (Role.ERROR, Role.DETAIL) and hit.test is not None


def _causes(scan: Scan, tests: list[str], errors: list[Hit]) -> Iterator[str]:
    for name in tests[:MAX_CAUSES]:
        yield digest(["test", _test_key(name)])
    places: Counter[tuple[str, ...]] = Counter()
    seen = set()
    for hit in errors:
        owner = _test_key((hit.test or hit).test_name)
        said = [hit.groups.get("path", ""), hit.groups.get("function", ""), *_message(scan, hit)]
        if hit.rule.generic and hit.rule.kind != "infrastructure" and not tests:
            said += [scan.lines[hit.number - 1], scan.lines[hit.number - 2]]  # what was running
        parts = (owner, *map(stable, said))
        # Line numbers move with any edit, so the same error in one more place is counted instead.
        place = (parts, hit.groups.get("line") if hit.role is Role.DIAGNOSTIC else None)
        if place not in seen:
            seen.add(place)
            places[parts] += 1
            yield digest([*parts, str(places[parts])])
    if tests or errors:
        # A target that failed for no reason that we know is one more failure.
        for hit in [each for each in scan.hits if each.role is Role.TARGET][:MAX_CAUSES]:
            if hit.rule.kind != "unknown" and (hit.rule.kind != "build" or not tests):
                yield digest(["target", stable(hit.text).removeprefix("RuntimeError: ")])


def _test_key(name: str) -> str:
    """Numbers in a test's name are its parameters, so they stay."""
    return re.sub(r"0x[\da-f]{6,}|/tmp/[^\s\]]+|:\d+:\d+(?= ›)", "", in_workspace(name.strip()))


def _message(scan: Scan, hit: Hit) -> list[str]:
    lines = [hit.text]
    number = hit.number + 1 + (not scan.lines[hit.number + 1] and hit.role is not Role.DIAGNOSTIC)
    while len(lines) <= hit.rule.message and (line := scan.lines[number]):
        if line.startswith(("##[error]Process", "note: ", "[  FAILED", "* Try", "stack backtrace")):
            break
        lines.append(line)
        number += 1
    return lines


def _locations(scan: Scan, errors: list[Hit]) -> Iterator[Location]:
    said: Hit | None = None
    for hit in errors:
        places = [hit.groups]
        if hit.role is Role.ERROR:
            said = hit
        if hit.role in (Role.ERROR, Role.TEST):
            below = (_JS_FRAME.match(scan.lines[hit.number + on][:300]) for on in range(1, 16))
            places += [found.groupdict() for found in below if found]
        place = next((each for each in places if each.get("path") and each.get("line")), None)
        if place and place["line"].isascii() and place["line"].isdigit():
            source = said if said and said.test is hit.test and hit.role is Role.DETAIL else hit
            message = "\n".join(shown(line).strip() for line in _message(scan, source))
            path = in_workspace(place["path"]).removeprefix("./")
            yield Location(shown(path), int(place["line"][:9]), message[:500])
