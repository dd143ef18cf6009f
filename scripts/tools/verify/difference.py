"""Finds the first step and the records in which two builds differ, or tells how to."""

import shlex
from dataclasses import replace
from pathlib import Path

from ..launch import execute, missing_variables
from ..outcome import LOG, Outcome
from ..places import new_folder
from .build import Build, RunFailed

WHOLE_SNAPSHOTS: dict[str, object] = {
    "output.particle_records": None, "output.mesh_records": None, "output.id_stride": 1}


def commands_by_hand(config: Path, build: Build, folder: Path) -> list[str]:
    """Shell, in which TRUSTED names the other build."""
    settings = WHOLE_SNAPSHOTS | {"output.snapshot_every": 1}
    ours, theirs = folder / "this", folder / "trusted"
    other = replace(build, program=Path("TRUSTED"), threads=1)

    def shell(words: list[str]) -> str:
        return " ".join('"$TRUSTED"' if word == "TRUSTED" else shlex.quote(word) for word in words)
    return [*(f"export {name}={value}" for name, value in missing_variables().items()),
            shell(build.run_command(config, ours, settings)),
            shell(other.run_command(config, theirs, settings)),
            f"for file in {shlex.quote(str(theirs))}/snapshots/step_*.h5; do",
            f'  echo "$file"; {shell(other.command("compare"))} "$file" '
            f'{shlex.quote(str(ours))}/snapshots/"${{file##*/}}" || break',
            "done"]


def run_to(step: int, config: Path, build: Build, folder: Path, snapshots: bool) -> Outcome:
    settings = WHOLE_SNAPSHOTS | {"time.steps": step, "checkpoint.every": 0, "expect": None,
                                  "output.snapshot_every": max(1, step) if snapshots else 0}
    outcome = build.run(config, folder, settings)
    if not outcome.report:
        raise RunFailed(f"{build.program}: {outcome.fault}; see {folder / LOG}")
    return outcome


def first_difference(config: Path, build: Build, reference: Build, last: int, folder: Path) -> str:
    """Bisects on digests, which takes no disk, given that they differ at the step `last`.

    A difference is taken to last once it has appeared.
    """
    def run_both(step: int, snapshots: bool = False) -> list[Outcome]:
        return [run_to(step, config, side, new_folder(folder, f"step-{step}-{name}"), snapshots)
                for name, side in (("trusted", reference), ("this", build))]

    same, different = -1, last
    while different - same > 1:
        # Early steps are the cheapest to try, and the likeliest to be wrong.
        step = min(max(same + 1, 2 * same), (same + different) // 2)
        theirs, ours = (outcome.report["digest"] for outcome in run_both(step))
        print(f"  step {step}: {'the same' if ours == theirs else 'different'}", flush=True)
        same, different = (step, different) if ours == theirs else (same, step)

    files = [outcome.folder / "snapshots" / f"step_{different:06}.h5"
             for outcome in run_both(different, snapshots=True)]
    command, log = reference.command("compare", *files), folder / "compare.txt"
    status = execute(command, log, reference.timeout)
    records = [line for line in log.read_text(errors="replace").splitlines()
               if line.endswith("DIFFERS")]
    if status != 0 and not records:
        raise RunFailed(f"the comparison of step {different} failed; see {log}")
    found = f"The first step that differs is {different}" + ", the start" * (different == 0)
    if not records:
        return (f"{found}, but its snapshots are the same. The digest itself differs, or the "
                "build does not give the same answer twice.")
    return "\n".join([f"{found}, in these records:", *(f"  {line}" for line in records),
                      f"That is from: {shlex.join(command)}"])
