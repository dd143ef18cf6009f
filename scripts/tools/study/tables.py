"""The results as CSV for programs, and as tables for people."""

import csv
import io
import re

from .bench import repeats
from .findings import CROWDED, THRESHOLD, efficiency_doubt, lost_efficiency_to
from .results import Result, Spread, phase_names
from .samples import (FIGURE_OF_MERIT, NO_SCATTER, STEP_TIME, WITHIN_SCATTER, Sample, by_place,
                      doubt)
from .setup import SETUP_KEYS
from .words import amount, byte_count, duration, percent

Row = dict[str, object]
REPORTED = ("particle_steps_per_s", "imbalance", "worst_imbalance", "migrated_fraction",
            "messages_per_step", "bytes_per_step", "peak_memory_bytes")


def identity(result: Result) -> Row:
    point = result.point
    crowded = str(result.oversubscribed).lower()
    if point.bench:  # Its own columns have the names of its options.
        varied = {"vary." * (k not in SETUP_KEYS) + k: text for k, text in point.variant.items()}
        return {"ranks": point.ranks, "threads": point.threads, **varied, "oversubscribed": crowded}
    variant = {f"vary.{k}" if k == "particles" else k: text for k, text in point.variant.items()}
    return {"ranks": point.ranks, "threads": point.threads, **variant, "cells": point.cells,
            "particles": point.particles, "oversubscribed": crowded}


def phase_column(name: str) -> str:
    return f"{name.replace(' ', '_')}_seconds_per_step"


def placement(result: Result) -> Row:
    """The nodes that were asked for, or else the most that a run reported."""
    nodes = result.point.nodes or max((run.nodes or 0 for run in result.good), default=0)
    return {"nodes": nodes or ""}


def bench_rows(result: Result) -> list[Row]:
    """One for each case and figure of a point, in the bench's own unit."""
    rows: list[Row] = []
    for same in repeats(reading for run in result.good for reading in run.readings):
        spread = Spread.of(reading.value for reading in same)
        rows.append({**same[0].case, "figure": same[0].figure, "value": spread.median,
                     "value_min": spread.min, "value_max": spread.max,
                     **same[len(same) // 2].others})
    return rows


def point_rows(results: list[Result]) -> list[Row]:
    rows: list[Row] = []
    phases = phase_names(results)
    for result in results:
        row = identity(result) | {"status": result.status, "runs": len(result.good)}
        if result.baseline:
            row["baseline_cores"] = result.baseline.point.cores
            row["baseline_folder"] = f"points/{result.baseline.point.name}"
            for name, spread in (("seconds_per_step", result.time), ("speedup", result.speedup),
                                 ("efficiency", result.efficiency)):
                row |= {name: spread.median, f"{name}_min": spread.min, f"{name}_max": spread.max}
            row |= {key: result.reported(key).median for key in REPORTED}
            row |= {phase_column(name): result.phase(name).median for name in phases}
            row["digest"] = " ".join(result.digests)
        end: Row = {"folder": f"points/{result.point.name}", **placement(result)}
        rows += [row | more | end for more in bench_rows(result) or [{}]]
    return rows


def run_rows(results: list[Result]) -> list[Row]:
    rows = []
    for result in results:
        for run in result.runs:
            row = identity(result) | {"fault": run.fault, "host": run.host}
            if not run.fault and run.report:
                row["seconds_per_step"] = run.seconds_per_step
                row |= {key: run.report[key] for key in (*REPORTED, "digest")}
                row |= {phase_column(name): seconds["mean"] / run.report["timed_steps"]
                        for name, seconds in run.report["phases"].items()}
            end: Row = {"folder": f"points/{result.point.name}/{run.folder.name}",
                        "nodes": run.nodes or ""}
            readings: list[Row] = [{**r.case, "figure": r.figure, "value": r.value, **r.others}
                                   for r in run.readings if not run.fault]
            rows += [row | more | end for more in readings or [{}]]
    return rows


def inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and re.match(r"[=+\-@\t\r]", value):
        return value if re.fullmatch(r"[-+][\d.]+(e[-+]?\d+)?", value) else f"'{value}"
    return value


def as_csv(rows: list[Row]) -> str:
    columns = dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns or ["ranks", "threads"]), lineterminator="\n")
    writer.writerow({name: inert(name) for name in writer.fieldnames})
    writer.writerows({key: inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def summary(results: list[Result]) -> list[list[str]]:
    """A header, then a row for each point."""
    if results[0].point.bench:
        return [["point", "runs", "status"], *([r.point.label + " *" * r.oversubscribed,
                                                str(len(r.good)), r.status] for r in results)]
    rows = [["point", "runs", "ms a step", "min", "max", "speed-up", "efficiency", "imbalance",
             "digest", "status"]]
    for result in results:
        figures = ["-"] * 7 if not result.good else [
            *(f"{1e3 * seconds:.4g}" for seconds in result.time), f"{result.speedup.median:.2f}",
            f"{result.efficiency.median:.0%}", f"{result.reported('imbalance').median:.3f}",
            " ".join(result.digests)]
        rows.append([result.point.label + " *" * result.oversubscribed, str(len(result.good)),
                     *figures, result.status])
    return rows


def mark(why: str) -> str:
    """The sign for a doubt."""
    return {WITHIN_SCATTER: "≈", NO_SCATTER: "?", CROWDED: "*"}.get(why, "")


def panel_row(sample: Sample, first: Sample, known: set[str]) -> dict[str, str]:
    """`first` is the first variant in the same place. `known` columns of a bench are left out."""
    result, spread = sample.result, sample.spread
    row = {"point": ", ".join(filter(None, (sample.place.partition(" ")[2], sample.variant)))
           + " *" * sample.crowded, "runs": str(len(sample.values)),
           sample.measure.rate_unit or sample.measure.name: sample.measure.brief(spread.median),
           "range of the runs": f"{(spread.max - spread.min) / spread.median:.1%}"
           * (len(sample.values) > 1),
           "speed over the first's": "" if sample is first else
           f"{mark(doubt(sample.values, first.values))} {sample.speed / first.speed:.2f}×"}
    if result.point.bench:
        return row | {name.replace("_per_s", "/s").replace("_", " "):
                      amount(float(text)) if text and name.endswith("_per_s") else text
                      for name, text in sample.others.items() if name not in known}
    row[STEP_TIME.name] = duration(result.time.median)
    row[FIGURE_OF_MERIT.rate_unit] = FIGURE_OF_MERIT.brief(
        result.reported("particle_steps_per_s").median)
    scales = sample.measure == STEP_TIME and result.ideal_speedup > 1
    efficiency, sign = result.efficiency.median, mark(efficiency_doubt(result))
    row["efficiency"] = f"{sign} {percent(efficiency, THRESHOLD)}" * scales
    row["loses most to"] = lost_efficiency_to(result)[0] * (scales and efficiency < THRESHOLD)
    return row if result.point.ranks == 1 else row | {
        "migrated a step": f"{100 * result.reported('migrated_fraction').median:.3g}%",
        "messages a rank": f"{result.reported('messages_per_step').median:.3g}",
        "bytes a rank": byte_count(result.reported("bytes_per_step").median),
        "worst imbalance": f"{result.reported('worst_imbalance').median:.3f}"}


def panel_rows(samples: list[Sample]) -> list[list[str]]:
    """A header, then a row for each sample. A column that would be empty is left out."""
    # The panel's title has what all samples share, and a row's label has its keys.
    known = {name for name, text in samples[0].pattern.items()
             if name in samples[0].keys or all(s.others.get(name) == text for s in samples)}
    rows = [panel_row(sample, same[0], known) for same in by_place(samples) for sample in same]
    columns = [name for name in dict.fromkeys(name for row in rows for name in row)
               if any(row.get(name) for row in rows)]
    return [columns, *([row.get(name, "").strip() for name in columns] for row in rows)]
