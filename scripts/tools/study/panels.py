"""Divides a study into panels: one for each problem, or for each curve against a problem's size."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import yaml

from . import findings
from .findings import Finding
from .results import Result, comparable, grouped, measured
from .samples import (FIGURE_OF_MERIT, STEP_TIME, Sample, bench_samples, contest, differing, doubt,
                      fastest, variant_names)
from .setup import SETUP_KEYS
from .words import counted, key_list, listed, span

BENCH_VARIANTS = ("protocol", *SETUP_KEYS)  # Any other key of a bench changes its problem.


@dataclass(frozen=True)
class Panel:
    title: str
    samples: list[Sample]
    findings: list[Finding]
    size: str = ""  # what is along the x axis, if it is not the cores

    @property
    def is_bench(self) -> bool:
        return bool(self.samples[0].result.point.bench)


def distinction(samples: list[Sample], varied: list[str]) -> str:
    """The keys that tell these samples from the study's others."""
    own = differing(samples)
    text = key_list({k: v for k, v in samples[0].keys.items() if k in varied and k not in own})
    return f" ({text})" * bool(text)


def problem_title(samples: list[Sample]) -> str:
    points = [sample.result.point for sample in samples]
    weak = samples[0].result.plan.kind == "weak"
    if weak:
        points = [min(points, key=lambda point: point.ranks)]
    config = yaml.safe_load(points[0].config)
    grid = (span((p.cells for p in points), "cell") if len({p.cells for p in points}) > 1
            else " × ".join(map(str, config["domain"]["cells"])) + " cells")
    text = f"{config['model']}: {span((p.particles for p in points), 'particle')} in {grid}"
    if weak:
        text += f" on {counted(points[0].ranks, 'rank')}, growing with the ranks"
    return f"{text}, for {counted(config['time']['steps'], 'step')}"


def against_cores(samples: list[Sample]) -> list[Sample]:
    return [replace(s, variant=name, place=f"on {s.result.point.size_label}",
                    x=s.result.point.cores)
            for s, name in zip(samples, variant_names(samples, differing(samples)))]


def scaling_panel(results: list[Result], varied: list[str]) -> Panel:
    samples = against_cores([
        Sample(r, r.point.variant, STEP_TIME, [run.seconds_per_step for run in r.good])
        for r in results])
    # Ranks solve different problems in a weak study, so the least time need not be the best rate.
    best = max([s for s in samples if not s.crowded] or samples, key=lambda s: (
        s.result.point.particles * s.speed, s.speed))
    return Panel(problem_title(samples) + distinction(samples, varied), samples,
                 [*findings.best_variant(samples), *findings.efficiency(samples),
                  *findings.best_layout(samples), findings.merit(best),
                  *findings.traffic(fastest(contest(samples)))])


def size_key(results: list[Result]) -> tuple[str, str]:
    """The varied key that gives the longest curve against size, and whether it changes the
    particles or only the cells. Each of its values must give another size."""
    for what in ("particles", "cells"):
        lengths = {}
        for key in results[0].point.variant:
            curves = grouped(results, lambda r: (r.point.size_label,
                                                 *(r.point.variant | {key: ""}).values()))
            if all(len({getattr(r.point, what) for r in c}) == len(c) for c in curves):
                lengths[key] = max(map(len, curves))
        if max(lengths.values(), default=0) > 1:
            return max(lengths, key=lengths.__getitem__), what
    return "", ""


def against_size(samples: list[Sample], key: str, sizes: list[tuple[str, float]]) -> list[Sample]:
    """`sizes` has each sample's place and x. Each count of ranks and threads is another curve."""
    names = variant_names(samples, [other for other in differing(samples) if other != key])
    if len({s.result.point.size_label for s in samples}) > 1:
        names = [f"{name} on " * bool(name) + s.result.point.size_label
                 for s, name in zip(samples, names)]
    return [replace(s, variant=name, place=place, x=x)
            for s, name, (place, x) in zip(samples, names, sizes)]


def throughput_panels(problems: list[list[Result]], key: str, what: str,
                      varied: list[str]) -> list[Panel]:
    # Problems are on one curve if they have a variant that differs only in its size.
    families: list[tuple[set[tuple[str, ...]], list[Result]]] = []
    for problem in problems:
        rests = {tuple((r.point.variant | {key: ""}).values()) for r in problem}
        family = next((family for family in families if family[0] & rests), None)
        if family:
            family[0].update(rests)
            family[1].extend(problem)
        else:
            families.append((rests, list(problem)))
    panels = []
    for _, results in families:
        sizes = [getattr(result.point, what) for result in results]
        samples = against_size(
            [Sample(r, r.point.variant, FIGURE_OF_MERIT,
                    [run.report["particle_steps_per_s"] for run in r.good]) for r in results],
            key, [(f"at {counted(size, what[:-1])}", size) for size in sizes])
        panels.append(Panel(
            f"Throughput of {problem_title(samples)}{distinction(samples, varied)}", samples,
            [*findings.throughput(samples), *findings.best_variant(samples),
             *findings.traffic(fastest(contest(samples)))], what))
    return panels


def config_panels(results: list[Result]) -> list[Panel]:
    problems = list(filter(None, map(measured, comparable(results))))
    if not problems:
        return []
    varied = [key for key in results[0].point.variant
              if len({r.point.variant[key] for r in results}) > 1]
    # A rate of zero, as with no particles, has no place on a throughput curve.
    rated = [p for p in problems if all(r.reported("particle_steps_per_s").min > 0 for r in p)]
    key, what = ("", "") if not rated or results[0].plan.kind == "weak" else size_key(
        [result for problem in rated for result in problem])
    if key and len({result.point.size_label for result in results}) == 1:
        return (throughput_panels(rated, key, what, varied)
                + [scaling_panel(p, varied) for p in problems if not any(p is q for q in rated)])
    panels = [scaling_panel(problem, varied) for problem in problems]
    if key and len({result.point.variant[key] for result in results}) > 2:
        panels += throughput_panels(rated, key, what, varied)
    return panels


def is_size(text: str | None) -> bool:
    try:
        return 0 <= float(text or "") < math.inf
    except ValueError:
        return False


def bench_panels(results: list[Result]) -> list[Panel]:
    """On one count of ranks, the numeric option with the most values is the x axis."""
    # A time under the bench's last digit is printed as zero, and gives no ratio.
    samples = [s for result in results for s in bench_samples(result)
               if all(0 < value < math.inf for value in s.values)]
    varied = differing(samples)
    counts = {key: len({s.keys[key] for s in samples}) for key in varied
              if key not in BENCH_VARIANTS and all(is_size(s.keys.get(key)) for s in samples)}
    fixed_ranks = len({result.point.size_label for result in results}) == 1
    key = max(counts, key=counts.__getitem__, default="") if fixed_ranks else ""
    panels = []
    for same in grouped(samples, lambda s: (s.measure, *(
            s.keys.get(other) for other in varied if other not in (key, *BENCH_VARIANTS)))):
        same = against_cores(same) if not key else against_size(
            same, key, [(f"at {key}={s.keys[key]}", float(s.keys[key])) for s in same])
        shape = findings.throughput if key and same[0].measure.rate_unit else findings.trend
        # The options that the study sets, and the bench's own defaults, are part of the problem.
        shown = [replace(s, keys=s.result.point.options | s.pattern | s.keys) for s in same]
        title = f"bench {same[0].result.point.bench}: {same[0].measure.name}"
        title += f" against {key}" * bool(key) + distinction(shown, list(shown[0].keys))
        panels.append(Panel(title, same, [*findings.best_variant(same), *shape(same),
                                          *findings.bench_traffic(fastest(contest(same)))], key))
    return panels


def make_panels(results: list[Result]) -> list[Panel]:
    return (bench_panels if results[0].plan.kind == "bench" else config_panels)(results)


def overall(panels: list[Panel]) -> list[str]:
    """Which variants win, over a study's several problems."""
    contests = [(fastest(field), field) for panel in panels
                if len(field := contest(panel.samples)) > 1
                and len({s.result.point.size_label for s in field}) == 1]
    if len(contests) < 2:
        return []
    clear = [best.name for best, field in contests if not best.crowded
             and not any(doubt(best.values, s.values) for s in field if s is not best)]
    if not clear:
        return [f"No variant is clearly the fastest in any of the {len(contests)} problems."]
    (name, wins), *others = Counter(clear).most_common()
    text = f"{name} is clearly the fastest in {wins} of the {len(contests)} problems"
    if others:
        text += f", and so is {listed(f'{other} in {count}' for other, count in others)}"
    if level := len(contests) - len(clear):
        text += f". No variant is clearly the fastest in the other{f' {level}' * (level > 1)}"
    return [text + "."]


def conclusion(panels: list[Panel]) -> list[str]:
    """As lines of plain text."""
    return overall(panels) + [
        line for panel in panels for line in (panel.title, *(
            f"  {f.topic}: {f.sentence}" + f" [{f.doubt}]" * bool(f.doubt) + f.more
            for f in panel.findings))]
