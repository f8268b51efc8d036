"""A time axis that folds away long idle gaps, such as the night before a retry."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shunter.durations import DAY, HOUR, MINUTE

_LONGEST_GAP = HOUR
_FOLD_SHARE = 0.04  # of the busy time
_STEPS = (*(n * MINUTE for n in (1, 2, 5, 10, 15, 30)), *(n * HOUR for n in (1, 2, 3, 6, 12)))
_MOST_TICKS = 6


@dataclass(frozen=True, slots=True)
class Tick:
    x: float
    at: float


@dataclass(frozen=True, slots=True)
class Fold:
    x: float
    width: float
    seconds: float


class Axis:
    """Places moments from 0 to 100."""

    def __init__(self, spans: Iterable[tuple[float, float]]) -> None:
        self._stretches = merged(spans, _LONGEST_GAP)
        self._busy = max(sum(end - start for start, end in self._stretches), 1.0)
        self._fold = self._busy * _FOLD_SHARE
        self._length = self._busy + self._fold * max(len(self._stretches) - 1, 0)

    def place(self, moment: float) -> float:
        offset = 0.0
        for start, end in self._stretches:
            if moment <= end:
                return round((offset + max(moment - start, 0)) / self._length * 100, 2)
            offset += end - start + self._fold
        return 100.0

    @property
    def ticks(self) -> list[Tick]:
        """Round times of day, far enough from each other and from the ends for a label."""
        rough = self._busy / _MOST_TICKS
        step = next((each for each in _STEPS if each >= rough), math.ceil(rough / DAY) * DAY)
        ticks: list[Tick] = []
        for start, end in self._stretches:
            for count in range(math.ceil(start / step), math.floor(end / step) + 1):
                x = self.place(count * step)
                if 4 <= x <= 96 and (not ticks or x - ticks[-1].x >= 12):
                    ticks.append(Tick(x, count * step))
        return ticks

    @property
    def folds(self) -> list[Fold]:
        width = round(self._fold / self._length * 100, 2)
        pairs = zip(self._stretches, self._stretches[1:], strict=False)
        return [Fold(self.place(end), width, resumed - end) for (_, end), (resumed, _) in pairs]


def merged(spans: Iterable[tuple[float, float]], gap: float = 0.0) -> Sequence[tuple[float, float]]:
    """Join the spans that overlap, or lie within `gap` of each other."""
    stretches: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if stretches and start <= stretches[-1][1] + gap:
            stretches[-1] = (stretches[-1][0], max(stretches[-1][1], end))
        else:
            stretches.append((start, end))
    return stretches
