"""A bar chart in percentages, so that it fits any width while its text keeps its size."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

_MOST_STEPS = 4


@dataclass(frozen=True)
class Bar:
    day: date
    amount: Decimal
    left: float
    height: float


@dataclass(frozen=True)
class Chart:
    """`levels` are the grid's amounts, each with its height."""

    bars: list[Bar]
    slot: float
    levels: dict[Decimal, float]


def bar_chart(amounts: Mapping[date, Decimal]) -> Chart:
    highest = max(*amounts.values(), Decimal(1))
    unit = Decimal(10) ** (highest / _MOST_STEPS).adjusted()
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n * _MOST_STEPS >= highest)
    steps = next(count for count in range(1, _MOST_STEPS + 1) if step * count >= highest)
    slot = 100 / len(amounts)
    bars = [
        Bar(day, amount, place * slot, float(100 * amount / (step * steps)))
        for place, (day, amount) in enumerate(amounts.items())
    ]
    return Chart(bars, slot, {step * count: 100 * count / steps for count in range(steps + 1)})
