"""What balancing costs where it cannot help, and what it gains where it can."""

from harness import Harness, ratio

Case = tuple[str, dict[str, object]]


def drift(cells: list[int], size: list[int], velocity: list[float], steps: int,
          count: str = "1e6", speed: float = 0.02, boundary: str = "periodic") -> Case:
    """A box of particles that starts in a corner."""
    return "clump.yaml", {
        "domain.cells": cells, "domain.boundary": boundary, "particles.upper": size,
        "drift.velocity": velocity, "drift.speed": speed, "particles.count": count,
        "time.steps": steps}


def prk(side: int, patch: int, k: int, m: int, steps: int, count: str = "5e5") -> Case:
    """A square patch that moves by (2k + 1, m) cells in a step."""
    return "prk.yaml", {
        "domain.cells": [side, side, 1], "particles.count": count, "time.steps": steps,
        "prk": f"{{distribution: patch, patch: {[0, patch - 1] * 2}, k: {k}, m: {m}}}"}


def flow(cells: list[int], center: list[int], sigma: int, fluid: str, steps: int,
         count: str = "2e5") -> Case:
    """A Gaussian cloud in a fluid."""
    return "vortex.yaml", {
        "domain": f"{{cells: {cells}}}", "time": f"{{steps: {steps}}}", "flow": f"{{{fluid}}}",
        "particles": f"{{count: {count}, distribution: gaussian, center: {center},"
                     f" sigma: {[sigma] * 3}}}"}


def plasma(perturbation: float, steps: int) -> Case:
    """A cold beam over a background, with a density wave that travels with it."""
    return "two-stream.yaml", {
        "domain": "{cells: [256, 4, 4], cell_size: [0.1, 0.1, 0.1]}", "time": f"{{steps: {steps}}}",
        "plasma": "{species: {beam: {drift: [0.3, 0, 0], per_cell: 32,"
                  f" perturbation: {perturbation}}}}}}}"}


CASES: dict[str, Case] = {
    "drift: uniform": ("drift.yaml", {"particles.count": "1e6"}),
    "drift: clump.yaml": ("clump.yaml", {}),
    "drift: clump at rest": drift([1024, 2, 2], [100, 2, 2], [0, 0, 0], 300),
    "drift: clump, 2 cells a step": drift([1024, 2, 2], [100, 2, 2], [2, 0, 0], 400),
    "drift: clump, 8 cells a step": drift([1024, 2, 2], [100, 2, 2], [8, 0, 0], 300),
    "drift: clump, 20 steps": drift([1024, 2, 2], [30, 2, 2], [1, 0, 0], 20, "4e6"),
    "drift: 1e4 particles": drift([512, 2, 2], [60, 2, 2], [0.3, 0, 0], 20_000, "1e4"),
    "drift: cube, diagonal": drift([128] * 3, [40] * 3, [0.2, 0.3, 0.1], 400),
    "drift: knot, fast": drift([128] * 3, [3] * 3, [9, 7, 5], 100),
    "drift: burst between walls": drift([200, 60, 60], [10] * 3, [0, 0, 0], 300, speed=1,
                                        boundary="reflect"),
    "drift: clump into a wall": drift([400, 2, 2], [150, 2, 2], [1, 0, 0], 380,
                                      boundary="[absorb, periodic, periodic]"),
    "prk: prk.yaml": ("prk.yaml", {"particles.count": "2e6"}),
    "prk: small fast patch": prk(1000, 10, 5, 10, 100),
    "prk: wide slow patch": prk(1000, 300, 0, 1, 300),
    "prk: patch along x": prk(600, 50, 2, 0, 200),
    "prk: large grid, 30 steps": prk(3000, 100, 1, 2, 30, "2e6"),
    "flow: small cloud, long grid": flow([2048, 16, 16], [1024, 8, 8], 2, "field: uniform", 100,
                                         "1e5"),
    "flow: wide cloud, small grid": flow([256, 8, 8], [50, 4, 4], 12, "field: uniform", 150),
    "flow: cloud in rotation": flow([64, 64, 16], [16, 32, 8], 3, "field: rotation", 150),
    "flow: cloud in a vortex": flow([48] * 3, [12, 12, 4], 3, "field: taylor-green", 150),
    "flow: large grid, 20 steps": flow([128] * 3, [30] * 3, 4, "field: abc", 20, "5e5"),
    "plasma: uniform": plasma(0, 100),
    "plasma: density wave": plasma(0.7, 200),
    "plasma: harris.yaml": ("harris.yaml", {}),
    "plasma: shock.yaml": ("shock.yaml", {}),
    "md: droplet.yaml": ("droplet.yaml", {}),
}


def compare(harness: Harness, name: str) -> str:
    config, settings = CASES[name]
    reports = []

    def rate(enabled: bool) -> float:
        reports.append(harness.report(config, {**settings, "balance.enabled": enabled}))
        return float(reports[-1]["particle_steps_per_s"])

    rounds = harness.in_turn(lambda: rate(False), lambda: rate(True))
    last = reports[-1]
    share = last["phases"]["balance"]["mean"] / last["timed_seconds"]["mean"]
    return (f"{name:<30}{ratio(rounds, 1, 0):>20}{share:>16.1%}{last['rebalances']:>12}"
            f"{last['worst_imbalance']:>17.2f}")


def run(harness: Harness, _: list[str]) -> None:
    print(f"Balancing on {harness.ranks} ranks")
    print(f"{'case':<30}{'rate on / rate off':>20}{'share of a step':>16}{'rebalances':>12}"
          f"{'worst imbalance':>17}")
    for name in CASES:
        print(compare(harness, name), flush=True)
