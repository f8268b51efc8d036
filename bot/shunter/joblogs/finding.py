"""What a log says about a failure. This is stored, and the log is not."""

from typing import Literal, get_args

from msgspec import Struct

Kind = Literal["test", "build", "lint", "infrastructure", "timeout", "unknown"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Line(Struct, frozen=True):
    line: int  # from 1
    text: str  # with no time, colour or token


class Location(Struct, frozen=True):
    """A place in the source that an error points at."""

    path: str  # as the tool gave it, less the runner's workspace
    line: int
    message: str


class Finding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: Kind = "unknown"
    step: str = ""  # the command or action that failed
    headline: Line | None = None
    excerpt: tuple[Line, ...] = ()
    tests: tuple[str, ...] = ()
    locations: tuple[Location, ...] = ()
    signature: str = ""
    # A digest of each failing test and each error, in every failed step. A generic line has none.
    causes: tuple[str, ...] = ()
    partial: bool = False  # there may be causes that were not read or not recognised
