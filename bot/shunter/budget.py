"""A limit on the total work that a piece of text can cause.

Limits on size do not bound work: six kilobytes of aliases and matrices can ask for minutes. So
every loop over an outsider's data calls `spend`, and the entry points run under a `limit`. Steps
are counted, not timed, so one input always gets one answer. A step is under a microsecond.

The count is kept in a context variable, as `decimal` keeps its precision. It is no argument, since
it would have to pass through every function of the expression language.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

_CHARACTERS_PER_STEP = 64
_LONGEST_SHARED_TEXT = 500

_P = ParamSpec("_P")
_T = TypeVar("_T")


class OverBudget(Exception):
    """The work that was allowed is used up."""


class _Unwind(Exception):
    """Passes every handler of `OverBudget` on its way to the limit that was reached."""


@dataclass(slots=True)
class Meter:
    allowed: int
    spent: int = 0
    results: dict[object, Any] = field(default_factory=dict)


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def limit(steps: int) -> Iterator[Meter]:
    """Raises `OverBudget` when the block takes more than `steps`. They count for outer ones too."""
    outer = _meter.get()
    meter = Meter(steps)
    if outer is not None:
        meter = Meter(min(steps, outer.allowed - outer.spent), results=outer.results)
    token = _meter.set(meter)
    try:
        yield meter
    except _Unwind:
        raise OverBudget from None
    finally:
        _meter.reset(token)
        spend(meter.spent)


def spend(steps: int) -> None:
    """Count work that is about to be done. Outside any limit it is free."""
    if (meter := _meter.get()) is not None:
        meter.spent += steps
        if meter.spent > meter.allowed:
            raise _Unwind


def spend_on_text(length: int) -> None:
    """Count copying or searching so many characters."""
    if length >= _CHARACTERS_PER_STEP:
        spend(length // _CHARACTERS_PER_STEP)


def cached(parser: Callable[Concatenate[str, _P], _T]) -> Callable[Concatenate[str, _P], _T]:
    """Remember what a parser returns. Under a limit, each text is paid for once.

    Only short texts outlast the limit, so that nobody can fill the memory. They cost the same
    steps whether or not an earlier call has left them here.
    """
    parse: Callable[..., _T] = parser

    def measure(*args: Any, **kwargs: Any) -> tuple[_T, int]:
        with limit(10**9) as meter:
            return parse(*args, **kwargs), meter.spent

    measured: Callable[..., tuple[_T, int]] = lru_cache(maxsize=2048)(measure)

    @wraps(parser)
    def remembering(text: str, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        meter = _meter.get()
        is_short = len(text) <= _LONGEST_SHARED_TEXT
        if meter is None:
            return measured(text, *args, **kwargs)[0] if is_short else parse(text, *args, **kwargs)
        key = (parser, text, *args, *kwargs.items())
        if key not in meter.results:
            before = meter.spent
            if is_short:
                meter.results[key], steps = measured(text, *args, **kwargs)
                spend(steps - (meter.spent - before))
            else:
                meter.results[key] = parse(text, *args, **kwargs)
        result: _T = meter.results[key]
        return result

    return remembering
