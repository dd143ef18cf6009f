"""Turns a study into points, each with its resolved config, before anything runs."""

import hashlib
import itertools
import json
import os
import re
import shlex
from argparse import ArgumentTypeError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml

from ..cli import InputError, excerpt, whole_number
from ..launch import Launcher, ask, set_options
from .bench import ANNOUNCE, known_options, option_words
from .cores import processor
from .setup import Setup, find_build, parse_environment
from .spec import Study, Value, as_list


@dataclass(frozen=True)
class Point:
    name: str  # of its folder. It ends in a hash of all that the point's times depend on.
    ranks: int
    threads: int
    variant: dict[str, str]  # the varied keys, with the labels of their values
    problem: str  # a hash of what decides the digest
    cells: int
    particles: int
    config: str  # the resolved config, or a bench's command line
    nodes: int | None = None  # as asked for
    bench: str = ""
    options: dict[str, str] = field(default_factory=dict)  # of the bench
    writes_csv: bool = False  # whether the bench takes --csv
    command: list[str] = field(default_factory=list)  # up to the paths in the point's folder
    program: str = ""
    program_hash: str = ""
    version: str = ""

    @property
    def cores(self) -> int:
        return self.ranks * self.threads

    @property
    def variant_label(self) -> str:
        return ", ".join(f"{key}={text}" for key, text in self.variant.items())

    @property
    def size_label(self) -> str:
        return (f"{self.ranks} rank{'s' * (self.ranks > 1)}"
                + f" x {self.threads} threads" * (self.threads > 1)
                + (f" on {self.nodes} node{'s' * (self.nodes > 1)}"
                   if self.nodes and "nodes" not in self.variant else ""))

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.size_label, self.variant_label)))


@dataclass(frozen=True)
class Plan:
    name: str
    kind: str
    repeats: int
    cores: int | None
    launcher: str
    program_hash: str
    source_hash: str
    points: list[Point]
    environment: str = ""
    processor: str = ""  # of the host that started the runs; not known for Slurm jobs


def fingerprint(*things: object) -> str:
    return hashlib.sha256(json.dumps(things, sort_keys=True).encode()).hexdigest()[:10]


def source_hash(study: Study) -> str:
    """Tells, without checking any point, whether a saved plan is still that of the study."""
    config = study.config.read_bytes().hex() if study.config.is_file() else None
    optional = [study.bench, study.build, study.environment, study.nodes, study.ranks_per_node,
                study.setups]
    return fingerprint(study.kind, study.ranks, study.threads, study.settings, study.varied, config,
                       *optional * any(optional))


def show(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {show(item)}" for key, item in value.items()) + "}"
    with suppress(ArgumentTypeError):
        return str(whole_number(value, most=10**15))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def look_up(config: Any, dotted_key: str, default: object) -> object:
    for key in dotted_key.split("."):
        if not isinstance(config, dict) or key not in config:
            return default
        config = config[key]
    return config


def label(given: Value, resolved: object) -> str:
    """It is the same on all ranks, as a resolved section or default need not be."""
    return show(given if given is None or isinstance(given, dict) else resolved)


def physics(config: dict[str, Any]) -> dict[str, Any]:
    others = ("exchange", "gpu", "balance", "output", "checkpoint", "expect")
    time = {key: value for key, value in config["time"].items() if key != "wall_limit"}
    domain = {key: value for key, value in config["domain"].items() if key != "ranks"}
    md = {key: value for key, value in config.get("md", {}).items() if key != "skin"}
    return ({key: value for key, value in config.items() if key not in others}
            | {"time": time, "domain": domain} | ({"md": md} if md else {}))


@cache
def answer(program: Path, environment: tuple[str, ...], *arguments: str) -> str:
    """Variants that differ only in their launcher or nodes ask the same questions."""
    return ask(program, *arguments, environment=environment)


def config_point(study: Study, setup: Setup, ranks: int,
                 choice: dict[str, Value]) -> tuple[Point, list[object]]:
    """A point that lacks its name and its setup, and the inputs that its times depend on."""
    options = set_options({**study.settings, **choice, "output.dir": "out"})
    text = answer(setup.program, tuple(setup.environment), "check", str(study.config.absolute()),
                  "--ranks", str(ranks), *options)
    size = re.search(r"^#.* (\d+) x (\d+) x (\d+) cells, (?:about )?(\d+) particles", text, re.M)
    if not size:
        raise InputError(f"{setup.program} check did not print a problem's size")
    nx, ny, nz, particles = map(int, size.groups())
    config = yaml.safe_load(text)
    files = [look_up(config, key, None) for key in ("particles.file", "flow.file")]
    stamp = sum(Path(str(file)).stat().st_mtime_ns for file in files if file) or None
    variant = {key: label(value, look_up(config, key, value)) for key, value in choice.items()}
    return Point("", ranks, 1, variant, fingerprint(physics(config)), nx * ny * nz, particles,
                 text, command=[str(setup.program)]), [config, stamp]


def bench_point(study: Study, setup: Setup, ranks: int,
                choice: dict[str, Value]) -> tuple[Point, list[object]]:
    """The same for a bench."""
    options = {}
    for key, value in (study.settings | choice).items():
        items = as_list(value)
        if not items or not all(item and isinstance(item, str) for item in items):
            raise InputError(f"{key}: expected a value or a list, but found {excerpt(value)}")
        options[key] = ",".join(map(str, items))
    ask_bench = partial(answer, setup.program, tuple(setup.environment), "bench")
    known = known_options(ask_bench, study.bench)
    words = [study.bench, *option_words(options, known)]
    ask_bench(*words, "--help")  # The program checks the values before it prints its help.
    stamps = [os.stat(value).st_mtime_ns for value in options.values() if os.path.isfile(value)]
    return Point("", ranks, 1, {key: show(value) for key, value in choice.items()}, "", 0, 0,
                 shlex.join(["godwit", "bench", *words]), bench=study.bench,
                 options=options, writes_csv="csv" in known,
                 command=[*ANNOUNCE, str(setup.program), "bench", *words]), [sorted(words), stamps]


@cache
def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def make_points(study: Study, setup: Setup, labels: dict[str, str], ranks: int,
                choice: dict[str, Value], in_jobs: bool) -> list[Point]:
    """One for each count of threads. `labels` name what is varied of the setup."""
    version = answer(setup.program, tuple(setup.environment), "--version")
    if max(study.threads) > 1 and re.search(r"Kokkos \S+ Serial", version):
        raise InputError(f"threads: {setup.program} has Kokkos's Serial back end, which runs one "
                         "thread a rank; name an OpenMP build with --godwit")
    try:
        point, inputs = (bench_point if study.bench else config_point)(study, setup, ranks, choice)
    except InputError as error:
        where = "".join(f", {key}={show(value)}" for key, value in {**choice, **labels}.items())
        raise InputError(f"at ranks={ranks}{where}: {error}") from None
    nodes = ranks // study.ranks_per_node if study.ranks_per_node else setup.nodes
    slurm = study.slurm
    # A longer time limit is the usual cure for a job that failed, and changes no result.
    job = [slurm.cores_per_node, slurm.setup, slurm.options | {"time": ""}]
    circumstances = [version, file_hash(setup.program), setup.launcher.words,
                     job if in_jobs else processor(), *filter(None, [setup.environment, nodes])]
    return [replace(
        point, name=f"r{ranks}-t{threads}-{fingerprint(*inputs, circumstances)}", threads=threads,
        variant=point.variant | labels, nodes=nodes, program=str(setup.program),
        program_hash=file_hash(setup.program), version=", ".join(version.splitlines()),
        command=setup.launcher.prefix(ranks, threads, nodes or 1, setup.environment)
        + point.command) for threads in study.threads]


def check_growth(kind: str, points: list[Point]) -> None:
    """The points are one variant's, by rising ranks."""
    first = points[0]
    for point in points[1:]:
        if kind == "strong" and (point.cells, point.particles) != (first.cells, first.particles):
            raise InputError("a strong study needs one problem, but this one grows with the ranks; "
                             "use domain.cells and particles.count, or kind: weak")
        what = "particles" if first.particles else "cells"
        sizes = getattr(first, what), getattr(point, what)
        if kind == "weak" and abs(sizes[1] * first.ranks / (sizes[0] * point.ranks) - 1) > 0.05:
            raise InputError(
                f"a weak study needs a problem that grows with the ranks, but it has {sizes[0]} "
                f"{what} on {first.size_label} and {sizes[1]} on {point.size_label}; "
                "set domain.cells_per_rank, and particles.per_rank in place of particles.count")


def make_setup(study: Study, labels: dict[str, str], program: Path, launcher: str,
               in_jobs: bool) -> Setup:
    """`program` and `launcher` are for a study that does not vary them."""
    chosen = {key: study.setups[key][label] for key, label in labels.items()}
    setup = Setup(find_build(chosen["build"], study.folder) if "build" in chosen else program,
                  Launcher.parse(chosen.get("launcher", launcher)),
                  parse_environment(study.environment)
                  + parse_environment(chosen.get("environment", "")),
                  int(chosen["nodes"]) if "nodes" in chosen else study.nodes)
    has_nodes = setup.nodes or study.ranks_per_node
    if setup.launcher.places_nodes and not has_nodes:
        raise InputError("launcher: has {nodes} or {ranks_per_node}, but the study gives no nodes")
    if not in_jobs:  # A job's own options place its ranks.
        setup.launcher.require()
        if has_nodes and not setup.launcher.places_nodes:
            raise InputError("nodes: the launcher must have {nodes} or {ranks_per_node}, as in "
                             "'mpirun --map-by ppr:{ranks_per_node}:node' or 'srun -N {nodes}'; "
                             "or use --slurm")
    return setup


def make_plan(study: Study, program: Path, launcher: str, in_jobs: bool) -> Plan:
    setups = [(make_setup(study, labels, program, launcher, in_jobs), labels) for labels in (
        dict(zip(study.setups, values)) for values in itertools.product(*study.setups.values()))]
    points: dict[str, Point] = {}
    for values in itertools.product(*study.varied.values()):
        choice = dict(zip(study.varied, values))
        firsts: dict[int, Point] = {}
        for setup, labels in setups:
            variant = [point for ranks in study.ranks if ranks >= (setup.nodes or 1)
                       for point in make_points(study, setup, labels, ranks, choice, in_jobs)]
            check_growth(study.kind, variant)
            for point in variant:
                # Two builds may spell one resolved config differently. It is still one problem.
                first = firsts.setdefault(point.ranks, point)
                point = replace(point, problem=first.problem, variant=first.variant | labels)
                if (twin := points.setdefault(point.name, point)) is not point:
                    raise InputError("vary: two choices give the same config and are run alike: "
                                     f"{twin.variant_label} and {point.variant_label}")
    launchers = dict.fromkeys(" ".join(setup.launcher.words) for setup, _ in setups)
    return Plan(study.name, study.kind, study.repeats, study.cores, "; ".join(launchers),
                file_hash(program), source_hash(study), list(points.values()), study.environment,
                "" if in_jobs else "".join(processor()).partition(":")[2].strip())
