"""GitHub's limit on creating content, which no header reports and only a refusal reveals.

GitHub documents 80 a minute and 500 an hour, but not whether checks and dispatches count:
https://docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api
"""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from shunter.durations import DAY, HOUR, MINUTE

_SLOT = 10  # seconds; creations are counted by slot
_PACE = 10 * MINUTE  # what can wait gets an even part of the hour, so that a rush finds some left
_DOCUMENTED = {MINUTE: 80, HOUR: 500}
_SMALLEST = 10
_KEPT = 30 * DAY
_KEPT_IF_UNSURE = 6 * HOUR
_KEPT_AFTER_SHORT_PAUSE = HOUR  # if it is no limit, what waited for it is not yet stale


class LearntLimit(Struct, frozen=True):
    """GitHub refused a write after `count` creations in `seconds`."""

    seconds: float
    count: int
    at: float
    expires: float


class Creations:
    """One installation's creations in the last hour, by all replicas, and the limits on them."""

    def __init__(self) -> None:
        self.own: Counter[int] = Counter()
        self.others: Counter[int] = Counter()
        self.limits: dict[float, LearntLimit] = {}  # by `seconds`
        self._refused_last = False  # with no creation since

    def add(self, now: float) -> None:
        if (slot := int(now // _SLOT)) not in self.own:
            oldest = (now - HOUR) // _SLOT
            self.own = Counter({each: n for each, n in self.own.items() if each >= oldest})
        self.own[slot] += 1
        self._refused_last = False
        for limit in self._in_force(now):
            count = self._count(now, limit.seconds - _SLOT)
            if count > limit.count:  # GitHub allows more than it seemed to
                self.adopt([LearntLimit(limit.seconds, count, now, limit.expires)])

    def refused(self, now: float, wait: float, *, names_content: bool) -> None:
        """Learn from a secondary limit on a write. Unless it `names_content`, it may be another."""
        minute, hour = self._count(now, MINUTE), self._count(now, HOUR)
        is_burst = wait <= MINUTE and minute >= min(_DOCUMENTED[MINUTE] / 2, hour / 4)
        seconds, count = (MINUTE, minute) if is_burst else (HOUR, hour)
        # A spent hour keeps refusing. One short pause that names no cause shows no such limit.
        is_repeated, self._refused_last = self._refused_last, True
        if not (names_content or is_burst or is_repeated or wait >= _PACE):
            return
        if count >= (_SMALLEST if names_content else _DOCUMENTED[seconds] / 2):
            unsure = _KEPT_IF_UNSURE if wait >= _PACE else _KEPT_AFTER_SHORT_PAUSE
            kept = _KEPT if names_content else unsure
            known = self.limits.get(seconds)
            if names_content or known is None or known.expires <= now + kept:
                self.adopt([LearntLimit(seconds, count, now, now + kept)])

    def adopt(self, limits: Iterable[LearntLimit]) -> None:
        """The latest word on each limit holds."""
        for limit in limits:
            if limit.at >= self.limits.get(limit.seconds, limit).at:
                self.limits[limit.seconds] = limit

    def share_used(self, now: float) -> float:
        """How much of the tightest limit is spent. Nothing, while none is known."""
        return max(
            (
                self._count(now, seconds) / (limit.count * seconds / limit.seconds)
                for limit in self._in_force(now)
                for seconds in {limit.seconds, min(limit.seconds, _PACE)}
            ),
            default=0.0,
        )

    def _in_force(self, now: float) -> list[LearntLimit]:
        return [limit for limit in self.limits.values() if limit.expires > now]

    def _count(self, now: float, seconds: float) -> int:
        oldest = (now - seconds) // _SLOT
        counts = (*self.own.items(), *self.others.items())
        return sum(count for slot, count in counts if slot >= oldest)
