"""Runs programs under mpirun, in turn, and prints their figures side by side."""

import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]

# Peers allocate in their steps. This keeps what they free in the process, which makes them faster.
PEER_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "20000000000"}


@dataclass(frozen=True)
class Harness:
    godwit: Path
    ranks: int
    repeats: int
    scratch: Path
    prk: Path | None
    md_bench: Path | None

    def launch(self, command: Sequence[object], env: Mapping[str, str] = {}) -> str:
        return self.execute(["mpirun", "-n", self.ranks, *command], env)

    def execute(self, command: Sequence[object], env: Mapping[str, str] = {}) -> str:
        words = [str(word) for word in command]
        done = subprocess.run(words, env={**os.environ, **env}, cwd=self.scratch, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode != 0:
            sys.exit(f"benchmark: {' '.join(words)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def report(self, config: str, settings: Mapping[str, object],
               *arguments: str) -> dict[str, Any]:
        """Runs a shipped config with some keys set, and returns its report."""
        everything: dict[str, object] = {**settings, "output.dir": "out"}
        options = [word for key, value in everything.items()
                   for word in ("--set", f"{key}={value}")]
        self.launch([self.godwit, ROOT / "configs" / config, *options, *arguments])
        return dict(yaml.safe_load((self.scratch / "out" / "report.yaml").read_text()))

    def bare_loop(self, particles: int, steps: int) -> float:
        """The particle-steps per second of x += v, which moves 72 bytes for each."""
        output = self.launch([self.godwit, "bench", "floor", "--particles", particles,
                              "--steps", steps])
        return figure(r"particle_steps_per_s=(\S+)", output)

    def in_turn(self, *contenders: Callable[[], float]) -> list[list[float]]:
        """One list of figures for each round. Noise that lasts a while hits a whole round alike."""
        return [[contender() for contender in contenders] for _ in range(self.repeats)]


def figure(pattern: str, output: str) -> float:
    match = re.search(pattern, output)
    if match is None:
        sys.exit(f"benchmark: no match for {pattern!r} in:\n{output}")
    return float(match.group(1))


def median(rounds: list[list[float]], column: int) -> float:
    return statistics.median(figures[column] for figures in rounds)


def ratio(rounds: list[list[float]], top: int, bottom: int) -> str:
    """The median of the rounds' own ratios, and their range."""
    ratios = [figures[top] / figures[bottom] for figures in rounds]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
