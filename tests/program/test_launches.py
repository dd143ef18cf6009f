"""What cannot be timed without a GPU is counted: a step's launches, fences and copies."""
import os
import re
from collections import Counter
from itertools import groupby

import pytest
from conftest import CONFIGS, ROOT

SMALL = {"domain.cells": [8, 8, 8], "particles.count": 4000}
IONS = "{charge: 1, mass: 9, temperature: 0.5, per_cell: 8}"
STEPS = {
    "drift": ("drift.yaml", SMALL),
    "drift, absorbing walls": ("drift.yaml", {**SMALL, "domain.boundary": "absorb",
                                              "drift.speed": 0.2}),
    "PRK": ("prk.yaml", {"domain.cells": [30, 30, 1], "particles.count": 4000, "prk.rho": 1}),
    "flow": ("vortex.yaml", {**SMALL, "particles.count": 20_000}),
    "plasma": ("thermal-plasma.yaml", {"domain.cells": [8, 8, 8]}),
    "plasma, two species": ("thermal-plasma.yaml", {"domain.cells": [8, 8, 8],
                                                    "plasma.species.ions": IONS}),
    "md": ("melt.yaml", {"domain.cells": [4, 4, 4]}),
}


def documented_counts():
    """The manual's table, by step and by ranks and transport."""
    rows = re.findall(r"^\| (.+?) \| (\d+(?:, \d+){2}(?: \| \d+(?:, \d+){2}){2}) \|$",
                      (ROOT / "docs/gpu.md").read_text(), re.MULTILINE)
    return {name: [tuple(map(int, cell.split(", "))) for cell in cells.split(" | ")]
            for name, cells in rows}


def steps_in(log):
    """The events of each step. A step's balancing is followed only by its diagnostics."""
    steps, events, phases = [], [], []
    for event, name in (line.split("\t") for line in log.read_text().splitlines()):
        if event == "phase" and phases[-2:] == ["balance", "diagnostics"]:
            steps.append(events)
            events = []
        if event == "phase":
            phases.append(name)
        events.append((event, name))
    return steps[1:]  # The first has the start before it.


def count(events):
    """Launches, fences and copies. Kokkos's fences for a reduction's result are the reduction's."""
    kinds = Counter(event for event, name in events if event != "fence" or name == "godwit")
    waited_for = sum(event == "reduction" and "absorbed" not in name for event, name in events)
    return kinds["launch"] + kinds["reduction"], kinds["fence"] + waited_for, kinds["copy"]


def logged_steps(godwit, monkeypatch, name, ranks, **more):
    config, settings = STEPS[name]
    monkeypatch.setenv("GODWIT", os.environ["GODWIT_GPU_SHAPES"])
    godwit.run(CONFIGS / config, ranks=ranks, settings={
        **settings, "time.steps": 9, "balance.enabled": "false", **more},
        wrapper=["env", f"KOKKOS_PROFILE_LIBRARY={os.environ['GODWIT_TOOL']}",
                 f"GODWIT_LAUNCH_LOG={godwit.folder}/launches"])
    logs = list(godwit.folder.glob("launches*"))
    assert len(logs) == ranks
    steps = [step for log in logs for step in steps_in(log)]
    for log in logs:
        log.unlink()
    return steps


def is_ordinary(events):
    """Whether a step neither sorts, nor measures, nor makes a buffer larger."""
    phase = None
    for event, name in events:
        phase = name if event == "phase" else phase
        if event == "allocation" or (event != "phase" and phase in ("sort", "diagnostics")):
            return False
    return True


@pytest.mark.parametrize("name", STEPS)
def test_a_step_has_the_launches_fences_and_copies_that_the_manual_lists(godwit, monkeypatch, name):
    found = []
    for ranks, gpu_aware in [(1, "off"), (2, "on"), (2, "off")]:
        steps = logged_steps(godwit, monkeypatch, name, ranks, **{"exchange.gpu_aware": gpu_aware})
        ordinary = [step for step in steps if is_ordinary(step)]
        assert len(ordinary) >= 2 * ranks
        found.append(tuple(map(max, zip(*map(count, ordinary)))))
        # Kokkos adds no fence of its own.
        assert {name for step in ordinary for event, name in step if event == "fence"} == {"godwit"}
    assert found == documented_counts().get(name)
    rounds = 3 if name.startswith(("flow", "plasma")) else 1
    assert found[0][1] <= 2 and max(found[1][1], found[2][1]) <= 2 + rounds


def test_exact_phase_times_fence_each_phase(godwit, monkeypatch):
    for step in logged_steps(godwit, monkeypatch, "flow", 1, **{"gpu.exact_phases": "true"}):
        kinds = [event for event, _ in step]
        assert all(kinds[k - 1] == "fence" for k in range(1, len(kinds)) if kinds[k] == "phase")


def test_a_long_message_is_copied_in_parts(godwit, monkeypatch):
    for step in logged_steps(godwit, monkeypatch, "drift", 2, **{
            "exchange.gpu_aware": "off", "exchange.part_bytes": 1024}):
        order = [event for event, _ in groupby(
            name for event, name in step if name in ("distributor: pack", "exchange"))]
        assert order.count("distributor: pack") > 5  # with messages between each two
