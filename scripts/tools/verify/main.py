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
from ..places import PROGRAM_HELP, ROOT, find_program, new_folder
from .build import Build
from .difference import SearchFailed, commands_by_hand, first_difference, run_to

BAD_INPUT = 2


@dataclass(frozen=True)
class Trial:
    config: Path
    outcome: Outcome
    seconds: float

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
        if self.outcome.fault or self.mismatch:
            return "FAILED"
        return "PASSED" if self.expected else "UNCHECKED"

    def row(self) -> list[str]:
        rate = self.outcome.report.get("particle_steps_per_s")
        return [self.config.name, self.result, self.digest or "-", self.expected or "-",
                f"{self.seconds:.1f}", f"{rate:.3g}" if rate else "-"]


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
    parser.add_argument("--reference", metavar="PROGRAM",
                        help="a trusted build, with which to find where a wrong digest begins")
    parser.add_argument("--reference-launcher", metavar="COMMAND", help="(that of --launcher)")
    parser.add_argument("--reference-ranks", type=whole_number, metavar="N", help="(those of -n)")
    parser.add_argument("--timeout", type=whole_number, default=1800, metavar="SECONDS",
                        help="for one run (1800)")
    parser.add_argument("--output", type=Path, default=Path("out/verify"), metavar="FOLDER",
                        help="where each use makes a folder of its own (out/verify)")
    return parser.parse_args()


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
        theirs = run_to(last, trial.config, reference, folder / "trusted", False).report["digest"]
        if theirs == trial.digest:
            print("The reference gives the same digest, so expect.digest is out of date, or both "
                  "builds have the same fault.")
            return
        if theirs != trial.expected:
            print(f"The reference does not give the expected digest either, but {theirs}.")
        print(first_difference(trial.config, build, reference, last, folder))
    except SearchFailed as error:
        print(f"The search stopped: {error}")


def explain(trial: Trial, build: Build, reference: Build | None) -> None:
    print(f"\n{trial.config.name}: ", end="")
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
    build = Build(find_program(arguments.godwit), Launcher.parse(arguments.launcher).require(),
                  arguments.ranks, arguments.threads, arguments.timeout)
    reference = None if arguments.reference is None else replace(
        build, program=find_program(arguments.reference), threads=1,
        ranks=arguments.reference_ranks or build.ranks,
        launcher=Launcher.parse(arguments.reference_launcher or arguments.launcher).require())
    folder = new_folder(arguments.output.absolute(), "run")

    trials = []
    for number, config in enumerate((config.absolute() for config in configs), 1):
        print(f"[{number}/{len(configs)}] {config.name}: ", end="", flush=True)
        started = time.monotonic()
        outcome = build.run(config, folder / f"{number}-{config.stem}")
        trials.append(Trial(config, outcome, time.monotonic() - started))
        print(trials[-1].result, flush=True)
    for trial in trials:
        if trial.result != "PASSED":
            explain(trial, build, reference)

    print()
    print_table([["config", "result", "digest", "expected", "seconds", "particle-steps/s"],
                 *(trial.row() for trial in trials)])
    passed = sum(trial.result == "PASSED" for trial in trials)
    print(f"\n{passed} of {len(trials)} passed with -n {build.ranks}. The runs are in {folder}.")
    for facts in [trial.outcome.report["build"] for trial in trials if trial.outcome.report][:1]:
        print("; ".join(facts[key] for key in ("commit", "compiler", "kokkos", "mpi", "device")))
    if any(trial.outcome.status == BAD_INPUT for trial in trials):
        return BAD_INPUT
    return 0 if passed == len(trials) else 1
