"""What handlers leave for a lane's next pass: notes of events, and people's requests.

An item stays in the store until a step has dealt with it. Class names are stored as tags, and a
request's id is a hash of its `repr()`, so neither names nor a request's fields may change.
"""

from msgspec import Struct


class Origin(Struct, frozen=True, omit_defaults=True):
    """The person behind a request, who gets the reply."""

    id: str  # the same on every retry of the delivery
    login: str
    at: float | None = None  # GitHub's time of the comment; None for a button
    comment_id: int | None = None  # what to react to
    head: str | None = None  # the commit that was meant, where GitHub says so
    button: bool = False
    as_guest: bool = False  # allowed without write access, as the author or as anyone


class Denied(Exception):
    """A request cannot be applied. Carries the reply, in Markdown."""


class Item(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    id: str = ""  # empty for the note of an event
    at: float = 0.0
    origin: Origin | None = None

    @property
    def who(self) -> str:
        return self.origin.login if self.origin else "a handler"


class Refresh(Item, frozen=True):
    """Read the pull request again, and with `runs` its runs too."""

    runs: bool = False
    changed_at: float = 0.0  # GitHub's API may lag behind the webhook that told us this


class HeadSeen(Item, frozen=True):
    """A webhook named a head. Only the API says which one is current."""

    sha: str
    action: str
    sender: str
    before: str | None = None
    changed_at: float = 0.0  # GitHub's time of the action


class Appeared(Item, frozen=True):
    """A commit is being tested on a branch: a merge queue's, or one that was pushed to."""

    branch: str


class Disappeared(Item, frozen=True):
    """A merge group is gone."""

    branch: str


class Start(Item, frozen=True):
    patterns: tuple[str, ...] = ()
    inputs: tuple[tuple[str, str], ...] = ()
    again: bool = True  # also what has already run on this commit


class Retry(Item, frozen=True):
    patterns: tuple[str, ...] = ()
    check: str | None = None  # only the workflows that keep this check from passing


class Cancel(Item, frozen=True):
    patterns: tuple[str, ...] = ()


class Approve(Item, frozen=True):
    sha: str


class ChooseRunners(Item, frozen=True):
    spec: str | None  # None hands the choice back to labels and the rollout


class Override(Item, frozen=True):
    reason: str


class Explain(Item, frozen=True):
    pass


Note = Refresh | HeadSeen | Appeared | Disappeared
AnyItem = Note | Start | Retry | Cancel | Approve | ChooseRunners | Override | Explain


def needs_runs(item: Item) -> bool:
    """Whether the runs must be read from GitHub before this is applied."""
    return isinstance(item, Start | Retry | Cancel) or (isinstance(item, Refresh) and item.runs)
