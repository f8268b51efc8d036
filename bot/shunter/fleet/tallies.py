"""Counts of jobs over a stretch of time. They add up, over labels and over time."""

import math
from collections.abc import Iterable

from msgspec import Struct, field

# Times are kept in bins that each grow by this factor, so a quantile is within 5%.
_BIN_GROWTH = 1.1
# Some autoscalers give each job a label of its own.
MAX_LABELS = 500
OTHER_LABELS = "(other labels)"


class Tally(Struct, omit_defaults=True):
    """Times are in seconds. A cancelled job has neither passed nor failed."""

    started: int = 0
    passed: int = 0
    failed: int = 0
    oldest_waiting: float = 0.0  # the longest that a job still in the queue was seen to wait
    waits: dict[int, int] = field(default_factory=dict)  # started jobs, by bin
    run_times: dict[int, int] = field(default_factory=dict)  # passed jobs, by bin

    @property
    def median(self) -> float | None:
        return self.quantile(0.5)

    @property
    def p95(self) -> float | None:
        return self.quantile(0.95)

    @property
    def failure_rate(self) -> float | None:
        ended = self.passed + self.failed
        return self.failed / ended if ended else None

    def quantile(self, share: float) -> float | None:
        """The queue time that this share of the started jobs did not exceed."""
        return _quantile(self.waits, share)

    @property
    def median_run_time(self) -> float | None:
        return _quantile(self.run_times, 0.5)

    def note_wait(self, seconds: float) -> None:
        _note(self.waits, seconds)

    def note_run_time(self, seconds: float) -> None:
        _note(self.run_times, seconds)

    def add(self, other: "Tally") -> None:
        self.started += other.started
        self.passed += other.passed
        self.failed += other.failed
        self.oldest_waiting = max(self.oldest_waiting, other.oldest_waiting)
        for bins, more in ((self.waits, other.waits), (self.run_times, other.run_times)):
            for index, count in more.items():
                bins[index] = bins.get(index, 0) + count


def _note(bins: dict[int, int], seconds: float) -> None:
    index = 1 + int(math.log(seconds, _BIN_GROWTH)) if seconds >= 1 else 0
    bins[index] = bins.get(index, 0) + 1


def _quantile(bins: dict[int, int], share: float) -> float | None:
    remaining = share * sum(bins.values())
    for index, count in sorted(bins.items()):
        remaining -= count
        if remaining <= 0:
            return float(_BIN_GROWTH ** (index - 0.5)) if index else 0.0
    return None


class Bucket(Struct, omit_defaults=True):
    """What happened in one stretch of time."""

    labels: dict[str, Tally] = field(default_factory=dict)
    heads: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the experiments each got

    def tally(self, label: str) -> Tally:
        if label not in self.labels and len(self.labels) >= MAX_LABELS:
            label = OTHER_LABELS
        return self.labels.setdefault(label, Tally())


class OpenBucket(Bucket, omit_defaults=True):
    """A bucket that knows which jobs it has counted, so that no report counts twice.

    A job is filed by its own times, so every report on it leads to the same buckets.
    """

    dequeued: set[int] = field(default_factory=set)  # created here, and in the queue no more
    started: set[int] = field(default_factory=set)
    ended: set[int] = field(default_factory=set)


def merge(buckets: Iterable[Bucket]) -> Bucket:
    merged = Bucket()
    for bucket in buckets:
        merged.heads |= bucket.heads
        for label, tally in bucket.labels.items():
            merged.tally(label).add(tally)
    return merged
