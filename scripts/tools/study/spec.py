"""The keys of a study file."""

import itertools
import json
import math
import os
import re
import shlex
from argparse import ArgumentTypeError
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Union

from ..cli import InputError, excerpt, suggest, whole_number
from ..launch import ask
from .setup import SETUP_KEYS, parse_environment

# YAML as `godwit json` prints it: keys are in lower case, and every scalar is text.
Value = Union[None, str, list["Value"], dict[str, "Value"]]

MAX_POINTS = 1000
KEYS = ("kind", "config", "ranks", "threads", "repeats", "set", "vary", "launcher", "timeout",
        "cores", "output", "slurm", "bench", "build", "environment", "nodes", "ranks_per_node")


@dataclass(frozen=True)
class Slurm:
    cores_per_node: int | None
    options: dict[str, str]
    setup: list[str]


@dataclass(frozen=True)
class Study:
    name: str
    kind: str  # strong, weak or bench
    config: Path  # a bench has none, and ignores this
    ranks: list[int]
    threads: list[int]
    repeats: int
    settings: dict[str, Value]
    varied: dict[str, list[Value]]
    launcher: str | None
    timeout: int  # seconds, for one run
    cores: int | None
    output: Path
    slurm: Slurm
    folder: Path  # of the study file
    bench: str
    build: str | None
    environment: str
    nodes: int | None
    ranks_per_node: int | None
    setups: dict[str, dict[str, str]]  # those of SETUP_KEYS that vary: each value, by its label


def as_list(value: Value) -> list[Value]:
    return value if isinstance(value, list) else [value]


class Section:
    """A map whose values are read by type. A key with no value is as if it were absent."""

    def __init__(self, value: Value, prefix: str, keys: Sequence[str] | None = None) -> None:
        if value is not None and not isinstance(value, dict):
            raise InputError(f"{prefix[:-1]}: expected keys and values, but found {excerpt(value)}")
        self.values: dict[str, Value] = value or {}
        self.prefix = prefix
        for key in self.values:
            if keys is not None and key not in keys:
                raise InputError(f"{excerpt(prefix + key)} is not a key; {suggest(key, keys)}")

    def refusal(self, key: str, message: object) -> InputError:
        return InputError(f"{self.prefix}{key}: {message}")

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def get(self, key: str, default: Value = None) -> Value:
        if not self.has(key) and default is None:
            raise self.refusal(key, "is missing")
        return self.values[key] if self.has(key) else default

    def section(self, key: str, keys: Sequence[str] | None = None) -> "Section":
        return Section(self.values.get(key), f"{self.prefix}{key}.", keys)

    def text(self, key: str, default: str | None = None) -> str:
        value = self.get(key, default)
        if not isinstance(value, str) or not value or re.search(r"[\x00-\x1f]", value):
            raise self.refusal(key, f"expected a line of text, but found {excerpt(value)}")
        return value

    def environment(self, key: str, value: Value) -> str:
        """Words of the form NAME=value, on one line or in a list with one in each item."""
        if isinstance(value, dict):
            raise self.refusal(key, "write each variable as NAME=value, and not as a key, since "
                                    "keys lose their letter case")
        if isinstance(value, list):
            if not all(isinstance(item, str) for item in value):
                raise self.refusal(key, f"expected NAME=value, but found {excerpt(value)}")
            value = shlex.join(map(str, value))
        try:
            parse_environment(value or "")
        except InputError as error:
            raise self.refusal(key, error) from None
        return value or ""

    def count(self, key: str, value: Value, most: int = 100_000_000) -> int:
        try:
            return whole_number(value, most=most)
        except ArgumentTypeError as error:
            raise self.refusal(key, error) from None

    def optional_count(self, key: str, most: int = 100_000_000) -> int | None:
        return self.count(key, self.values[key], most) if self.has(key) else None

    def counts(self, key: str, default: str | None = None) -> list[int]:
        numbers = [self.count(key, value) for value in as_list(self.get(key, default))]
        if not numbers or len(set(numbers)) < len(numbers):
            raise self.refusal(key, "expected one or more numbers, none of them twice")
        return sorted(numbers)

    def config_keys(self) -> dict[str, Value]:
        """Nested keys are the same as dotted ones. An empty map is a value."""
        found: dict[str, Value] = {}
        for key, value in self.values.items():
            if not re.fullmatch(r"\w[\w.-]*", key):
                raise self.refusal(excerpt(key), "is not a config key")
            inner = ({f"{key}.{k}": v for k, v in self.section(key).config_keys().items()}
                     if value and isinstance(value, dict) else {key: value})
            for twice in inner.keys() & found.keys():
                raise self.refusal(twice, "is given twice")
            found |= inner
        return found


def read_slurm(section: Section) -> Slurm:
    given = section.section("options")
    options: dict[str, str] = {}
    for key in given.values:
        name = key.lstrip("-")
        if not re.fullmatch(r"[a-z][a-z-]+", name):
            raise given.refusal(excerpt(key), "is not the long name of an option of sbatch")
        if name in ("nodes", "ntasks", "cpus-per-task", *options):
            raise given.refusal(name, "is already set, by the study or by another key")
        options[name] = given.text(key, "true")
    setup = as_list(section.get("setup", []))
    if not all(isinstance(line, str) for line in setup):
        raise section.refusal("setup", "expected lines of shell; quote a line that has a colon")
    return Slurm(section.optional_count("cores_per_node"), options, list(map(str, setup)))


def read_setups(vary: Section) -> dict[str, dict[str, str]]:
    """Each key has a list of values, or a map from a short name to each value."""
    setups: dict[str, dict[str, str]] = {}
    for key in filter(SETUP_KEYS.__contains__, vary.values):
        given = vary.values[key]
        if not given:
            raise vary.refusal(key, "has no values")
        if key == "nodes":
            setups[key] = {str(count): str(count) for count in vary.counts(key)}
            continue
        setups[key] = {}
        for name, value in (given.items() if isinstance(given, dict)
                            else [("", value) for value in as_list(given)]):
            text = (vary.environment(key, value) if key == "environment"
                    else Section({key: value}, vary.prefix).text(key))
            label = name or text or "none"
            if label in setups[key]:
                raise vary.refusal(key, f"has {excerpt(label)} twice")
            setups[key][label] = text
    return setups


def read_ranks(top: Section, setups: dict[str, dict[str, str]]) -> list[int]:
    """Also adds to `setups` a list of nodes that each count of ranks is to be spread over."""
    if per_node := top.optional_count("ranks_per_node"):
        if top.has("ranks") or "nodes" in setups:
            raise top.refusal("ranks_per_node", "goes with the key nodes, in place of ranks; to "
                                                "spread the same ranks, give ranks and vary.nodes")
        return [nodes * per_node for nodes in top.counts("nodes")]
    if top.has("nodes") and not top.has("ranks"):
        raise top.refusal("nodes", "needs ranks_per_node, or ranks")
    ranks = top.counts("ranks")
    counts = top.counts("nodes") if top.has("nodes") else list(map(int, setups.get("nodes", ())))
    if top.has("nodes") and len(counts) > 1:
        setups["nodes"] = {str(count): str(count) for count in counts}
    if counts and (counts[-1] > ranks[-1] or counts[0] > ranks[0]):
        nodes, most = (counts[-1], ranks[-1]) if counts[-1] > ranks[-1] else (counts[0], ranks[0])
        raise top.refusal("nodes", f"{nodes} nodes need more ranks than {most}")
    for nodes, count in itertools.product(counts, ranks):
        if count > nodes and count % nodes:
            raise top.refusal("nodes", f"{count} ranks do not divide evenly among {nodes} nodes")
    return ranks


def read_kind(top: Section) -> str:
    kind = top.text("kind", "bench" if top.has("bench") else None).lower()
    if kind not in ("strong", "weak", "bench"):
        raise top.refusal("kind", f"expected strong, weak or bench, but found {excerpt(kind)}")
    if kind != "bench" and top.has("bench"):
        raise top.refusal("bench", f"needs kind: bench, and not {kind}")
    if kind == "bench" and top.has("config"):
        raise top.refusal("config", "a bench has no config; give its options under set and vary")
    return kind


def interpret(top: Section, path: Path) -> Study:
    kind, vary = read_kind(top), top.section("vary")
    setups = read_setups(vary)
    settings = top.section("set").config_keys()
    others = Section({k: v for k, v in vary.values.items() if k not in setups}, vary.prefix)
    varied = {key: as_list(values) for key, values in others.config_keys().items()}
    if any(key.startswith("environment.") for key in vary.values):
        raise vary.refusal("environment", "write each variable as NAME=value, and not as a key")
    for key in SETUP_KEYS:
        if key in settings:
            raise InputError(f"set.{key}: is a key of the study itself; move it out of set")
        if key in setups and top.has(key) and key != "environment":
            raise InputError(f"{key} is both a key of the study and under vary")
    for key, values in varied.items():
        if key in settings:
            raise InputError(f"{key} is under both set and vary")
        if not values:
            raise InputError(f"vary.{key}: has no values")
    # Keys are set in order, so that a whole section would undo a part that came before it.
    keys = [*settings, *varied]
    for index, whole in enumerate(keys):
        for part in keys[:index]:
            if part.startswith(f"{whole}."):
                raise InputError(f"{part} would be lost, since {whole} is then replaced as a "
                                 f"whole; give it within each value of {whole}")
    if "output.dir" in settings or "output.dir" in varied:
        raise InputError("output.dir: the study gives each run a folder; use the key output")
    ranks, threads = read_ranks(top, setups), top.counts("threads", "1")
    variants = math.prod(map(len, varied.values())) * math.prod(map(len, setups.values()))
    if len(ranks) * len(threads) * variants > MAX_POINTS:
        raise InputError(f"has more points than the limit of {MAX_POINTS}")
    if kind == "weak" and len(ranks) < 2:
        raise top.refusal("ranks", "a weak study needs two or more counts")
    ranks_per_node = top.optional_count("ranks_per_node")
    fixed_nodes = top.has("nodes") and not ranks_per_node and "nodes" not in setups
    return Study(
        name=path.stem, kind=kind, ranks=ranks, threads=threads, settings=settings, varied=varied,
        config=path.parent / os.path.expanduser("" if kind == "bench" else top.text("config")),
        folder=path.parent, bench=top.text("bench").lower() if kind == "bench" else "",
        build=top.text("build") if top.has("build") else None, setups=setups,
        environment=top.environment("environment", top.values.get("environment")),
        nodes=top.counts("nodes")[0] if fixed_nodes else None, ranks_per_node=ranks_per_node,
        repeats=top.optional_count("repeats", 1000) or 3,
        launcher=top.text("launcher") if top.has("launcher") else None,
        timeout=top.optional_count("timeout") or 1800,
        cores=top.optional_count("cores"),
        output=Path(os.path.expanduser(top.text("output", f"out/studies/{path.stem}"))),
        slurm=read_slurm(top.section("slurm", ("cores_per_node", "options", "setup"))))


def trimmed(value: Value) -> Value:
    """The same value, without the spaces around any text in it."""
    if isinstance(value, dict):
        return {key: trimmed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(trimmed, value))
    if value and re.search("[\0\ufffd]", value):  # U+FFFD stands for bytes that were not UTF-8.
        raise InputError(f"{excerpt(value)} is not text; save the file as UTF-8")
    return value and value.strip()


def read_study(path: Path, program: Path) -> Study:
    """The program parses the YAML, so that a study may be written just as a config may."""
    document = json.loads(ask(program, "json", str(path.absolute())))
    try:
        return interpret(Section(trimmed(document), "", KEYS), path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
