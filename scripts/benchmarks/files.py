"""A checkpoint of 1 GB and a restart from it, beside plain writes and reads of the same bytes."""

import os
import shutil
import statistics
import time
from pathlib import Path

from harness import Harness, median, ratio

PARTICLES = 15_625_000  # of 64 bytes
PROBLEM = {"particles.count": PARTICLES, "domain.cells": [100] * 3, "time.steps": 4}
BLOCK = 1 << 22


def forget(path: Path) -> None:
    """Drops a file from the page cache, so that it is next read from the disk."""
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def plain_write(path: Path, contents: bytes) -> float:
    start = time.perf_counter()
    with open(path, "wb", buffering=0) as file:
        for at in range(0, len(contents), BLOCK):
            file.write(memoryview(contents)[at:at + BLOCK])
        os.fsync(file.fileno())
    return time.perf_counter() - start


def plain_read(path: Path) -> float:
    block = bytearray(BLOCK)
    start = time.perf_counter()
    with open(path, "rb", buffering=0) as file:
        while file.readinto(block):
            pass
    return time.perf_counter() - start


def one_round(harness: Harness) -> list[float]:
    """Seconds for Godwit and for its floor, to write and to restart; then three peak memories."""
    shutil.rmtree(harness.scratch / "out", ignore_errors=True)
    # At this speed a step scatters all particles, as a restart on other ranks may.
    scattered = harness.report("drift.yaml", {**PROBLEM, "drift.speed": 1000})
    migration = sum(scattered["phases"][phase]["max"]
                    for phase in ("pack", "exchange", "unpack")) / scattered["timed_steps"]
    without = harness.report("drift.yaml", PROBLEM)

    written = harness.report("drift.yaml", {**PROBLEM, "checkpoint.every": 4})
    checkpoint = harness.scratch / "out/checkpoints/step_000004.h5"
    plain = harness.scratch / "plain"
    writing = plain_write(plain, checkpoint.read_bytes())
    reading_back = plain_read(plain)
    plain.unlink()

    forget(checkpoint)
    reading = plain_read(checkpoint)
    forget(checkpoint)
    restarted = harness.report("drift.yaml", {**PROBLEM, "time.steps": 8}, "--restart", "latest")
    return [written["outside_steps"]["checkpoints"] + written["outside_steps"]["verifying"],
            writing + reading_back, restarted["outside_steps"]["start"], reading + migration,
            *(report["peak_memory_bytes"] for report in (without, written, restarted))]


def run(harness: Harness, _: list[str]) -> None:
    rounds = [one_round(harness) for _ in range(harness.repeats)]
    print(f"A checkpoint of 1 GB on {harness.ranks} ranks, in seconds")
    print(f"{'':<8}{'Godwit':>8}{'floor':>8}{'Godwit / floor':>22}{'added memory':>14}  the floor")
    for name, column, memory, floor in [("write", 0, 5, "write, fsync, read from the cache"),
                                        ("restart", 2, 6, "read from the disk, one migration")]:
        added = statistics.median(figures[memory] / figures[4] - 1 for figures in rounds)
        print(f"{name:<8}{median(rounds, column):>8.2f}{median(rounds, column + 1):>8.2f}"
              f"{ratio(rounds, column, column + 1):>22}{added:>14.1%}  {floor}")
