"""Trunk's state: each platform's newest finished result, however many commits are still running."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shunter.ci.views import Card, Cell
from shunter.dashboard.grid import in_platform_order
from shunter.results.verdict import State

_RED = (State.FAILED, State.TIMED_OUT)
_NO_PLATFORM = "workflows"  # for a run that fails before it has a job
_UNNAMED = ""  # the workflow of a cell that names none; any later result replaces it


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
    results: dict[str, list[tuple[Card, Cell]]] = defaultdict(list)
    for card in reversed(cards):
        for cell in _results(card):
            results[cell.platform].append((card, cell))
    states = [_state(name, results[name]) for name in in_platform_order(results)]
    return Trunk(
        [each for each in states if isinstance(each, Red)],
        [each for each in states if isinstance(each, Green) and each.platform != _NO_PLATFORM],
        sum(card.state is State.PENDING for card in cards),
    )


def _state(platform: str, results: Sequence[tuple[Card, Cell]]) -> Red | Green:
    """The oldest first. A commit on which the failing workflow did not run has fixed nothing."""
    failing: dict[str, tuple[Card, Cell]] = {}  # by workflow, the newest last
    streak: list[Card] = []
    has_passed = False
    for card, cell in results:
        for name in (_UNNAMED, *cell.workflows):
            failing.pop(name, None)
        if cell.state in _RED:
            names = [name for name, passed in cell.workflows.items() if not passed]
            failing |= dict.fromkeys(names or [_UNNAMED], (card, cell))
            streak.append(card)
        elif not failing:
            streak, has_passed = [], True
    if not streak:
        return Green(platform, results[-1][0])
    newest, cell = next(reversed(failing.values()))
    return Red(platform, cell.error, newest, streak[0], len(streak), has_passed)


def _results(card: Card) -> Iterator[Cell]:
    """Its cells that have passed or failed, and one for what failed outside them."""
    yield from (cell for cell in card.cells if cell.state in (*_RED, State.PASSED))
    if card.state in _RED and not any(cell.state in _RED for cell in card.cells):
        yield Cell(_NO_PLATFORM, State.FAILED, error=card.headline)
    elif card.ended_at and card.state is not State.CANCELLED:
        yield Cell(_NO_PLATFORM, State.PASSED)
