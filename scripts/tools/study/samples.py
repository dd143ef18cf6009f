"""Repeated measurements, of a config or of a bench, and whether two of them differ."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .bench import repeats, unit_factor
from .results import Result, Spread, grouped
from .words import amount, duration, quoted

WITHIN_SCATTER = "within the repeats' scatter"
NO_SCATTER = "scatter not known: a point has only one run"


class Measure(NamedTuple):
    name: str
    rate_unit: str = ""  # empty for a time, which is in seconds

    def brief(self, value: float) -> str:
        return amount(value) if self.rate_unit else duration(value)

    def text(self, value: float) -> str:
        return f"{self.brief(value)} {self.rate_unit}".strip()


STEP_TIME = Measure("time for a step")
FIGURE_OF_MERIT = Measure("figure of merit", "particle-steps/s")


@dataclass(frozen=True, eq=False)
class Sample:
    """One measure of one point, with a value from each good run."""

    result: Result
    keys: dict[str, str]  # the point's varied keys, and a bench's case
    measure: Measure
    values: list[float]
    others: dict[str, str] = field(default_factory=dict)  # a bench's other columns
    # A panel gives these: the curve that the sample is on, and its place along the curve.
    variant: str = ""
    place: str = ""
    x: float = 0

    @property
    def name(self) -> str:
        """The variant, for a sentence."""
        return quoted(self.variant)

    @property
    def pattern(self) -> dict[str, str]:
        """Those of a bench's other columns that describe its problem, and not its result."""
        return {name: text for name, text in self.others.items() if "_per_" not in name}

    @property
    def spread(self) -> Spread:
        return Spread.of(self.values)

    @property
    def speed(self) -> float:
        """Higher is better, for a time as for a rate."""
        return self.spread.median if self.measure.rate_unit else 1 / self.spread.median

    @property
    def crowded(self) -> bool:
        return self.result.oversubscribed


def bench_measure(figure: str) -> Measure:
    if figure.endswith("_per_s"):
        return Measure("rate", figure.removesuffix("_per_s").replace("_", "-") + "/s")
    return Measure(" ".join([*figure.split("_")[:-1], "time"]))


def bench_samples(result: Result) -> list[Sample]:
    return [Sample(result, result.point.variant | same[0].case, bench_measure(same[0].figure),
                   [reading.value * (unit_factor(reading.figure) or 1) for reading in same],
                   same[len(same) // 2].others)
            for same in repeats(reading for run in result.good for reading in run.readings)]


def differing(samples: list[Sample]) -> list[str]:
    """The keys that have more than one value."""
    return [key for key in dict.fromkeys(key for sample in samples for key in sample.keys)
            if len({sample.keys.get(key) for sample in samples}) > 1]


def variant_names(samples: list[Sample], keys: list[str]) -> list[str]:
    """A value that is a name, such as a protocol's, stands without its key."""
    named = {key for key in keys if all(
        re.fullmatch(r"(?!(true|false|on|off|auto|none|null)$)[a-z][\w.+-]*", s.keys.get(key, ""))
        for s in samples)}
    return [", ".join(f"{key}=" * (key not in named) + sample.keys[key]
                      for key in keys if key in sample.keys) for sample in samples]


def doubt(one: list[float], other: list[float]) -> str:
    """Why the difference between two sets of repeats may be noise; empty if it stands out.

    It stands out if the ranges do not overlap, and the medians are further apart than either range
    is wide.
    """
    if min(len(one), len(other)) < 2:
        return NO_SCATTER
    a, b = Spread.of(one), Spread.of(other)
    overlap = a.min <= b.max and b.min <= a.max
    close = abs(a.median - b.median) <= max(a.max - a.min, b.max - b.min)
    return WITHIN_SCATTER if overlap or close else ""


def by_variant(samples: list[Sample]) -> list[list[Sample]]:
    return [sorted(curve, key=lambda s: s.x) for curve in grouped(samples, lambda s: s.variant)]


def by_place(samples: list[Sample]) -> list[list[Sample]]:
    return sorted(grouped(samples, lambda s: s.place), key=lambda same: same[0].x)


def contest(samples: list[Sample]) -> list[Sample]:
    """The samples by which variants are ranked, in the study's order: those of the last place that
    has the most variants. A place with too few cores is used only if there is no other."""
    return max(reversed(by_place(samples)),
               key=lambda same: (not any(s.crowded for s in same), len(same)))


def fastest(samples: list[Sample]) -> Sample:
    return max(samples, key=lambda sample: sample.speed)
