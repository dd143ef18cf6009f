"""A study's folder. Every run gets a new folder in its point's, and none is ever removed."""

import errno
import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ..cli import InputError
from ..outcome import Report, judge
from ..places import make_folder, new_folder
from .bench import Reading, found_wrong_values, read_bench
from .cores import count_cores
from .plan import Plan, Point

PLAN, PAGE, POINTS_CSV, RUNS_CSV = "plan.json", "study.html", "points.csv", "runs.csv"
CHARTS = "charts"
ENDING = "ending.txt"  # A line each for the exit status, the host and the cores; written last.


@dataclass(frozen=True)
class Run:
    folder: Path
    report: Report  # empty for a bench
    fault: str
    host: str
    cores: int | None
    nodes: int | None = None  # An earlier build reports neither these nor its processor.
    processors: list[str] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)  # of a bench

    @property
    def seconds_per_step(self) -> float:
        return float(self.report["timed_seconds"]["max"] / self.report["timed_steps"])


def read_bench_run(point: Point, run: Run, status: int) -> Run:
    if status != 0:
        wrong = status == 1 and found_wrong_values(run.folder)
        return replace(run, fault="the bench found wrong values") if wrong else run
    readings, places, fault = read_bench(run.folder, point.ranks)
    return replace(run, fault=fault, readings=readings, nodes=len({host for host, _ in places}),
                   processors=sorted({name for _, name in places if name}))


def read_run(point: Point, folder: Path) -> Run | None:
    """None for one that was cut short, or is still going."""
    try:
        status, host, cores = (folder / ENDING).read_text().splitlines()
        outcome = judge(folder, int(status), point.ranks, point.threads)
        run = Run(folder, outcome.report, outcome.fault, host, count_cores(cores))
        if point.bench:
            run = read_bench_run(point, run, int(status))
    except (OSError, ValueError):
        return None
    if report := run.report:
        name = report["build"].get("processor")
        run = replace(run, nodes=report.get("nodes"), processors=[str(name)] if name else [],
                      fault=run.fault or ("" if report["timed_steps"] else "no step was timed"))
    if not run.fault and point.nodes and run.nodes and run.nodes != point.nodes:
        return replace(run, fault=f"asked for {point.nodes} nodes, but the launcher gave "
                                  f"{run.nodes}")
    return run


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def locked(self) -> Iterator[None]:
        make_folder(self.folder)
        with (self.folder / ".study.lock").open("w") as file:
            try:
                # lockf takes an fcntl lock. On GPFS, a lock by flock holds only within one node.
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:  # Some parallel file systems have no locks.
                if error.errno in (errno.EAGAIN, errno.EACCES):
                    raise InputError(f"another study is running in {self.folder}") from None
            yield

    def home(self, point: Point) -> Path:
        return self.folder.absolute() / "points" / point.name

    def command(self, point: Point) -> list[str]:
        """All of a run's command but where it writes."""
        return point.command + ([] if point.bench else [str(self.home(point) / "config.yaml")])

    def runs(self, point: Point) -> list[Run]:
        folders = sorted(self.home(point).glob("run-*"), key=lambda f: (len(f.name), f.name))
        return [run for folder in folders if (run := read_run(point, folder))]

    def runs_to_do(self, plan: Plan, point: Point) -> int:
        return max(0, plan.repeats - sum(not run.fault for run in self.runs(point)))

    def adopt(self, plan: Plan) -> None:
        """Saves the plan and its configs. The tables and page of another plan are moved aside."""
        saved = read_plan(self.folder)
        names = {point.name for point in plan.points}
        earlier = {point.name for point in saved.points} if saved else set()
        files = [path for name in (PLAN, PAGE, POINTS_CSV, RUNS_CSV, CHARTS)
                 if (path := self.folder / name).exists()]
        if files and earlier != names:
            aside = new_folder(self.folder, "previous")
            for path in files:
                path.rename(aside / path.name)
            print(f"The study, its config, the program or how it is run has changed: "
                  f"{len(names & earlier)} of {len(earlier)} earlier points still apply.\n"
                  f"The earlier tables and page are in {aside}, and all runs are kept.")
        for point in plan.points:
            make_folder(self.home(point))
            write_whole(self.home(point) / ("command.txt" if point.bench else "config.yaml"),
                        point.config)
        write_plan(self.folder, plan)


def read_plan(folder: Path) -> Plan | None:
    try:
        saved = json.loads((folder / PLAN).read_text())
        return Plan(**saved | {"points": [Point(**point) for point in saved["points"]]})
    except (OSError, ValueError, TypeError, KeyError):
        return None


def write_plan(folder: Path, plan: Plan) -> None:
    write_whole(folder / PLAN, json.dumps(asdict(plan), indent=1))


def write_whole(path: Path, text: str) -> None:
    """A reader, such as a job that is just starting, never sees part of the file."""
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")
    draft.replace(path)
