"""What a pass leaves for the dashboard, so that a page costs the same at any age.

The documents are stored as JSON: add fields only with defaults. Keys of cards and tallies begin
with a time, so the newest are one short scan away.
"""

from typing import Literal

from msgspec import Struct, field

from shunter.ci.state import Change
from shunter.lanes import Lane
from shunter.repositories import data_prefix
from shunter.results.facts import Run
from shunter.results.triage import Failure
from shunter.results.verdict import State

Section = Literal["pulls", "queue", "trunk"]


class Cell(Struct, frozen=True, omit_defaults=True):
    platform: str
    state: State
    passed: int = 0
    failed: int = 0
    running: int = 0
    recovered: int = 0


class Card(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One row of the grid."""

    section: Section
    change: Change
    state: State
    headline: str
    began_at: float
    ended_at: float | None = None
    cells: tuple[Cell, ...] = ()
    fleets: tuple[str, ...] = ()  # the label types that were dispatched


class Workflow(Struct, frozen=True, kw_only=True, omit_defaults=True):
    file: str
    name: str = ""
    state: State
    notes: tuple[str, ...] = ()  # Markdown
    run: Run | None = None
    finished: bool = False


class Snapshot(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The newest test of a change, kept after it ends. Its lines of text are Markdown."""

    card: Card
    workflows: tuple[Workflow, ...] = ()
    replaced: tuple[Workflow, ...] = ()  # earlier runs of this test, which no longer count
    failures: tuple[Failure, ...] = ()
    blocker: str = field(default="", name="hold")
    fleet: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    platform_rules: dict[str, tuple[str, ...]] = field(default_factory=dict)


class Count(Struct, array_like=True, omit_defaults=True):
    ran: int = 0
    failed: int = 0
    recovered: int = 0
    url: str = ""  # of a failure that a retry got past


class Tally(Struct, frozen=True):
    """How the jobs of one finished run ended, by `job_key`."""

    workflow: str
    at: float
    jobs: dict[str, Count]


def snapshot_key(lane: Lane) -> str:
    return f"{data_prefix(lane.id or 0)}overview/snapshot/{lane.kind}/{lane.name}"


def cards_prefix(repository_id: int, section: Section) -> str:
    return f"{data_prefix(repository_id)}overview/card/{section}/"


def tallies_prefix(repository_id: int) -> str:
    return f"{data_prefix(repository_id)}overview/tally/"


def card_key(lane: Lane, card: Card) -> str:
    return f"{cards_prefix(lane.id or 0, card.section)}{card.began_at:016.3f}-{lane.name:0>10}"
