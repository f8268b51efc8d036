"""Line charts, laid out in percent so that the SVG fits any width and its text keeps its size."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from shunter.dashboard.axis import Axis, Tick
from shunter.durations import DAY, HOUR, MINUTE, duration

# Half of each is a round figure too, for the middle grid line.
_DURATION_TOPS = (
    30.0,
    *(n * MINUTE for n in (1, 2, 4, 10, 20, 40)),
    *(n * HOUR for n in (1, 2, 4, 6, 12)),
)

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Scale:
    top_for: Callable[[float], float]
    words: Callable[[float], str]


@dataclass(frozen=True, slots=True)
class Curve:
    name: str
    strokes: Sequence[Sequence[Point]]  # broken where there is no value


@dataclass(frozen=True, slots=True)
class Step:
    """One stretch of time, with its values in words."""

    x: float
    width: float
    at: float
    values: Sequence[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    curves: Sequence[Curve]
    rules: Sequence[tuple[float, str]]
    ticks: Sequence[Tick]
    steps: Sequence[Step]
    peaks: Sequence[tuple[str, str]]  # by curve, for screen readers

    @property
    def tick_format(self) -> str:
        """The shortest that tells the ticks apart."""
        times = [tick.at for tick in self.ticks]
        if all(at % DAY == 0 for at in times) and len(times) > 1:
            return "%b %d"
        return "%a %H:%M" if times and times[-1] - times[0] >= DAY else "%H:%M"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def _duration_top(peak: float) -> float:
    return next((top for top in _DURATION_TOPS if top >= peak), math.ceil(peak / DAY) * DAY)


DURATIONS = Scale(_duration_top, duration)
SHARES = Scale(lambda peak: 1.0, percent)


def chart_of(
    title: str, scale: Scale, times: range, series: Mapping[str, Sequence[float | None]]
) -> Chart:
    """Each series has a value, or None, for the step that starts at each of `times`."""
    axis = Axis([(times.start, times.stop)])
    known = {name: [each for each in values if each is not None] for name, values in series.items()}
    top = scale.top_for(max((each for values in known.values() for each in values), default=0.0))
    middles = [axis.place(time + times.step / 2) for time in times]
    steps = [
        Step(axis.place(time), round(100 / len(times), 2), time, _in_words(series, index, scale))
        for index, time in enumerate(times)
    ]
    return Chart(
        title,
        [Curve(name, _strokes(middles, values, top)) for name, values in series.items()],
        [(100 - 100 * share, scale.words(top * share) if share else "0") for share in (0, 0.5, 1)],
        axis.ticks,
        [step for step in steps if step.values],
        [(name, scale.words(max(values))) for name, values in known.items() if values],
    )


def _strokes(xs: Sequence[float], values: Sequence[float | None], top: float) -> list[list[Point]]:
    runs = groupby(zip(xs, values, strict=True), key=lambda pair: pair[1] is None)
    strokes = (
        [(x, round(100 - 100 * value / top, 1)) for x, value in pairs if value is not None]
        for _, pairs in runs
    )
    return [stroke for stroke in strokes if stroke]


def _in_words(
    series: Mapping[str, Sequence[float | None]], index: int, scale: Scale
) -> list[tuple[str, str]]:
    values = ((name, each[index]) for name, each in series.items())
    return [(name, scale.words(value)) for name, value in values if value is not None]
