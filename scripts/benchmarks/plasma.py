"""The thermal plasma, beside WarpX on as many threads as Godwit has ranks, if that is installed."""

import math
import shutil

from harness import PEER_MALLOC, Harness, figure, median, ratio

# Cells along a side, particles along a cell's side, steps, and the order of the shape. In 600
# steps, a particle goes 30 cells.
CASES = {"thermal": (64, 2, 40, 1), "sparse": (64, 1, 100, 1), "crowded": (32, 4, 40, 1),
         "mixed": (64, 2, 600, 1), "quadratic": (64, 2, 40, 2), "cubic": (64, 2, 40, 3)}


def warpx_input(cells: int, lattice: int, steps: int, shape: int) -> str:
    """configs/thermal-plasma.yaml in SI units, at a density whose skin depth is 1 mm."""
    side = cells * 0.1e-3
    keys = {
        "max_step": steps, "amr.max_level": 0, "amr.n_cell": [cells] * 3,
        "amr.max_grid_size": cells, "geometry.dims": 3, "geometry.prob_lo": [0] * 3,
        "geometry.prob_hi": [side] * 3, "boundary.field_lo": ["periodic"] * 3,
        "boundary.field_hi": ["periodic"] * 3, "warpx.cfl": 0.95, "warpx.use_filter": 0,
        "algo.particle_shape": shape, "algo.current_deposition": "esirkepov",
        "particles.species_names": "e", "e.species_type": "electron", "e.profile": "constant",
        "e.density": 2.82396e19, "e.injection_style": "NUniformPerCell",
        "e.num_particles_per_cell_each_dim": [lattice] * 3,
        "e.momentum_distribution_type": "gaussian", **{f"e.u{axis}_th": 0.1 for axis in "xyz"},
    }
    return "".join(f"{key} = {' '.join(map(str, value)) if isinstance(value, list) else value}\n"
                   for key, value in keys.items())


def compare(harness: Harness, name: str) -> str:
    cells, lattice, steps, shape = CASES[name]
    program = shutil.which("warpx.3d")

    def godwit() -> float:
        report = harness.report("thermal-plasma.yaml", {
            "domain.cells": [cells] * 3, "plasma.species.electrons.per_cell": lattice ** 3,
            "time.steps": steps, "plasma.shape": shape})
        return float(report["particle_steps_per_s"]) / 1e6

    def warpx() -> float:
        (harness.scratch / "warpx.in").write_text(warpx_input(cells, lattice, steps, shape))
        output = harness.execute([program, "warpx.in"], {
            **PEER_MALLOC, "OMP_NUM_THREADS": str(harness.ranks), "OMP_PROC_BIND": "true"})
        # Like Godwit's, its rate leaves out the first three steps.
        start, end = (figure(rf"STEP {step} ends.*\nEvolve time = (\S+)", output)
                      for step in (3, steps))
        return math.pow(cells * lattice, 3) * (steps - 3) / (end - start) / 1e6

    if program is None:
        return f"{name:<12}{median(harness.in_turn(godwit), 0):>8.1f}   (no warpx.3d on the PATH)"
    rounds = harness.in_turn(godwit, warpx)
    return f"{name:<12}{median(rounds, 0):>8.1f}{median(rounds, 1):>8.1f}{ratio(rounds, 0, 1):>22}"


def run(harness: Harness, names: list[str]) -> None:
    print(f"Plasma on {harness.ranks} cores, in millions of particle-steps per second")
    print(f"{'case':<12}{'Godwit':>8}{'WarpX':>8}{'Godwit / WarpX':>22}")
    for name in names:
        print(compare(harness, name), flush=True)
