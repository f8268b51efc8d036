"""Trunk's state: each platform's newest finished result, however many commits are still running."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from shunter.ci.views import Card
from shunter.dashboard.grid import in_platform_order
from shunter.results.verdict import State

_RED = (State.FAILED, State.TIMED_OUT)
_NO_PLATFORM = "workflows"  # for a run that fails before it has a job


@dataclass(frozen=True, slots=True)
class Red:
    platform: str
    error: str
    newest: Card
    since: Card
    commits: int  # that have failed in a row
    since_is_known: bool  # a pass before it is on record


@dataclass(frozen=True, slots=True)
class Green:
    platform: str
    newest: Card


@dataclass(frozen=True, slots=True)
class Trunk:
    red: Sequence[Red]
    green: Sequence[Green]
    running: int  # commits


def trunk_of(cards: Sequence[Card]) -> Trunk:
    """`cards` are the newest first."""
    results: dict[str, list[tuple[Card, str | None]]] = defaultdict(list)
    for card in cards:
        for platform, error in _results(card):
            results[platform].append((card, error))
    red, green = [], []
    for platform in in_platform_order(results):
        newest, error = results[platform][0]
        if error is not None:
            streak = list(takewhile(lambda each: each[1] is not None, results[platform]))
            known = len(streak) < len(results[platform])
            red.append(Red(platform, error, newest, streak[-1][0], len(streak), known))
        elif platform != _NO_PLATFORM:
            green.append(Green(platform, newest))
    return Trunk(red, green, sum(card.state is State.PENDING for card in cards))


def _results(card: Card) -> Iterator[tuple[str, str | None]]:
    """Each platform that has a result, with its error, or None if it passed."""
    failed = [cell for cell in card.cells if cell.state in _RED]
    yield from ((cell.platform, cell.error) for cell in failed)
    yield from ((cell.platform, None) for cell in card.cells if cell.state is State.PASSED)
    if card.state in _RED and not failed:
        yield _NO_PLATFORM, card.headline
    elif card.ended_at and card.state is not State.CANCELLED:
        yield _NO_PLATFORM, None
