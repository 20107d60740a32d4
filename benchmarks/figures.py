"""A measured value beside its target."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """With neither bound, the figure is context for the others."""

    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def target(self) -> float | None:
        return self.at_least if self.at_most is None else self.at_most

    @property
    def met(self) -> bool:
        low_enough = self.at_most is None or self.value <= self.at_most
        return low_enough and (self.at_least is None or self.value >= self.at_least)

    def __str__(self) -> str:
        line = f"{self.name:<72} {self.value:>10,.2f} {self.unit:<8}"
        if self.target is None:
            return line.rstrip()
        sign = ">=" if self.at_most is None else "<="
        return f"{line} {sign} {self.target:<8g} {'met' if self.met else 'MISSED'}"


def percentile(values: Sequence[float], rank: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]
