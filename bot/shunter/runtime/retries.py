"""When a handler that failed gets its next try."""

from dataclasses import dataclass

from shunter.store.timers import Backoff

FIRST_DELAY = 2.0
DELIVERY_TRIES = 15  # about two and a half hours
# Deliveries queued behind a parked one have already waited for its backoff. With 15 tries each,
# a broken handler would take months to get through a day's events.
TRIES_AFTER_GIVING_UP = 3

_LONGEST_DELIVERY_DELAY = 1800.0
_LONGEST_WAKE_DELAY = 300.0


@dataclass(frozen=True, slots=True)
class Failure:
    error: str
    limited_until: float | None = None  # set when a rate limit, not the handler, is at fault


def after_delivery(backoff: Backoff | None, failure: Failure, now: float) -> Backoff | None:
    """The handler's next backoff, or None when it gives up on this delivery."""
    following = _next(backoff, failure, now, _LONGEST_DELIVERY_DELAY)
    tries = TRIES_AFTER_GIVING_UP if following.gave_up else DELIVERY_TRIES
    return following if following.failures < tries else None


def after_wake(backoff: Backoff | None, failure: Failure, now: float) -> Backoff:
    return _next(backoff, failure, now, _LONGEST_WAKE_DELAY)


def _next(backoff: Backoff | None, failure: Failure, now: float, longest: float) -> Backoff:
    backoff = backoff or Backoff(now)
    if failure.limited_until is not None:
        until = max(failure.limited_until, now + 1)
        return Backoff(until, backoff.failures, failure.error, backoff.gave_up, limited=True)
    delay = min(FIRST_DELAY * 2 ** min(backoff.failures, 20), longest)
    return Backoff(now + delay, backoff.failures + 1, failure.error, backoff.gave_up)
