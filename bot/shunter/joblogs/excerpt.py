"""Choosing the few lines to show. Each hit bids for its line and the lines around it."""

import re
from collections import Counter

from shunter.joblogs.finding import Line
from shunter.joblogs.hits import Hit, Scan
from shunter.joblogs.rules import WEIGHTS, Role
from shunter.joblogs.signature import stable
from shunter.joblogs.text import shown

MAX_LINES = 30
_BIDDERS = 300
_LOWEST_BID = 12
# Never worth a line: rules, frames of a runtime, and the progress of what went well.
_EMPTY = re.compile(
    r"[\W_]*$|##\[(?:end)?group\]|\s*at .*(?:node:internal|org\.junit|reflect)"
    r"|(?:ok|\?) +\t|\s*[✓✔√] |.* \.\.\. (?:ok|ignored|skipped)\b|\S+::\S+ (?:PASSED|SKIPPED)"
    r"|X(?:FAIL|PASS) |\[\d+/\d+\] Building |> Task \S+(?: [A-Z]+-[A-Z-]+| SKIPPED)?$"
)


def excerpt(scan: Scan, headline: Hit | None) -> tuple[Line, ...]:
    bids: dict[int, float] = {}

    def bid(number: int, value: float) -> None:
        if scan.start <= number <= scan.lines.last and value >= _LOWEST_BID:
            bids[number] = max(value, bids.get(number, 0))

    def bid_around(hit: Hit, value: float) -> None:
        bid(hit.number, value)
        for distance in range(1, hit.rule.before + 1):
            bid(hit.number - distance, value - 22 - 2 * distance)
        for distance in range(1, hit.rule.after + 1):
            bid(
                hit.number + distance,
                value - (2 if distance <= hit.rule.message else 14 + 2 * distance),
            )

    repeats: Counter[str] = Counter()
    seen = set()
    for hit in sorted(scan.hits, key=_worth, reverse=True)[:_BIDDERS]:
        text = stable(hit.text) if hit.role is not Role.DIAGNOSTIC else hit.text
        if text not in seen:
            seen.add(text)
            # The tenth failing test says less than the first one's error.
            bid_around(hit, _worth(hit) - 14 * repeats[hit.rule.pattern] ** 0.6)
            repeats[hit.rule.pattern] += 1
    for hit in [each for each in scan.hits if each.role is Role.SUMMARY][-2:]:
        bid(hit.number, 70)

    known = headline is not None and headline.role in (Role.TEST, Role.DIAGNOSTIC)
    for distance in range(6 if known else 2 * MAX_LINES):
        bid(scan.lines.last - distance, 40 - distance * (2 if known else 0.45))
    if headline:
        bid_around(headline, 100)
        if not known:
            for distance in range(1, 12):
                bid(headline.number - distance, 48 - 2 * distance)
                bid(headline.number + distance, 54 - 2 * distance)
        bids[headline.number] = float("inf")

    chosen = []
    for number in sorted(bids, key=lambda number: (-bids[number], number)):
        text = scan.lines[number]
        if not _EMPTY.match(text[:300]) or (headline and number == headline.number):
            chosen.append(Line(number, shown(text)))
            if len(chosen) == MAX_LINES:
                break
    return tuple(sorted(chosen, key=lambda line: line.line))


def _worth(hit: Hit) -> float:
    if hit.test and hit.rule.weight > WEIGHTS[Role.VAGUE]:
        return min(hit.rule.weight + (10 if hit.role is Role.VAGUE else 24), 84)
    if hit.role is Role.TARGET:
        return hit.score + 16
    return min(hit.score, 100) + (25 if hit.role is Role.WRAPPER and hit.rule.bonus >= 0 else 0)
