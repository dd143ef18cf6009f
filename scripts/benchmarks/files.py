"""Checkpoints, restarts, `compare` and a start from a file, beside plain writes and reads."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from harness import Harness, median, ratio

PARTICLES = 15_625_000  # of 64 bytes
PROBLEM = {"particles.count": PARTICLES, "domain.cells": [100] * 3, "time.steps": 4}
READ_PARTICLES = 8_000_000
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
    from_disk = plain_read(checkpoint)
    forget(checkpoint)
    restarted = harness.report("drift.yaml", {**PROBLEM, "time.steps": 8}, "--restart", "latest")
    return [written["outside_steps"]["checkpoints"] + written["outside_steps"]["verifying"],
            writing + reading_back, restarted["outside_steps"]["start"], from_disk + migration,
            *(report["peak_memory_bytes"] for report in (without, written, restarted))]


def checkpoints(harness: Harness) -> None:
    rounds = [one_round(harness) for _ in range(harness.repeats)]
    print(f"A checkpoint of 1 GB on {harness.ranks} ranks, in seconds")
    print(f"{'':<8}{'Godwit':>8}{'floor':>8}{'Godwit / floor':>22}{'added memory':>14}  the floor")
    for name, column, memory, floor in [("write", 0, 5, "write, fsync, read from the cache"),
                                        ("restart", 2, 6, "read from the disk, one migration")]:
        added = statistics.median(figures[memory] / figures[4] - 1 for figures in rounds)
        print(f"{name:<8}{median(rounds, column):>8.2f}{median(rounds, column + 1):>8.2f}"
              f"{ratio(rounds, column, column + 1):>22}{added:>14.1%}  {floor}")


def shared_read(paths: list[Path], size: int, readers: int) -> float:
    """Seconds to read `size` bytes of each file, with an even share for each reader."""
    def read(reader: int) -> None:
        block = bytearray(BLOCK)
        for path in paths:
            with open(path, "rb", buffering=0) as file:
                file.seek(size // readers * reader)
                for _ in range(size // readers // BLOCK):
                    file.readinto(block)

    start = time.perf_counter()
    with ThreadPoolExecutor(readers) as pool:
        list(pool.map(read, range(readers)))
    return time.perf_counter() - start


def timed(harness: Harness, *arguments: object) -> list[float]:
    """The seconds of a whole job, and the peak memory of its largest process."""
    shutil.rmtree(harness.scratch / "out", ignore_errors=True)
    words = [str(word) for word in ("mpirun", "-n", harness.ranks, harness.godwit, *arguments)]
    start = time.perf_counter()
    with subprocess.Popen(words, cwd=harness.scratch, stdin=subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL) as job:
        _, status, usage = os.wait4(job.pid, 0)
    if status != 0:
        sys.exit(f"benchmark: {' '.join(words)} failed")
    return [time.perf_counter() - start, 1024 * usage.ru_maxrss]


def snapshot(harness: Harness, particles: int, axis: int) -> Path:
    """One state, whose order in the file depends on the axis along which the ranks lie."""
    grid = [harness.ranks if d == axis else 1 for d in range(3)]
    harness.report("drift.yaml", {**PROBLEM, "particles.count": particles, "drift.speed": 1000,
                                  "domain.ranks": grid, "output.snapshot_every": 4})
    path = harness.scratch / f"{particles}-{axis}.h5"
    (harness.scratch / "out/snapshots/step_000004.h5").rename(path)
    shutil.rmtree(harness.scratch / "out")
    return path


def scramble(paths: list[Path]) -> None:
    """Spreads the ids over 64 bits, and shuffles the particles of each file."""
    import h5py  # Only this needs it.
    import numpy

    for seed, path in enumerate(paths):
        with h5py.File(path, "r+") as file:
            species = file["data/4/particles/particles"]
            species["id"][:] = species["id"][:] * numpy.uint64(0x9E3779B97F4A7C15)
            order = numpy.random.default_rng(seed).permutation(len(species["id"]))
            for name in ["id", "weight", *(f"{record}/{axis}" for axis in "xyz"
                                           for record in ("position", "velocity"))]:
                species[name][:] = species[name][:][order]


def reading(harness: Harness) -> None:
    large, small = ([snapshot(harness, count, axis) for axis in (0, 2)]
                    for count in (READ_PARTICLES, 100))
    size = 64 * READ_PARTICLES

    def job(name: str, paths: list[Path]) -> list[float]:
        if name == "compare":
            return timed(harness, "compare", *paths)
        config = harness.scratch / "start.yaml"
        config.write_text("model: drift\ndomain: {cells: [100, 100, 100]}\ntime: {steps: 0}\n"
                          f"particles: {{file: {paths[0].name}}}\noutput: {{dir: out}}\n")
        return timed(harness, config)

    def measure(name: str, paths: list[Path]) -> list[float]:
        shared_read(paths, size, harness.ranks)  # into the page cache
        floor = shared_read(paths, size, harness.ranks)
        (launch, idle), (seconds, memory) = job(name, small), job(name, large)
        return [seconds - launch, floor, launch, (memory - idle) * harness.ranks / size]

    print(f"Files of {READ_PARTICLES:.0e} particles in the page cache on {harness.ranks} ranks, in "
          "seconds, less the launch: the same job on 100 particles")
    print(f"{'':<20}{'Godwit':>8}{'read':>8}{'Godwit / read':>22}{'launch':>8}"
          f"{'memory / file':>15}")
    for kind in ("", ", scrambled"):
        if kind:
            # Not in this process, whose peak memory would count as that of every later job.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(scramble, large).result()
        for name, paths in (("compare", large), ("start", large[:1])):
            rounds = [measure(name, paths) for _ in range(harness.repeats)]
            print(f"{name + kind:<20}{median(rounds, 0):>8.2f}{median(rounds, 1):>8.3f}"
                  f"{ratio(rounds, 0, 1):>22}{median(rounds, 2):>8.2f}{median(rounds, 3):>15.2f}")


# Reading comes first: `checkpoints` raises this process's peak memory, which later jobs inherit.
CASES = {"reading": reading, "checkpoint": checkpoints}


def run(harness: Harness, names: list[str]) -> None:
    for name in names:
        CASES[name](harness)
