"""Migration: the drift model beside LAMMPS and the bare loop, on the same particles."""

import shutil
import sys
from dataclasses import dataclass
from functools import partial

from harness import PEER_MALLOC, Harness, figure, median, ratio


@dataclass(frozen=True)
class Case:
    cells: list[int]
    particles: int
    speed: float
    steps: int
    walls: bool = False
    clump: list[int] | None = None  # the upper corner of a box that the particles start in


PROTOCOLS = ("nbx", "adjacent", "node")
CASES = {
    "light": Case([64] * 3, 4_000_000, 1, 40),
    "heavy": Case([64] * 3, 4_000_000, 16, 40),
    "small": Case([64] * 3, 20_000, 1, 5000),
    "tiny": Case([22] * 3, 1000, 2, 50_000),
    "large": Case([128] * 3, 32_000_000, 1, 12),
    "walls": Case([50, 60, 70], 3_000_000, 10, 40, walls=True),
    "thin": Case([4096, 4, 4], 6_500_000, 2, 30),
    "flat": Case([1000, 1000, 1], 1_000_000, 0.9, 100),
    "clump": Case([90] * 3, 2_000_000, 0.3, 60, clump=[20, 15, 10]),
}


def lammps_input(case: Case) -> str:
    """Atoms without forces, exchanged on every step and never sorted. The first run warms up."""
    def block(upper: list[int]) -> str:
        return " ".join(f"0 {side}" for side in upper)

    walls = " ".join(f"{axis}{end} EDGE" for axis in "xyz" for end in ("lo", "hi"))
    return f"""
        boundary {"f f f" if case.walls else "p p p"}
        region whole block {block(case.cells)}
        region start block {block(case.clump or case.cells)}
        create_box 1 whole
        mass * 1.0
        create_atoms 1 random {case.particles} 12345 start
        variable component atom random(-{case.speed},{case.speed},54321)
        velocity all set v_component v_component v_component
        atom_modify sort 0 0.0
        neighbor 0.0 bin
        neigh_modify delay 0 every 1 check no
        timestep 1.0
        fix flight all nve
        {f"fix mirrors all wall/reflect {walls}" if case.walls else ""}
        {"fix even all balance 10 1.1 shift xyz 10 1.05" if case.clump else ""}
        run 3
        run {case.steps}
    """


def compare(harness: Harness, name: str) -> str:
    case = CASES[name]
    reports = []

    def godwit(protocol: str) -> float:
        clump = {"particles.distribution": "box", "particles.lower": [0] * 3,
                 "particles.upper": case.clump} if case.clump else {}
        reports.append(harness.report("drift.yaml", {
            "domain.cells": case.cells, "domain.boundary": "reflect" if case.walls else "periodic",
            "particles.count": case.particles, "drift.speed": case.speed,
            "time.steps": case.steps + 3, "exchange.protocol": protocol, **clump}))
        return float(reports[-1]["particle_steps_per_s"])

    def lammps() -> float:
        (harness.scratch / "drift.lmp").write_text(lammps_input(case))
        output = harness.launch(["lmp", "-in", "drift.lmp", "-log", "none"], PEER_MALLOC)
        seconds = figure(rf"Loop time of (\S+) on \d+ procs for {case.steps} steps", output)
        return case.particles * case.steps / seconds

    rounds = harness.in_turn(lambda: harness.bare_loop(case.particles, case.steps), lammps,
                             *(partial(godwit, protocol) for protocol in PROTOCOLS))
    memory = max(report["peak_memory_bytes"] for report in reports) * harness.ranks
    return "\n".join(
        f"{name:<6}{protocol:<9}{reports[0]['migrated_fraction']:>8.1%}"
        + "".join(f"{median(rounds, column) / 1e6:>10.0f}" for column in (own, 0, 1))
        + f"{ratio(rounds, own, 1):>22}{ratio(rounds, 0, own):>22}{memory / case.particles:>12.0f}"
        for own, protocol in enumerate(PROTOCOLS, 2))


def run(harness: Harness, names: list[str]) -> None:
    if shutil.which("lmp") is None:
        sys.exit("benchmark: LAMMPS (lmp) is missing")
    print(f"Drift on {harness.ranks} ranks, in millions of particle-steps per second")
    print(f"{'case':<6}{'protocol':<9}{'leavers':>8}{'Godwit':>10}{'bare loop':>10}{'LAMMPS':>10}"
          f"{'Godwit / LAMMPS':>22}{'bare loop / Godwit':>22}{'B/particle':>12}")
    for name in names:
        print(compare(harness, name), flush=True)
