"""Molecular dynamics beside LAMMPS, and beside MD-Bench if its program is given."""

import shutil
import sys
from dataclasses import dataclass

from harness import PEER_MALLOC, Harness, figure, median, ratio


@dataclass(frozen=True)
class Case:
    cells: int
    steps: int
    density: float = 0.8442
    cutoff: float = 2.5
    droplet: tuple[int, int, int] | None = None  # its first and last cell, and the vapour's spacing


CASES = {
    "melt-864": Case(6, 3000),
    "melt-32k": Case(20, 200),
    "melt-500k": Case(50, 60),
    "gas": Case(20, 500, density=0.05),
    "droplet": Case(48, 200, droplet=(6, 22, 3)),
    "cutoff-4": Case(20, 100, cutoff=4),
}


def lammps_input(case: Case, lists: str) -> str:
    """The same lattice, with velocities from LAMMPS's own generator."""
    atoms = "create_atoms 1 box"
    if case.droplet:
        first, last, spacing = case.droplet
        cube = f"{first} {last - 0.1} " * 3
        atoms = f"""
            region liquid block {cube}
            region vapor block {cube} side out
            create_atoms 1 region liquid
            lattice sc {case.density / 4 / spacing ** 3} origin 0.001 0.001 0.001
            create_atoms 1 region vapor
            balance 1.0 shift xyz 10 1.0
        """
    return f"""
        units lj
        lattice fcc {case.density}
        region whole block {f"0 {case.cells} " * 3}
        create_box 1 whole
        mass 1 1
        {atoms}
        velocity all create 1.44 1
        pair_style lj/cut {case.cutoff}
        pair_coeff * * 1 1
        neighbor 0.3 bin
        neigh_modify delay 0 {lists}
        fix verlet all nve
        run {case.steps}
    """


def compare(harness: Harness, name: str) -> str:
    case = CASES[name]

    def godwit() -> float:
        settings: dict[str, object] = {
            "domain.cells": [case.cells] * 3, "time.steps": case.steps,
            "md.density": case.density, "md.cutoff": case.cutoff}
        if case.droplet:
            first, last, spacing = case.droplet
            settings.update({"md.droplet.lower": [first] * 3, "md.droplet.upper": [last] * 3,
                             "md.droplet.vapor_spacing": spacing})
        return float(harness.report("melt.yaml", settings)["particle_steps_per_s"])

    def lammps(lists: str) -> float:
        (harness.scratch / "melt.lmp").write_text(lammps_input(case, lists))
        output = harness.launch(["lmp", "-sf", "opt", "-in", "melt.lmp", "-log", "none"],
                                PEER_MALLOC)
        return (figure(r"Loop time .* with (\d+) atoms", output) * case.steps
                / figure(r"Loop time of (\S+)", output))

    def md_bench() -> float:
        sides = [word for axis in "xyz" for word in (f"-n{axis}", case.cells)]
        output = harness.launch([harness.md_bench, *sides, "-n", case.steps], PEER_MALLOC)
        return 1e6 * figure(r"Performance: (\S+) million atom updates", output)

    contenders = [godwit, lambda: lammps("every 1 check yes"), lambda: lammps("every 20 check no")]
    if harness.md_bench and name.startswith("melt"):
        contenders.append(md_bench)
    rounds = harness.in_turn(*contenders)
    return f"{name:<10}{median(rounds, 0) / 1e6:>8.1f}" + "".join(
        f"{median(rounds, peer) / 1e6:>8.1f}{ratio(rounds, 0, peer):>20}"
        for peer in range(1, len(contenders)))


def run(harness: Harness, names: list[str]) -> None:
    if shutil.which("lmp") is None:
        sys.exit("benchmark: LAMMPS (lmp) is missing")
    print(f"Molecular dynamics on {harness.ranks} ranks, in millions of atom-steps per second;"
          " after each peer's rate, Godwit's over it")
    peers = ["LAMMPS, no pair missed", "LAMMPS, lists of 20 steps", "MD-Bench"]
    print(f"{'case':<10}{'Godwit':>8}" + "".join(f"{peer:>28}" for peer in peers))
    for name in names:
        print(compare(harness, name), flush=True)
