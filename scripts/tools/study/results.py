"""The figures of each point, and what is wrong with a study's runs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, TypeVar

from ..outcome import LOG
from .plan import Plan, Point
from .store import Run, Store

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


class Spread(NamedTuple):
    median: float
    min: float
    max: float

    @staticmethod
    def of(values: Iterable[float]) -> "Spread":
        ordered = sorted(values)
        return Spread(median(ordered), ordered[0], ordered[-1])


@dataclass
class Result:
    """A point's runs. Its figures are from the good ones, and need at least one."""

    plan: Plan
    point: Point
    runs: list[Run]
    baseline: "Result | None" = None

    @property
    def good(self) -> list[Run]:
        return [run for run in self.runs if not run.fault]

    @property
    def status(self) -> str:
        if len(self.good) >= self.plan.repeats:
            return "done"
        return "failed" if self.runs and self.runs[-1].fault else "pending"

    @property
    def oversubscribed(self) -> bool:
        return any(self.point.cores > (self.plan.cores or run.cores or self.point.cores)
                   for run in self.runs)

    @property
    def digests(self) -> list[str]:
        return sorted({run.report["digest"] for run in self.good})

    @property
    def time(self) -> Spread:
        return Spread.of(run.seconds_per_step for run in self.good)

    @property
    def ideal_speedup(self) -> float:
        return self.point.cores / (self.baseline or self).point.cores

    @property
    def ideal_time(self) -> float:
        base = self.baseline or self
        work = self.point.ranks / base.point.ranks if self.plan.kind == "weak" else 1
        return base.time.median * work / self.ideal_speedup

    @property
    def efficiency(self) -> Spread:
        return Spread.of(self.ideal_time / time for time in self.time)

    @property
    def speedup(self) -> Spread:
        return Spread.of(self.ideal_speedup * efficiency for efficiency in self.efficiency)

    def reported(self, key: str) -> Spread:
        return Spread.of(run.report[key] for run in self.good)

    def phase(self, name: str) -> Spread:
        """Seconds a step, as a mean over ranks."""
        return Spread.of(run.report["phases"].get(name, {"mean": 0})["mean"]
                         / run.report["timed_steps"] for run in self.good)


def gather(plan: Plan, store: Store) -> list[Result]:
    results = [Result(plan, point, store.runs(point)) for point in plan.points]
    for variant in grouped(measured(results), lambda result: tuple(result.point.variant.values())):
        for result in variant:
            result.baseline = min(variant, key=lambda other: other.point.cores)
    return results


def measured(results: list[Result]) -> list[Result]:
    return [result for result in results if result.good]


def phase_names(results: list[Result]) -> list[str]:
    return list(dict.fromkeys(name for result in results for run in result.good
                              for name in run.report["phases"]))


def same_problems(results: list[Result]) -> list[list[Result]]:
    return grouped(measured(results), lambda r: (r.point.problem, r.point.cells, r.point.particles))


def faults(results: list[Result]) -> list[str]:
    """Why the study is not complete and sound, if it is not."""
    found = [f"{result.point.label}: {result.runs[-1].fault}; see {result.runs[-1].folder / LOG}"
             for result in results if result.status == "failed"]
    if pending := sum(result.status == "pending" for result in results):
        found.append(f"{pending} of {len(results)} points still lack runs, which are not yet "
                     "started, still going, or were cut short.")
    for group in same_problems(results):
        digests = {digest: result.point.label for result in reversed(group)
                   for digest in result.digests}
        if len(digests) > 1:
            found.append("One problem gave different digests: " + "; ".join(
                f"{digest} on {label}" for digest, label in reversed(digests.items())))
    return found


def notes(results: list[Result]) -> list[str]:
    """What a reader of the figures should know."""
    found = []
    groups = same_problems(results)
    if groups and all(len({d for r in group for d in r.digests}) == 1 for group in groups):
        found.append(f"All good runs share the digest {groups[0][0].digests[0]}."
                     if len(groups) == 1 else
                     f"The points hold {len(groups)} problems, and each has one digest.")
    if crowded := sum(result.oversubscribed for result in results):
        found.append(f"{crowded} of {len(results)} points, marked *, had more ranks x threads than "
                     "cores. Their times say nothing about scaling.")
    found += [f"{r.point.label} is the baseline of its speed-ups and efficiencies, since no "
              "smaller point has a good run." for r in results
              if r.baseline is r and r.point.cores > results[0].point.cores]
    if any(r.baseline and r.plan.kind == "weak" and r.point.ranks != r.baseline.point.ranks
           and r.point.cells == r.baseline.point.cells for r in results):
        found.append("The particles grow with the ranks, but the grid does not.")
    found += [f"{result.point.label}: an earlier run failed: {run.fault}; see {run.folder / LOG}"
              for result in results if result.status != "failed"
              for run in result.runs if run.fault]
    return found
