"""What a run costs besides its steps, and what ten times the work costs."""

import time
from collections.abc import Mapping

from harness import Harness, median, ratio

Settings = Mapping[str, object]
FLOW: Settings = {"time.dt": "null", "flow.diffusivity": 0, "time.steps": 23}
PER_CELL = "plasma.species.electrons.per_cell"

# A config, its settings, and those that make ten times the work.
TENFOLD: dict[str, tuple[str, Settings, Settings]] = {
    "drift, particles": ("drift.yaml", {"particles.count": "1e7", "time.steps": 23},
                         {"particles.count": "1e8"}),
    "drift, steps": ("drift.yaml", {"time.steps": 103}, {"time.steps": 1003}),
    "prk, particles": ("prk.yaml", {"time.steps": 23}, {"particles.count": "4e7"}),
    "flow, particles": ("vortex.yaml", {**FLOW, "particles.count": "4e6"},
                        {"particles.count": "4e7"}),
    "flow, cells": ("vortex.yaml", {**FLOW, "particles.count": 1000, "domain.cells": [150] * 3},
                    {"domain.cells": [300, 300, 375]}),
    "flow, steps": ("vortex.yaml", {"time.steps": 203}, {"time.steps": 2003}),
    "plasma, particles": ("thermal-plasma.yaml", {"time.steps": 23}, {PER_CELL: 80}),
    "plasma, cells": ("thermal-plasma.yaml", {"time.steps": 23}, {"domain.cells": [128, 128, 160]}),
    "plasma, steps": ("thermal-plasma.yaml", {"time.steps": 43}, {"time.steps": 403}),
    "md, atoms": ("melt.yaml", {"time.steps": 103}, {"domain.cells": [40, 40, 50]}),
    "md, steps": ("melt.yaml", {"time.steps": 103}, {"time.steps": 1003}),
}


def tenfold(harness: Harness, config: str, base: Settings, more: Settings) -> str:
    memory = []

    def seconds(settings: Settings) -> float:
        report = harness.report(config, settings)
        memory.append(report["peak_memory_bytes"])
        return float(report["timed_seconds"]["max"])

    rounds = harness.in_turn(lambda: seconds(base), lambda: seconds({**base, **more}))
    return f"{ratio(rounds, 1, 0):>22}{memory[1] / memory[0]:>10.2f}"


def set_up(harness: Harness) -> str:
    """A job without steps, less one without particles, in steps of the same problem."""
    large = {"domain.cells": [128] * 3, "particles.count": 32_000_000}

    def job(settings: Settings) -> float:
        started = time.monotonic()
        harness.report("drift.yaml", {**settings, "time.steps": 0})
        return time.monotonic() - started

    def step() -> float:
        report = harness.report("drift.yaml", {**large, "time.steps": 13})
        return float(report["timed_seconds"]["max"] / report["timed_steps"])

    rounds = harness.in_turn(step, lambda: job(large) - job({"particles.count": 0}))
    return f"{median(rounds, 1):.2f} s, or {ratio(rounds, 1, 0)} steps"


def run(harness: Harness, names: list[str]) -> None:
    if "setup" in names:
        print(f"Set-up and final checks of 3.2e7 drift particles: {set_up(harness)}", flush=True)
    if "tenfold" in names:
        print(f"{'Ten times the':<20}{'time of the steps':>22}{'memory':>10}")
        for name, case in TENFOLD.items():
            print(f"{name:<20}{tenfold(harness, *case)}", flush=True)
