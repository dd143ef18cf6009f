"""What a study ran on, from whatever its builds report."""

from collections.abc import Iterable

from .plan import Plan
from .results import Result
from .store import Run
from .words import counted, listed, span


def distinct(values: Iterable[object]) -> list[str]:
    return list(dict.fromkeys(str(value) for value in values if value))


def processors(plan: Plan, runs: list[Run]) -> str:
    if names := distinct(name for run in runs for name in run.processors):
        return listed(names)
    if plan.processor:
        return f"{plan.processor} (in the host that started the runs)"
    return "a processor that the build does not report"


def accelerators(runs: list[Run]) -> list[str]:
    """Each kind of device other than the CPU, with the counts that the runs had of it."""
    counts: dict[str, list[int]] = {}
    for build in (run.report["build"] for run in runs if run.report):
        devices = build.get("devices") or [{"name": build["device"], "count": 0}]
        for name in distinct(device["name"] for device in devices):
            count = sum(device["count"] for device in devices if device["name"] == name)
            counts.setdefault(name, []).extend(filter(None, [count]))
    return [name + (f" ({span(numbers, 'device')})" if numbers else "")
            for name, numbers in counts.items() if not name.startswith("CPU")]


def machine(plan: Plan, results: list[Result]) -> str:
    """A sentence on the points that have a good run, of which there must be one."""
    good = [result for result in results if result.good]
    runs = [run for result in good for run in result.good]
    counts = [count for r in good for run in r.good if (count := run.nodes or r.point.nodes)]
    text = f"Measured on {processors(plan, runs)}"
    if devices := accelerators(runs):
        text += f" with {listed(devices)}"
    text += f": {span((r.point.ranks for r in good), 'rank')}"
    if any(r.point.threads > 1 for r in good):
        text += f" of {span((r.point.threads for r in good), 'thread')}"
    text += f" on {span(counts, 'node')}" if counts else " (the build does not report its nodes)"
    text += f", with {span((len(r.good) for r in good), 'run')} of each point."
    if lacking := len(results) - len(good):
        text += (f" The conclusions leave out {counted(lacking, 'point')} with no good run, and "
                 "take the first variant that has one as the first.")
    return text


def circumstances(plan: Plan, results: list[Result]) -> list[tuple[str, str]]:
    found: dict[str, list[object]] = {"launcher": [plan.launcher],
                                      "environment": [plan.environment]}
    for result in results:
        for run in result.good:
            build = run.report.get("build") or {"version": result.point.version}
            facts = {"program": result.point.program, "host": run.host, "nodes": run.nodes,
                     "cores": plan.cores or run.cores, **build,
                     "processor": "; ".join(run.processors)}
            facts["devices"] = "; ".join(
                f"{device['count']} x {device['name']} for ranks {device['ranks']}"
                for device in build.get("devices", ()))
            for key, value in facts.items():
                found.setdefault(key, []).append(value)
    return [(key, "\n".join(texts)) for key, values in found.items() if (texts := distinct(values))]
