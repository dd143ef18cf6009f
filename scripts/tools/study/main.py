"""The command line of scripts/study."""

import argparse
import shlex
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ..cli import InputError, print_table
from ..launch import LAUNCHER_HELP
from ..places import PROGRAM_HELP, find_program
from .jobs import to_submit
from .local import run_plan
from .machine import machine
from .plan import Plan, make_plan, source_hash
from .results import faults, gather, missing, notes
from .setup import find_build
from .slurm import SRUN, check_nodes, submit, write_jobs
from .spec import Study, read_study
from .store import CHARTS, PAGE, POINTS_CSV, RUNS_CSV, Store, read_plan, write_whole
from .tables import as_csv, point_rows, run_rows, summary


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Runs a study of scaling, throughput or a bench, or goes on with one, and "
                    "writes an HTML report, SVG charts and CSV tables.",
        epilog="Exit status: 0 for a complete study, 1 if a point failed or lacks runs or digests "
               "differ, 2 for bad input.")
    parser.add_argument("study", type=Path, metavar="STUDY.yaml")
    parser.add_argument("--godwit", metavar="PROGRAM", help=PROGRAM_HELP)
    parser.add_argument("--launcher", metavar="COMMAND", help=LAUNCHER_HELP)
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="instead of the study's own")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--slurm", action="store_true",
                      help="run nothing, but write job scripts for the runs that are missing")
    mode.add_argument("--collect", action="store_true",
                      help="run nothing, but write the tables and page from the runs so far")
    # The script `submit` uses this, with its own folder in place of the study file.
    mode.add_argument("--submit", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser.parse_args()


def publish(plan: Plan, store: Store) -> int:
    # Importing matplotlib takes a while, which a refusal need not wait for.
    from .page import write_page
    from .panels import conclusion, make_panels
    results = gather(plan, store)
    write_whole(store.folder / POINTS_CSV, as_csv(point_rows(results)))
    write_whole(store.folder / RUNS_CSV, as_csv(run_rows(results)))
    panels = make_panels(results)
    write_page(store.folder, plan, results, panels)
    print()
    print_table(summary(results))
    wrong = [*(f"FAILED: {fault}" for fault in faults(results)),
             *(f"INCOMPLETE: {line}" for line in missing(results))]
    if panels:
        print("", machine(plan, results), *conclusion(panels), sep="\n")
    print("", *notes(results), *wrong, sep="\n")
    print(f"Wrote {store.folder / PAGE}, with {POINTS_CSV}, {RUNS_CSV} and {CHARTS}/ beside it.")
    return 1 if wrong else 0


def collect(study: Study, store: Store) -> int:
    plan = read_plan(store.folder)
    if plan is None:
        raise InputError(f"{store.folder} holds no study to collect")
    if plan.source_hash != source_hash(study):
        print("The study or its config has changed since. These are the results of its old form.")
    with store.locked():
        return publish(replace(plan, repeats=study.repeats, cores=study.cores), store)


def main() -> int:
    arguments = parse_arguments()
    if arguments.submit is not None:
        return submit(arguments.study, arguments.submit)
    program = find_program(arguments.godwit)
    study = read_study(arguments.study, program)
    if not find_spec("matplotlib"):  # Say so before the runs, and not after them.
        raise ModuleNotFoundError(name="matplotlib")
    store = Store(arguments.output or study.output)
    if arguments.collect:
        return collect(study, store)

    launcher = arguments.launcher or study.launcher or (SRUN if arguments.slurm else "mpirun")
    try:
        if arguments.launcher and "launcher" in study.setups:
            raise InputError("vary.launcher: cannot be used with --launcher")
        if study.build and not arguments.godwit:
            program = find_build(study.build, study.folder)
        if arguments.slurm:
            check_nodes(study)
        print(f"Checking the points of {arguments.study}", flush=True)
        plan = make_plan(study, program, launcher, arguments.slurm)
    except InputError as error:
        raise InputError(f"{arguments.study}: {error}") from None

    with store.locked():
        store.adopt(plan)
        if not arguments.slurm:
            try:
                run_plan(plan, store, study.timeout)
            except KeyboardInterrupt:
                print("\nStopping. The same command goes on from here.")
                publish(plan, store)
                raise
        else:
            to_do, in_queue = to_submit(plan, store)
            if to_do:
                script = write_jobs(study, plan, store, to_do)
                print(f"Submit them with {shlex.quote(str(script))}, "
                      "and later repeat this command with --collect in place of --slurm.")
            elif in_queue:
                print("No job was written: each point has its runs, or a job in the queue.")
            if to_do or in_queue:
                return 0
        return publish(plan, store)
