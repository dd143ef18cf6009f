"""How long a checkpoint in the background holds the steps, beside a plain copy of its bytes."""

import mmap
import re
import shutil
import statistics
import sys
import time
from collections.abc import Mapping
from dataclasses import replace

from harness import Harness, median, ratio

STEPS = 60  # before the checkpoint; one fewer follow it
PROBLEMS: dict[str, tuple[str, dict[str, object]]] = {
    "drift": ("drift.yaml", {"particles.count": 4_000_000}),
    # More than half of this one is meshes, and half of those change rank on their way to the file.
    "flow": ("vortex.yaml", {"particles.count": 1_000_000, "domain.cells": [192, 128, 128],
                             "particles.distribution": "uniform", "time.dt": "null"})}
SLOW = 50  # MB/s for each rank


def plain_copy(size: int) -> float:
    """The seconds that `memcpy` takes, between huge pages that have been touched."""
    source, target = (mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) for _ in range(2))
    for memory in (source, target):
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:] = bytes(size)
    seconds = []
    for _ in range(15):  # so that the ranks copy at the same time
        start = time.perf_counter()
        target[:] = memoryview(source)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def one_round(harness: Harness, config: str, settings: Mapping[str, object]) -> list[float]:
    """Seconds held, for a plain copy, held with `off`, and added to the steps; then the bytes."""
    reports = []
    for choice in ("on", "off"):
        shutil.rmtree(harness.scratch / "out", ignore_errors=True)
        reports.append(harness.report(config, {
            **settings, "time.steps": 2 * STEPS - 1, "checkpoint.every": STEPS,
            "output.background": choice}))
    on, off = reports
    size = next((harness.scratch / "out/checkpoints").glob("*.h5")).stat().st_size
    copies = harness.launch([sys.executable, __file__, size // harness.ranks])
    return [on["outside_steps"]["copying"],
            statistics.mean(map(float, re.findall(r"copy=(\S+);", copies))),
            (off["outside_steps"]["checkpoints"] + off["outside_steps"]["verifying"]) / 2,
            on["timed_seconds"]["max"] - off["timed_seconds"]["max"], size]


def run(harness: Harness, _: list[str]) -> None:
    disks = {"as it is": harness}
    faults = harness.godwit.parent / "tests/libgodwit_faults.so"
    if faults.exists():
        slow = harness.scratch / "godwit-on-a-slow-disk"
        slow.write_text(f"#!/bin/sh\nLD_PRELOAD='{faults}' GODWIT_FAULT='all slow {SLOW}' "
                        f"exec '{harness.godwit}' \"$@\"\n")
        slow.chmod(0o755)
        disks[f"{SLOW} MB/s"] = replace(harness, godwit=slow)
    else:
        print("The slow disk is left out, since the tests have not been built")
    print(f"A checkpoint in the background on {harness.ranks} ranks, in milliseconds")
    print(f"{'':<7}{'MB':>5}{'disk':>10}{'held':>7}{'copy':>7}{'held / copy':>20}"
          f"{'slower steps':>14}{'held if off':>13}")
    for name, (config, settings) in PROBLEMS.items():
        for disk, on_disk in disks.items():
            rounds = [one_round(on_disk, config, settings) for _ in range(harness.repeats)]
            held, copy, off, slower = (1e3 * median(rounds, column) for column in range(4))
            print(f"{name:<7}{median(rounds, 4) / 1e6:>5.0f}{disk:>10}{held:>7.1f}{copy:>7.1f}"
                  f"{ratio(rounds, 0, 1):>20}{slower:>14.0f}{off:>13.0f}")


if __name__ == "__main__":
    print(f"copy={plain_copy(int(sys.argv[1]))};")
