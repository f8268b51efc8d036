"""One installation's rate limits: what GitHub has said, and what has been spent."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from msgspec import Struct

from shunter.durations import HOUR
from shunter.github.creations import Creations, LearntLimit
from shunter.github.errors import GitHubError, RateLimited

_FIRST_TOKEN_WAIT = 2.0
_FIRST_WAIT = 60.0
_LONGEST_GUESS = 900.0
_LONGEST_WAIT = 3700.0  # no window is longer than an hour, whatever a header says
_ABOUT_LIMITS = re.compile(r"rate limit|abuse detection", re.IGNORECASE)
_ABOUT_CONTENT = re.compile(r"content creation|submitted too quickly", re.IGNORECASE)


class Priority(Enum):
    """What a write is worth when quota is short."""

    ESSENTIAL = "essential"  # dispatches, `CI`, and taking back a pass: these never wait
    HIGH = "high"  # red platforms and replies
    LOW = "low"  # passing platforms and progress


class _Reserve(NamedTuple):
    """The shares of each limit that are kept for what matters more."""

    creations: float
    calls: float
    calls_per_hour_left: float = 0.0  # until the quota's reset


_RESERVES = {
    Priority.ESSENTIAL: _Reserve(0.0, 0.0),
    Priority.HIGH: _Reserve(0.1, 0.05),
    Priority.LOW: _Reserve(0.25, 0.2, 0.76),
}
_QUOTA_LOW = _Reserve(0.1, 0.2)


@dataclass(frozen=True, slots=True)
class Quota:
    limit: int
    remaining: int
    reset: float


@dataclass(slots=True)
class _Ban:
    until: float = 0.0
    status: int = 0
    message: str = ""
    next_guess: float = _FIRST_WAIT


class Usage(Struct, frozen=True, omit_defaults=True):
    """What one process has spent and learnt, for the others to read."""

    creations: dict[int, int] = {}
    limits: tuple[LearntLimit, ...] = ()
    writes_wait_until: float = 0.0


class Limits:
    def __init__(self) -> None:
        self.quota: Quota | None = None
        self._everything = _Ban()
        self._writes = _Ban()
        self._token_wait = _FIRST_TOKEN_WAIT
        self._creations = Creations()

    def usage(self) -> Usage:
        creations = self._creations
        return Usage(dict(creations.own), tuple(creations.limits.values()), self._writes.until)

    def share(self, others: Sequence[Usage]) -> None:
        """Take in what other processes have spent and learnt."""
        self._creations.others = Counter()
        for usage in others:
            self._creations.others.update(usage.creations)
            self._creations.adopt(usage.limits)
            if usage.writes_wait_until > self._writes.until:
                self._writes = _Ban(usage.writes_wait_until, 403, "GitHub is limiting writes.")

    def check(self, now: float, *, write: bool) -> None:
        """Raise `RateLimited` if this kind of request would be refused."""
        ban = self._everything
        if write and self._writes.until > ban.until:
            ban = self._writes
        if ban.until > now:
            raise RateLimited(ban.status, ban.message, ban.until)

    def wait_for_token(self, now: float, error: GitHubError) -> RateLimited:
        """GitHub does not know a new token yet. Pause all requests, for longer each time."""
        ban = self._everything
        if ban.until <= now:
            message = f"GitHub does not accept the token that it has just issued: {error.message}"
            self._extend(ban, now, now + self._token_wait, error.status, message)
            self._token_wait = min(self._token_wait * 2, _LONGEST_GUESS)
        return RateLimited(ban.status, ban.message, ban.until)

    def affords(self, priority: Priority, now: float) -> bool:
        return priority is Priority.ESSENTIAL or self._has(_RESERVES[priority], now)

    def quota_low(self, now: float) -> bool:
        return not self._has(_QUOTA_LOW, now)

    def spare_calls(self, now: float, priority: Priority = Priority.LOW) -> float:
        """How many calls what matters more can do without. Below zero, it is short of them."""
        return self._calls_above(_RESERVES[priority], now)

    def _has(self, reserve: _Reserve, now: float) -> bool:
        if max(self._everything.until, self._writes.until) > now:
            return False
        has_calls = self._calls_above(reserve, now) >= 0
        return has_calls and self._creations.share_used(now) < 1 - reserve.creations

    def _calls_above(self, reserve: _Reserve, now: float) -> float:
        if (quota := self.quota) is None or quota.reset <= now:
            return math.inf
        hours_left = min((quota.reset - now) / HOUR, 1.0)
        kept = reserve.calls + reserve.calls_per_hour_left * hours_left
        return quota.remaining - quota.limit * kept

    def note_creation(self, now: float) -> None:
        self._creations.add(now)

    def observe(
        self, now: float, headers: Mapping[str, str], error: GitHubError | None, *, write: bool
    ) -> None:
        """Learn from a reply, and raise `RateLimited` if that is what its error means."""
        if error is None:
            self._token_wait = _FIRST_TOKEN_WAIT
        quota = _quota(headers)
        core = headers.get("x-ratelimit-resource", "core") == "core"
        if quota and core:
            self.quota = quota
        reset = quota.reset + 1 if quota and quota.remaining == 0 and quota.reset >= now else None
        # A secondary limit met by a write may be the one on content, which leaves reads alone.
        ban = self._writes if write and reset is None else self._everything
        if error is None or not _is_limit(error, headers, quota):
            ban.next_guess = _FIRST_WAIT
            if reset and core:
                self._extend(ban, now, reset, 403, "The hourly API quota is used up.")
            return
        if (delay := _number(headers.get("retry-after"))) is not None:
            until = now + max(delay, 1)
        elif reset:
            until = reset
        elif ban.until > now:
            until = ban.until  # this request was on its way when the ban began
        else:
            until = now + ban.next_guess
            ban.next_guess = min(ban.next_guess * 2, _LONGEST_GUESS)
        if reset and not core:  # search and GraphQL have quotas of their own
            raise RateLimited(error.status, error.message, min(until, now + _LONGEST_WAIT))
        names_content = bool(_ABOUT_CONTENT.search(error.message))
        # A write that was on its way when the pause began is no second refusal.
        if ban is self._writes and (names_content or ban.until <= now):
            self._creations.refused(now, until - now, names_content=names_content)
        self._extend(ban, now, until, error.status, error.message)
        raise RateLimited(error.status, error.message, ban.until)

    @staticmethod
    def _extend(ban: _Ban, now: float, until: float, status: int, message: str) -> None:
        ban.until = max(ban.until, min(until, now + _LONGEST_WAIT))
        ban.status, ban.message = status, message


def _is_limit(error: GitHubError, headers: Mapping[str, str], quota: Quota | None) -> bool:
    if error.status == 403 and ("retry-after" in headers or (quota and quota.remaining == 0)):
        return True
    if error.status == 422:  # how GitHub words the content limit on comments
        return error.message.endswith("was submitted too quickly")
    return error.status == 429 or (
        error.status == 403 and bool(_ABOUT_LIMITS.search(error.message))
    )


def _quota(headers: Mapping[str, str]) -> Quota | None:
    limit, remaining, reset = (
        _number(headers.get(f"x-ratelimit-{name}")) for name in ("limit", "remaining", "reset")
    )
    if limit is None or remaining is None or reset is None:
        return None
    return Quota(limit, remaining, reset)


def _number(text: str | None) -> int | None:
    match = re.fullmatch(r"\s*([0-9]{1,15})(\.[0-9]*)?\s*", text or "")
    return int(match[1]) if match else None
