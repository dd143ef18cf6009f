"""The choices that only a GPU can make, side by side. On a CPU build the deposits do not differ."""

from functools import partial

from harness import Harness, median, ratio

Settings = dict[str, object]
HEAVY: Settings = {"domain.cells": [128] * 3, "particles.count": 16_000_000, "drift.speed": 32}
DEPOSITS = ("gpu.deposits", ["tiles", "atomics"])
# A name, a config and its settings, and the key whose values are compared with the first.
CASES: list[tuple[str, str, Settings, tuple[str, list[str]]]] = [
    ("plasma, 8 a cell", "thermal-plasma.yaml", {"domain.cells": [96] * 3}, DEPOSITS),
    ("plasma, 64 a cell", "thermal-plasma.yaml",
     {"domain.cells": [48] * 3, "plasma.species.electrons.per_cell": 64}, DEPOSITS),
    ("flow", "vortex.yaml", {"domain.cells": [96] * 3, "particles.count": 4_000_000}, DEPOSITS),
    ("heavy drift", "drift.yaml", HEAVY, ("exchange.part_bytes", ["16e6", "1e6", "1e9"])),
    ("heavy drift", "drift.yaml", HEAVY, ("exchange.gpu_aware", ["auto", "off"])),
]


def run(harness: Harness, _: list[str]) -> None:
    def rate(config: str, settings: Settings) -> float:
        return float(harness.report(config, {**settings, "time.steps": 20})["particle_steps_per_s"])

    print(f"Kernel shapes and transports on {harness.ranks} ranks")
    print(f"{'case':<20}{'setting':<28}{'1e6 particle-steps/s':>22}{'over the first':>20}")
    for name, config, settings, (key, values) in CASES:
        rounds = harness.in_turn(*(partial(rate, config, {**settings, key: value})
                                   for value in values))
        for column, value in enumerate(values):
            print(f"{name:<20}{f'{key}={value}':<28}{median(rounds, column) / 1e6:>22.0f}"
                  f"{ratio(rounds, column, 0):>20}", flush=True)
