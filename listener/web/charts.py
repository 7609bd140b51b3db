"""Chart geometry. Positions are percentages of the plot, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

_LETTERS_ACROSS = 35


class Point(NamedTuple):
    x: float
    y: float | None
    low: float | None = None
    high: float | None = None
    note: str = ""
    faint: bool = False


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    mark: Literal["bars", "dots", "line", "guide"]
    points: Sequence[Point]


@dataclass(frozen=True, slots=True)
class Axis:
    start: float
    end: float
    ticks: dict[float, str]
    title: str = ""
    scale: Callable[[float], float] = float

    def across(self, value: float) -> float:
        """A value outside the axis is drawn at its edge."""
        start, end, here = map(self.scale, (self.start, self.end, min(max(value, self.start), self.end)))
        return round(100 * (here - start) / (end - start), 2)

    def down(self, value: float) -> float:
        return round(100 - self.across(value), 2)


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    rows: Sequence[str] = ()
    """If given, the chart lies on its side, with a row for each of these names, which may be of any length."""

    @property
    def empty(self) -> bool:
        return all(point.y is None for series in self.series if series.mark != "guide" for point in series.points)


def from_zero(series: Sequence[Series], label: Callable[[float], str], least_step: float = 0.001) -> Axis:
    """Up to four round steps that hold every point."""
    top = max((max(point.y or 0, point.high or 0) for each in series for point in each.points), default=0)
    steps = (least_step * factor * 10**power for power in count() for factor in (1, 2, 5))
    step = next(step for step in steps if 4 * step >= top)
    ticks = [step * number for number in range(max(1, math.ceil(top / step)) + 1)]
    return Axis(0, ticks[-1], {tick: label(tick) for tick in ticks})


def named(names: Sequence[str], title: str = "") -> Axis:
    """One slot for each short name, at 0, 1, 2 and so on. Only as many are written as fit on a phone."""
    fitting = max(1, _LETTERS_ACROSS // max((len(name) + 1 for name in names), default=1))
    every = max(1, math.ceil(len(names) / fitting))
    ticks = {float(slot): names[slot] for slot in range(every // 2, len(names), every)}
    return Axis(-0.5, max(len(names), 1) - 0.5, ticks, title)


def share_axis() -> Axis:
    return Axis(0, 1, {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)})


def rare_share_axis(title: str = "") -> Axis:
    """Logarithmic, since the alert threshold lies near 5% and most scores far under it."""
    return Axis(1e-4, 1, {1e-4: "≤0.01%", 1e-3: "0.1%", 0.01: "1%", 0.1: "10%", 1: "100%"}, title, math.log)


def count_axis(most: int, title: str) -> Axis:
    """Logarithmic, with room for 0."""
    ticks = [0, *(10**power for power in range(len(str(most))))]
    return Axis(0, max(most, 1), {float(tick): f"{tick:,}" for tick in ticks}, title, math.log1p)
