"""The grid: recent changes down the side, platforms across the top."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from shunter.ci.views import Card, Cell, Section
from shunter.results.platforms import PLATFORMS

_HEADINGS: dict[Section, str] = {
    "pulls": "Pull requests",
    "queue": "Merge queue",
    "trunk": "Trunk",
}


@dataclass(frozen=True, slots=True)
class Listing:
    """Cards of one section, newest first. `older` is where the next page of them begins."""

    cards: Sequence[Card]
    older: str | None = None


@dataclass(frozen=True, slots=True)
class Row:
    card: Card
    path: str
    cells: Sequence[Cell | None]  # one for each of the grid's platforms


@dataclass(frozen=True, slots=True)
class Block:
    section: Section
    heading: str
    rows: Sequence[Row]
    older: str | None


@dataclass(frozen=True, slots=True)
class Grid:
    platforms: Sequence[str]
    blocks: Sequence[Block]


def grid_of(listings: Mapping[Section, Listing]) -> Grid:
    platforms = in_platform_order(
        cell.platform for each in listings.values() for card in each.cards for cell in card.cells
    )
    blocks = [
        Block(section, _HEADINGS[section], [_row(c, platforms) for c in each.cards], each.older)
        for section, each in listings.items()
        if each.cards
    ]
    return Grid(platforms, blocks)


def in_platform_order(names: Iterable[str]) -> list[str]:
    """The built-in platforms in their order, then a config's own by name."""
    present = set(names)
    return [name for name in PLATFORMS if name in present] + sorted(present - set(PLATFORMS))


def _row(card: Card, platforms: Sequence[str]) -> Row:
    change = card.change
    path = f"pull/{change.number}" if card.section == "pulls" else f"commit/{change.head}"
    cells = {cell.platform: cell for cell in card.cells}
    return Row(card, path, [cells.get(name) for name in platforms])
