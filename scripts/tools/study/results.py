"""The figures of each point, and what is wrong with a study's runs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, TypeVar

from ..outcome import LOG, OUT_OF_TIME
from .bench import logged
from .jobs import Job, find_jobs
from .plan import Plan, Point
from .store import Run, Store

T = TypeVar("T")
FAULTY = ("failed", "timed out")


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
    job: Job | None = None
    baseline: "Result | None" = None

    @property
    def good(self) -> list[Run]:
        return [run for run in self.runs if not run.fault]

    @property
    def status(self) -> str:
        if len(self.good) >= self.plan.repeats:
            return "done"
        if self.job:
            return self.job.state
        fault = self.runs[-1].fault if self.runs else ""
        return "timed out" if fault == OUT_OF_TIME else "failed" if fault else "pending"

    @property
    def cause(self) -> str:
        """Why a point that has a job, or whose last run failed, is not done."""
        if self.job:
            return f"{self.point.label}: {self.job.detail}"
        return f"{self.point.label}: {self.runs[-1].fault}; see {self.runs[-1].folder / LOG}"

    @property
    def oversubscribed(self) -> bool:
        return any(self.point.cores > (self.plan.cores or run.cores or self.point.cores)
                   for run in self.runs)

    @property
    def digests(self) -> list[str]:
        return sorted({run.report["digest"] for run in self.good if run.report})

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


class Identity(NamedTuple):
    """What tells whether two points solve one problem."""

    problem: str
    size: tuple[int, int]
    digests: list[str]


def same_problem(one: dict[int, Identity], other: dict[int, Identity]) -> bool:
    """Compares two variants on the ranks that both have. Configs that differ are one problem if
    they end in one digest, since a model may have keys that change only its speed."""
    pairs = [(one[ranks], other[ranks]) for ranks in one.keys() & other.keys()]
    if any(a.size != b.size for a, b in pairs):
        return False
    ended_alike = [a.digests == b.digests for a, b in pairs if a.digests and b.digests]
    return (bool(pairs) and all(a.problem == b.problem for a, b in pairs)
            or bool(ended_alike) and all(ended_alike))


def comparable(results: list[Result]) -> list[list[Result]]:
    """Groups the variants that solve the same problem, or in a weak study the same problems."""
    groups: list[tuple[list[dict[int, Identity]], list[Result]]] = []
    for variant in grouped(results, lambda result: tuple(result.point.variant.values())):
        identity = {r.point.ranks: Identity(r.point.problem, (r.point.cells, r.point.particles),
                                            r.digests) for r in variant}
        for identities, members in groups:
            if any(same_problem(identity, other) for other in identities):
                identities.append(identity)
                members += variant
                break
        else:
            groups.append(([identity], variant))
    return [members for _, members in groups]


def gather(plan: Plan, store: Store) -> list[Result]:
    jobs = find_jobs(plan, store)
    results = [Result(plan, point, store.runs(point), jobs.get(point.name))
               for point in plan.points]
    for group in map(measured, comparable(results)):
        # In a weak study, points on as many cores differ in their work if they differ in ranks.
        baseline = min(group, default=None, key=lambda r: (
            r.point.cores, r.time.median / (r.point.ranks if plan.kind == "weak" else 1)))
        for result in group:
            result.baseline = baseline
    return results


def measured(results: list[Result]) -> list[Result]:
    """The points that have a good run of a config. A bench has no steps, phases or digest."""
    return [result for result in results if result.good and not result.point.bench]


def phase_names(results: list[Result]) -> list[str]:
    return list(dict.fromkeys(name for result in results for run in result.good
                              for name in run.report.get("phases", ())))


def same_problems(results: list[Result]) -> list[list[Result]]:
    return grouped(measured(results), lambda r: (r.point.problem, r.point.cells, r.point.particles))


def faults(results: list[Result]) -> list[str]:
    """What has gone wrong."""
    found = [result.cause for result in results if result.status in FAULTY]
    for group in same_problems(results):
        digests = {digest: result.point.label for result in reversed(group)
                   for digest in result.digests}
        if len(digests) > 1:
            found.append("One problem gave different digests: " + "; ".join(
                f"{digest} on {label}" for digest, label in reversed(digests.items())))
    return found


def missing(results: list[Result]) -> list[str]:
    """The points that lack runs although nothing is wrong with them."""
    lacking = [result for result in results if result.status not in ("done", *FAULTY)]
    if not lacking:
        return []
    counts = Counter(result.status for result in lacking)
    return [f"{len(lacking)} of {len(results)} points still lack runs: "
            f"{', '.join(f'{count} {status}' for status, count in counts.items())}.",
            *(result.cause for result in lacking if result.job)]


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
    for group in map(measured, comparable(results)):
        variants = len({result.point.variant_label for result in group})
        found += [f"{variants} variants of one problem share a baseline, the fastest of their "
                  f"points with the fewest cores: {r.point.label}."
                  for r in group if r.baseline is r and variants > 1]
    benches = [run for result in results if result.point.bench for run in result.good]
    found += dict.fromkeys(line for run in benches for line in logged(run.folder, "Left out: .*"))
    if any(not reading.value > 0 for run in benches for reading in run.readings):
        found.append("Some times were too short for the bench to print, and are only in the CSV "
                     "tables.")
    if any(r.point.nodes and not run.nodes for r in results for run in r.good):
        found.append("A build does not report its nodes, so the number asked for is not confirmed.")
    if any(r.baseline and r.plan.kind == "weak" and r.point.ranks != r.baseline.point.ranks
           and r.point.cells == r.baseline.point.cells for r in results):
        found.append("The particles grow with the ranks, but the grid does not.")
    found += [f"{result.point.label}: an earlier run failed: {run.fault}; see {run.folder / LOG}"
              for result in results if result.status not in FAULTY
              for run in result.runs if run.fault]
    return found
