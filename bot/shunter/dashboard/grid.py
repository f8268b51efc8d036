"""The grid: recent changes down the side, platforms across the top."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from shunter.ci.views import Card, Cell, Section
from shunter.results.platforms import PLATFORMS

T = TypeVar("T")

_HEADINGS: dict[Section, str] = {
    "pulls": "Pull requests",
    "queue": "Merge queue",
    "trunk": "Trunk",
}


@dataclass(frozen=True, slots=True)
class Listing(Generic[T]):
    """One page of a list, newest first. `older` and `newer` are where its neighbours begin."""

    items: Sequence[T]
    older: str | None = None
    newer: str | None = None


@dataclass(frozen=True, slots=True)
class Row:
    card: Card
    cells: Sequence[Cell | None]  # one for each of the grid's platforms


@dataclass(frozen=True, slots=True)
class Block:
    section: Section
    heading: str
    rows: Sequence[Row]
    listing: Listing[Card]


@dataclass(frozen=True, slots=True)
class Grid:
    platforms: Sequence[str]
    blocks: Sequence[Block]


def grid_of(listings: Mapping[Section, Listing[Card]]) -> Grid:
    platforms = in_platform_order(
        cell.platform for each in listings.values() for card in each.items for cell in card.cells
    )
    blocks = [
        Block(section, _HEADINGS[section], [_row(c, platforms) for c in each.items], each)
        for section, each in listings.items()
        if each.items
    ]
    return Grid(platforms, blocks)


def by_section(cards: Sequence[Card]) -> dict[Section, Listing[Card]]:
    return {name: Listing([card for card in cards if card.section == name]) for name in _HEADINGS}


def in_platform_order(names: Iterable[str]) -> list[str]:
    """The built-in platforms in their order, then a config's own by name."""
    present = set(names)
    return [name for name in PLATFORMS if name in present] + sorted(present - set(PLATFORMS))


def _row(card: Card, platforms: Sequence[str]) -> Row:
    cells = {cell.platform: cell for cell in card.cells}
    return Row(card, [cells.get(name) for name in platforms])
