"""Judges a port whose digest differs because it fuses or reorders arithmetic."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from ..cli import excerpt
from ..launch import execute
from ..outcome import LOG, Outcome
from .build import Build, RunFailed
from .difference import run_to
from .file_port import FilePort


def parse_tolerance(text: str) -> float:
    try:
        if 0 <= (tolerance := float(text)) < 1:
            return tolerance
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"expected a number from 0 to below 1, such as 1e-9, but found {excerpt(text)}")


@dataclass(frozen=True)
class Tolerance:
    relative: float
    steps: int  # of the short run
    reference: Build

    def judge(self, build: Build, config: Path, outcome: Outcome) -> float:
        """Returns the largest relative difference in the short run, or raises RunFailed.

        `outcome` is the port's run of the whole config.
        """
        failed = [check["name"] for check in outcome.report.get("checks", [])
                  if check["verdict"] == "FAILED" and check["name"] != "expected_digest"]
        if failed:
            raise RunFailed(f"it failed the check {', '.join(failed)}; see {outcome.folder / LOG}")
        if build.program.samefile(self.reference.program):
            raise RunFailed("it cannot be its own reference; name a build that gives the expected "
                            "digest with --reference")
        folder = outcome.folder
        resolved = self.reference.same_problem(config, build.ranks, folder)
        last = yaml.safe_load(resolved.read_bytes())["time"]["steps"]
        difference = self.compare(build, resolved, min(self.steps, last), folder)

        # The reference must earn its trust: a copy of a wrong port would agree with that port.
        keep_last = {"checkpoint.every": max(1, last)} if isinstance(build, FilePort) else {}
        trusted = self.reference.run(resolved, folder / "reference", keep_last)
        if trusted.fault:
            raise RunFailed(f"the reference is not to be trusted: {trusted.fault}; see "
                            f"{trusted.folder / LOG}")
        if isinstance(build, FilePort):
            build.check_physics(outcome, trusted)
        return difference

    def compare(self, build: Build, config: Path, steps: int, folder: Path) -> float:
        files = [run_to(steps, config, side, folder / f"short-{name}", snapshots=True).folder
                 / "snapshots" / f"step_{steps:06}.h5"
                 for name, side in (("trusted", self.reference), ("this", build))]
        log = folder / "short-compare.txt"
        status = execute(self.reference.command("compare", *files, "--rtol", self.relative), log,
                         self.reference.timeout)
        lines = log.read_text(errors="replace").splitlines()
        if records := [f"  {line}" for line in lines if line.endswith("DIFFERS")]:
            raise RunFailed("\n".join([f"after {steps} steps, these records differ from the "
                                       f"reference's by more than {self.relative:g}:", *records]))
        if status != 0 or "SAME" not in lines:
            raise RunFailed(f"the comparison of step {steps} failed; see {log}")
        return max(map(float, re.findall(r"\((\S+) relative\)", "\n".join(lines))), default=0.0)
