"""A port that is not a whole Godwit: it reads a state, takes steps, and writes a state."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from ..launch import TIMED_OUT, execute
from ..outcome import LOG, OUT_OF_TIME, Outcome, complaint
from ..places import make_folder
from .build import Build, RunFailed

STATE = "state.h5"
VALUES_AT_A_TIME = 1 << 22


def printed_rate(printed: str) -> float | None:
    """In the form of any language, such as Fortran's `=  0.15D+09`."""
    number = r"(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?"
    found = re.search(f"particle_steps_per_s *= *({number})", printed, re.I)
    return float(found[1].lower().replace("d", "e")) if found else None


@dataclass(frozen=True)
class FilePort(Build):
    """It is started as PROGRAM IN.h5 OUT.h5 STEPS, and Godwit does all else that a run needs."""

    godwit: Build

    def run(self, config: Path, folder: Path, settings: Mapping[str, object] = {},
            restart: Path | None = None) -> Outcome:
        make_folder(folder)
        resolved = folder / "config.yaml"
        resolved.write_text(self.godwit.resolve(config, self.ranks, settings), encoding="utf-8")
        problem = yaml.safe_load(resolved.read_bytes())
        steps = problem["time"]["steps"]
        try:
            start = self.checkpoint(resolved, folder / "start", 0)
            printed = self.call(self.command(start, folder / STATE, steps), folder / LOG)
            digest = self.digest(folder)
            if settings.get("output.snapshot_every"):
                make_folder(folder / "snapshots")
                self.as_checkpoint(folder, self.checkpoint(resolved, folder / "layout", steps),
                                   folder / "snapshots" / f"step_{steps:06}.h5")
        except RunFailed as error:
            return Outcome(folder, 1, {}, str(error))
        return Outcome(folder, 0, {"config": problem, "step": steps, "digest": digest,
                                   "particle_steps_per_s": printed_rate(printed)}, "")

    def check_physics(self, outcome: Outcome, trusted: Outcome) -> None:
        """Godwit restarts from the port's last state, takes no step, and runs its checks."""
        folder, steps = outcome.folder, outcome.report["step"]
        self.as_checkpoint(folder, trusted.folder / f"checkpoints/step_{steps:06}.h5",
                           folder / "checkpoint.h5")
        # The other figures come from a run's history, which a port does not keep.
        expected = outcome.report["config"].get("expect") or {}
        dropped = {f"expect.{name}": None for name in expected if name != "energy_drift"}
        checked = self.godwit.run(folder / "config.yaml", folder / "checks",
                                  {**dropped, "checkpoint.every": 0, "output.snapshot_every": 0},
                                  folder / "checkpoint.h5")
        if checked.fault:
            raise RunFailed(f"Godwit's restart from its last state: {checked.fault}; see "
                            f"{checked.folder / LOG}")

    def call(self, command: list[str], log: Path) -> str:
        status = execute(command, log, self.timeout)
        if status != 0:
            raise RunFailed(OUT_OF_TIME if status == TIMED_OUT
                            else f"exit status {status}: {complaint(log)}".rstrip(": "))
        return log.read_text(errors="replace")

    def digest(self, folder: Path) -> str:
        printed = self.call(self.godwit.command("digest", folder / STATE), folder / "digest.txt")
        if not (found := re.search("Digest: ([0-9a-f]{16})", printed)):
            raise RunFailed(f"{self.godwit.program} digest printed no digest")
        return found[1]

    def checkpoint(self, config: Path, folder: Path, step: int) -> Path:
        outcome = self.godwit.run(config, folder, {"time.steps": step, "expect": None,
                                                   "checkpoint.every": max(1, step),
                                                   "output.snapshot_every": 0})
        if not outcome.report:
            raise RunFailed(f"{self.godwit.program}: {outcome.fault}")
        return folder / f"checkpoints/step_{step:06}.h5"

    def as_checkpoint(self, folder: Path, model: Path, result: Path) -> None:
        """Puts the port's values into a copy of Godwit's checkpoint of the same step."""
        import h5py  # Only this needs it.
        import numpy

        shutil.copyfile(model, result)
        with h5py.File(folder / STATE) as port, h5py.File(result, "r+") as file:
            ours = next(iter(file["data"].values()))
            theirs = next(iter(port.get("data", port).values()))
            paths: list[str] = []
            ours.visit(paths.append)
            for path in paths:
                target, source = ours[path], theirs.get(path)
                if not isinstance(target, h5py.Dataset) or "/particlePatches/" in path:
                    continue
                if not isinstance(source, h5py.Dataset):
                    raise RunFailed(f"its file has no dataset {path}")
                if source.shape != target.shape:
                    raise RunFailed(f"its {path} has the shape {list(source.shape)}, and the "
                                    f"reference's has {list(target.shape)}")
                rows = max(1, VALUES_AT_A_TIME * len(target) // max(1, target.size))
                for first in range(0, len(target), rows):
                    target[first:first + rows] = source[first:first + rows]
            file.attrs["godwitDigest"] = numpy.bytes_(self.digest(folder))
            file.attrs.pop("godwitHistory", None)
