"""What a pass leaves for the dashboard, so that a page costs the same at any age.

The documents are stored as JSON: add fields only with defaults. Keys of cards and tallies begin
with a time, so the newest are one short scan away. Under `key`:

    card/SECTION/POSITION       Card
    snapshot/KIND/NAME          Snapshot, by lane
    word/WORD/POSITION          the section of a card whose title or author has that word
    head/SHA                    the number of a pull request that has had that head
    group/NUMBER/SHA            QueueEntry
    tally/TIME-RUN              Tally
    cost/{run,hour,day}/TIME    Bill
    cost/period/NAME            Spending
    outage/TIME-FLEET           Incident
"""

import re
from typing import Literal

from msgspec import Struct, field

from shunter.ci.state import Change
from shunter.lanes import Lane
from shunter.repositories import data_prefix
from shunter.results.facts import Run
from shunter.results.triage import Failure
from shunter.results.verdict import State

Section = Literal["pulls", "queue", "trunk"]

_INDEXED_WORDS = 20


class Cell(Struct, frozen=True, omit_defaults=True):
    platform: str
    state: State
    passed: int = 0
    failed: int = 0
    running: int = 0
    recovered: int = 0
    queued: int = 0  # a part of `running`
    error: str = ""  # of its first failure
    workflows: dict[str, bool] = {}  # on trunk: whether each that has a result here has passed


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
    override: tuple[str, str] | None = None  # who, and why
    fails_as_base: bool = False  # it has failures, and the base branch has every one
    first_run: int = 0  # orders the commits that were pushed within one second

    @property
    def overridden(self) -> bool:
        # Older cards have only the headline to say so.
        return self.override is not None or self.headline.startswith("Overridden by ")

    @property
    def path(self) -> str:
        """Of its page, under the repository's."""
        change = self.change
        return f"pull/{change.number}" if self.section == "pulls" else f"commit/{change.head}"

    @property
    def position(self) -> str:
        """Sorts like the time at which it began."""
        name = self.path.partition("/")[2]
        run = f"{self.first_run:020}-" if self.first_run else ""
        return f"{self.began_at:016.3f}-{run}{name:0>10}"


class Workflow(Struct, frozen=True, kw_only=True, omit_defaults=True):
    file: str
    name: str = ""
    state: State
    notes: tuple[str, ...] = ()  # Markdown
    run: Run | None = None
    finished: bool = False
    retrying: bool = False  # by Shunter, so its next attempt is no person's doing


class FailedJob(Struct, frozen=True, omit_defaults=True):
    run_id: int
    attempt: int
    url: str
    error: str = ""
    tests: tuple[str, ...] = ()


class Tries(Struct, frozen=True, omit_defaults=True):
    """What has failed in any run of one workflow on the same code."""

    code: str  # a digest of the commits and inputs
    tally: str  # the name of the one tally that those runs share
    failed: dict[str, FailedJob] = {}  # by `retry_key`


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
    test_began_at: float = 0.0  # tells one test of a head from the next
    approval_wait: float | None = None  # seconds, over the waits that have ended; None if unknown
    waiting_since: float | None = None  # for approval
    tries: dict[str, Tries] = {}  # by `TrackedRun.key`
    diverted: tuple[str, ...] = ()  # the workflows that the outage history has counted


class QueueEntry(Struct, frozen=True, omit_defaults=True):
    """A merge group of a pull request."""

    head: str
    at: float
    ending: str = ""  # merged, dequeued or invalidated


class Count(Struct, array_like=True, omit_defaults=True):
    ran: int = 0
    failed: int = 0
    recovered: int = 0
    url: str = ""  # of a failure that a retry got past
    error: str = ""  # of that failure
    job: str = ""  # for a test: the `job_key` under which it ran


class Tally(Struct, frozen=True):
    """How a workflow's jobs ended on one commit, by `job_key`, and the tests that failed."""

    workflow: str
    at: float
    jobs: dict[str, Count]
    tests: dict[str, Count] | None = None  # None in older tallies
    path: str = ""  # of the change's page


def key(repository_id: int, *parts: object) -> str:
    return f"{data_prefix(repository_id)}overview/{'/'.join(map(str, parts))}"


def snapshot_key(lane: Lane) -> str:
    return key(lane.id or 0, "snapshot", lane.kind, lane.name)


def cards_prefix(repository_id: int, section: Section) -> str:
    return key(repository_id, "card", section, "")


def tallies_prefix(repository_id: int) -> str:
    return key(repository_id, "tally", "")


def words_in(text: str) -> list[str]:
    """As the search index holds them."""
    return list(dict.fromkeys(word[:40] for word in re.findall(r"[^\W_]+", text.casefold())))


def entries_of(repository_id: int, card: Card) -> dict[str, object]:
    """The card and its words in the search index, by key."""
    words = words_in(f"{card.change.author} {card.change.title}")[:_INDEXED_WORDS]
    index = {key(repository_id, "word", word, card.position): card.section for word in words}
    return {cards_prefix(repository_id, card.section) + card.position: card, **index}
