"""Migration: the drift model beside LAMMPS and the bare loop, on the same particles."""

import shutil
import sys
from dataclasses import dataclass

from harness import PEER_MALLOC, Harness, figure, median, ratio


@dataclass(frozen=True)
class Case:
    cells: int
    particles: int
    speed: int
    steps: int


CASES = {
    "light": Case(64, 4_000_000, 1, 40),
    "heavy": Case(64, 4_000_000, 16, 40),
    "small": Case(64, 20_000, 1, 5000),
    "large": Case(128, 32_000_000, 1, 12),
}


def lammps_input(case: Case) -> str:
    """Atoms without forces, exchanged on every step and never sorted. The first run warms up."""
    return f"""
        region cube block 0 {case.cells} 0 {case.cells} 0 {case.cells}
        create_box 1 cube
        mass * 1.0
        create_atoms 1 random {case.particles} 12345 NULL
        variable component atom random(-{case.speed},{case.speed},54321)
        velocity all set v_component v_component v_component
        atom_modify sort 0 0.0
        neighbor 0.0 bin
        neigh_modify delay 0 every 1 check no
        timestep 1.0
        fix flight all nve
        run 3
        run {case.steps}
    """


def compare(harness: Harness, name: str) -> str:
    case = CASES[name]
    reports = []

    def godwit() -> float:
        reports.append(harness.report("drift.yaml", {
            "domain.cells": [case.cells] * 3, "particles.count": case.particles,
            "drift.speed": case.speed, "time.steps": case.steps + 3}))
        return float(reports[-1]["particle_steps_per_s"])

    def bare_loop() -> float:
        output = harness.launch([harness.godwit, "bench", "floor", "--particles", case.particles,
                                 "--steps", case.steps])
        return figure(r"particle_steps_per_s=(\S+)", output)

    def lammps() -> float:
        (harness.scratch / "drift.lmp").write_text(lammps_input(case))
        output = harness.launch(["lmp", "-in", "drift.lmp", "-log", "none"], PEER_MALLOC)
        seconds = figure(rf"Loop time of (\S+) on \d+ procs for {case.steps} steps", output)
        return case.particles * case.steps / seconds

    rounds = harness.in_turn(bare_loop, godwit, lammps)
    memory = max(report["peak_memory_bytes"] for report in reports) * harness.ranks
    return (f"{name:<6}{reports[0]['migrated_fraction']:>8.1%}"
            + "".join(f"{median(rounds, column) / 1e6:>10.0f}" for column in (1, 0, 2))
            + f"{ratio(rounds, 1, 2):>22}{ratio(rounds, 0, 1):>22}{memory / case.particles:>12.0f}")


def run(harness: Harness, names: list[str]) -> None:
    if shutil.which("lmp") is None:
        sys.exit("benchmark: LAMMPS (lmp) is missing")
    print(f"Drift on {harness.ranks} ranks, in millions of particle-steps per second")
    print(f"{'case':<6}{'leavers':>8}{'Godwit':>10}{'bare loop':>10}{'LAMMPS':>10}"
          f"{'Godwit / LAMMPS':>22}{'bare loop / Godwit':>22}{'B/particle':>12}")
    for name in names:
        print(compare(harness, name), flush=True)
