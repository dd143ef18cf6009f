"""The command line of scripts/verify."""

import argparse
import shlex
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from ..cli import InputError, print_table, whole_number
from ..launch import LAUNCHER_HELP, Launcher
from ..outcome import LOG, Outcome
from ..places import DEFAULT_PROGRAM, PROGRAM_HELP, ROOT, find_program, new_folder
from .build import Build, RunFailed
from .difference import commands_by_hand, first_difference, run_to
from .file_port import FilePort
from .tolerance import Tolerance, parse_tolerance

BAD_INPUT = 2


@dataclass(frozen=True)
class Trial:
    config: Path
    outcome: Outcome
    seconds: float
    difference: float | None = None  # from the reference, if --tolerance has accepted it
    refusal: str = ""  # or else why --tolerance has not

    @property
    def digest(self) -> str:
        return str(self.outcome.report.get("digest", ""))

    @property
    def expected(self) -> str:
        expect = self.outcome.report.get("config", {}).get("expect") or {}
        return str(expect.get("digest", "")).lower()

    @property
    def mismatch(self) -> bool:
        return self.expected not in ("", self.digest)

    @property
    def result(self) -> str:
        if self.difference is not None:
            return "PASSED"
        if self.outcome.fault or self.mismatch or self.refusal:
            return "FAILED"
        return "PASSED" if self.expected else "UNCHECKED"

    def row(self) -> list[str]:
        rate = self.outcome.report.get("particle_steps_per_s")
        match = "same digest" if self.difference is None else f"within {self.difference:.1e}"
        return [self.config.name, self.result, self.digest or "-", self.expected or "-",
                f"{self.seconds:.1f}", f"{rate:.3g}" if rate else "-",
                match if self.result == "PASSED" else "-"]

    def within(self, tolerance: Tolerance, build: Build) -> "Trial":
        try:
            return replace(self, difference=tolerance.judge(build, self.config, self.outcome))
        except RunFailed as error:
            return replace(self, refusal=str(error))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Runs configs on this machine, checks each against its expect.digest, and "
                    "prints a table.",
        epilog="Exit status: 0 if all passed, 1 if any did not, 2 for bad input.")
    parser.add_argument("configs", nargs="*", type=Path, metavar="CONFIG",
                        help="(all that are shipped in configs/, without its subfolders)")
    parser.add_argument("-n", "--ranks", type=whole_number, default=2, metavar="N", help="(2)")
    parser.add_argument("--threads", type=whole_number, default=1, metavar="N", help="a rank (1)")
    parser.add_argument("--godwit", metavar="PROGRAM", help=PROGRAM_HELP)
    parser.add_argument("--launcher", default="mpirun", metavar="COMMAND",
                        help=f"{LAUNCHER_HELP} (mpirun)")
    parser.add_argument("--port", metavar="PROGRAM",
                        help="confirm a port that is run as PROGRAM IN.h5 OUT.h5 STEPS; "
                             "the --godwit program then makes its start and judges its end")
    parser.add_argument("--tolerance", type=parse_tolerance, metavar="X",
                        help="accept another digest if the physical checks pass, and a short run "
                             "is within X of the reference's, relative to each record's largest "
                             "magnitude")
    parser.add_argument("--steps", type=whole_number, default=25, metavar="N",
                        help="of that short run (25)")
    parser.add_argument("--reference", metavar="PROGRAM",
                        help="a trusted build, with which to find where a wrong digest begins, and "
                             "to compare for --tolerance (there, the default of --godwit)")
    parser.add_argument("--reference-launcher", metavar="COMMAND", help="(that of --launcher)")
    parser.add_argument("--reference-ranks", type=whole_number, metavar="N", help="(those of -n)")
    parser.add_argument("--timeout", type=whole_number, default=1800, metavar="SECONDS",
                        help="for one run (1800)")
    parser.add_argument("--output", type=Path, default=Path("out/verify"), metavar="FOLDER",
                        help="where each use makes a folder of its own (out/verify)")
    return parser.parse_args()


def choose_builds(arguments: argparse.Namespace) -> tuple[Build, Build | None]:
    """The program to confirm, and the trusted one if there is any."""
    def build(program: str | None, launcher: str, ranks: int, threads: int) -> Build:
        return Build(find_program(program), Launcher.parse(launcher).require(), ranks, threads,
                     arguments.timeout, on_other_ranks=ranks != arguments.ranks)

    def trusted(program: str | None) -> Build:
        return build(program, arguments.reference_launcher or arguments.launcher,
                     arguments.reference_ranks or arguments.ranks, 1)

    this = build(arguments.port or arguments.godwit, arguments.launcher, arguments.ranks,
                 arguments.threads)
    if arguments.port:
        godwit = trusted(arguments.reference or arguments.godwit)
        return FilePort(**vars(this), godwit=godwit), godwit
    needs_default = arguments.tolerance is not None and DEFAULT_PROGRAM.exists()
    return this, trusted(arguments.reference) if arguments.reference or needs_default else None


def advise(trial: Trial, build: Build) -> None:
    steps = trial.outcome.report["step"]
    print("To find the first step and record that differ, set TRUSTED to a build that passes, "
          "and run:\n")
    print(f"    {shlex.join(sys.argv)} --reference \"$TRUSTED\"\n")
    print(f"Or by hand; the second command may run on another machine. Each writes {steps + 1} "
          "snapshots,\nso for a large config first try both with --set time.steps=3:\n")
    for line in commands_by_hand(trial.config, build, trial.outcome.folder):
        print(f"    {line}")


def search(trial: Trial, build: Build, reference: Build) -> None:
    last, folder = trial.outcome.report["step"], trial.outcome.folder
    print(f"Comparing with {reference.program}:", flush=True)
    try:
        config = reference.same_problem(trial.config, build.ranks, folder)
        theirs = run_to(last, config, reference, folder / "trusted", False).report["digest"]
        if theirs == trial.digest:
            print("The reference gives the same digest, so expect.digest is out of date, or both "
                  "builds have the same fault.")
            return
        if theirs != trial.expected:
            print(f"The reference does not give the expected digest either, but {theirs}.")
        print(first_difference(config, build, reference, last, folder))
    except (RunFailed, InputError) as error:
        print(f"The search stopped: {error}")


def explain(trial: Trial, build: Build, reference: Build | None) -> None:
    print(f"\n{trial.config.name}: ", end="")
    if trial.refusal:
        print(f"--tolerance does not accept it: {trial.refusal}")
        return
    if trial.result == "UNCHECKED":
        print("its own checks passed, but it has no expect.digest to compare with.")
        return
    print(f"{trial.outcome.fault or 'the digest differs'}; see {trial.outcome.folder / LOG}")
    if trial.mismatch and reference:
        search(trial, build, reference)
    elif trial.mismatch:
        advise(trial, build)


def main() -> int:
    arguments = parse_arguments()
    configs = arguments.configs or sorted((ROOT / "configs").glob("*.yaml"))
    if not configs:
        raise InputError(f"{ROOT / 'configs'} holds no configs")
    for config in configs:
        if not config.is_file():
            raise InputError(f"{config} is not a file")
    build, reference = choose_builds(arguments)
    folder = new_folder(arguments.output.absolute(), "run")

    trials = []
    for number, config in enumerate((config.absolute() for config in configs), 1):
        print(f"[{number}/{len(configs)}] {config.name}: ", end="", flush=True)
        started = time.monotonic()
        outcome = build.run(config, folder / f"{number}-{config.stem}")
        trial = Trial(config, outcome, time.monotonic() - started)
        if arguments.tolerance is not None and outcome.report and trial.result != "PASSED":
            tolerance = Tolerance(arguments.tolerance, arguments.steps, reference or build)
            trial = trial.within(tolerance, build)
        trials.append(trial)
        print(trial.result, flush=True)
    for trial in trials:
        if trial.result != "PASSED":
            explain(trial, build, reference)

    print()
    print_table([["config", "result", "digest", "expected", "seconds", "particle-steps/s", "match"],
                 *(trial.row() for trial in trials)])
    passed = sum(trial.result == "PASSED" for trial in trials)
    print(f"\n{passed} of {len(trials)} passed with -n {build.ranks}. The runs are in {folder}.")
    reports = [trial.outcome.report for trial in trials]
    for facts in [report["build"] for report in reports if "build" in report][:1]:
        print("; ".join(facts[key] for key in ("commit", "compiler", "kokkos", "mpi", "device")))
    if any(trial.outcome.status == BAD_INPUT for trial in trials):
        return BAD_INPUT
    return 0 if passed == len(trials) else 1
