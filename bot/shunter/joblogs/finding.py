"""What a log says about a failure. This is stored, and the log is not."""

import re
from collections.abc import Iterable, Sequence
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


def in_files(locations: Iterable[Location], paths: Sequence[str]) -> tuple[Location, ...]:
    """Those in the given files, with those files' paths. A tool may run in another folder."""
    found = []
    for each in locations:
        name = re.sub(r"^(?:\.\./)+", "", each.path)
        if name in paths:
            fitting = [name]
        elif "-packages/" in name or "node_modules/" in name:  # an installed copy
            fitting = []
        else:
            fitting = [
                path
                for path in paths
                if path.endswith(f"/{name}") or ("/" in path and name.endswith(f"/{path}"))
            ]
        if len(fitting) == 1 and each.line > 0 and each.message:
            found.append(Location(fitting[0], each.line, each.message))
    return tuple(found)
