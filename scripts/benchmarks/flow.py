"""The flow model beside its floor: the bytes that it must move, at the bare loop's bandwidth."""

import math

from harness import Harness, median, ratio

# Cells, particles and steps.
CASES = {
    "vortex": ([100] * 3, 8_000_000, 40),
    "dilute": ([200] * 3, 8_000_000, 40),
    "dense": ([40] * 3, 6_400_000, 40),
    "sheet": ([1000, 1000, 1], 8_000_000, 40),
    "stirred": ([100] * 3, 8_000_000, 1000),
}

# The deposit reads four values of a particle, and the push reads and writes seven. A cell's
# velocity is read, and its temperature and two deposits are read and written.
PARTICLE_BYTES = 8 * (4 + 2 * 7)
CELL_BYTES = 8 * (3 + 2 * 3)


def compare(harness: Harness, name: str) -> str:
    cells, particles, steps = CASES[name]

    def godwit() -> float:
        report = harness.report("vortex.yaml", {
            "domain.cells": cells, "particles.count": particles, "time.steps": steps,
            "time.dt": "null", "flow.diffusivity": 1e-4})
        return float(report["particle_steps_per_s"]) / 1e6

    def floor() -> float:
        moved = PARTICLE_BYTES + CELL_BYTES * math.prod(cells) / particles
        return harness.bare_loop(particles, 40) * 72 / moved / 1e6

    rounds = harness.in_turn(godwit, floor)
    return f"{name:<12}{median(rounds, 0):>8.0f}{median(rounds, 1):>8.0f}{ratio(rounds, 1, 0):>22}"


def run(harness: Harness, names: list[str]) -> None:
    print(f"Flow on {harness.ranks} ranks, in millions of particle-steps per second")
    print(f"{'case':<12}{'Godwit':>8}{'floor':>8}{'floor / Godwit':>22}")
    for name in names:
        print(compare(harness, name), flush=True)
