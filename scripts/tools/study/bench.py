"""Checks the options of `godwit bench`, and reads what a bench has measured.

The program's own help says which benches and options there are, so none is listed here.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ..cli import InputError, excerpt, suggest
from ..outcome import LOG

BENCH_CSV = "bench.csv"
# A bench writes no report. So each rank starts as a shell that logs its host and processor.
ANNOUNCE = ("sh", "-c", 'echo "Godwit rank on $(uname -n): '
            '$(sed -n \'/^model name/{s/[^:]*: *//p;q;}\' /proc/cpuinfo)"; exec "$@"', "sh")
ANNOUNCEMENT = re.compile(r"Godwit rank on (\S+): ?(.*)")
# A line of NAME=number, after any label that a launcher gives it.
FIGURES = re.compile(r"^(?:.*: ?)?(\w+=[\d.e+-]+(?: \w+=[\d.e+-]+)*)\r?$", re.M)
# The name of a time or a rate ends in its unit. These factors give seconds, and counts a second.
UNITS = {"microseconds": 1e-6, "us": 1e-6, "milliseconds": 1e-3, "ms": 1e-3, "seconds": 1.0,
         "per_s": 1.0}


@dataclass(frozen=True)
class Reading:
    case: dict[str, str]  # what was measured, such as a pattern, a size and a protocol
    figure: str  # the bench's name for the value
    value: float  # in the unit that the name ends in
    others: dict[str, str]  # what the bench gave beside it, such as its traffic


def unit_factor(name: str) -> float | None:
    """None for a name that is neither a time's nor a rate's."""
    return next((factor for unit, factor in UNITS.items() if f"_{name}".endswith(f"_{unit}")), None)


def known_options(ask_bench: Callable[..., str], bench: str) -> list[str]:
    """`ask_bench` gives what `godwit bench` prints for some arguments."""
    benches = re.findall(r"^  (\w[\w-]*)", ask_bench("--help").partition("Subcommands:")[2], re.M)
    if bench not in benches:
        raise InputError(f"bench: the program has no bench {excerpt(bench)}; "
                         f"{suggest(bench, benches)}")
    return re.findall(r"^  --([\w-]+)", ask_bench(bench, "--help"), re.M)


def option_words(options: dict[str, str], known: list[str]) -> list[str]:
    """With the name and the value in one word, no value can be taken for an option."""
    words = []
    for key, value in options.items():
        name = key.replace("_", "-")
        if name == "csv":
            raise InputError("csv: the study gives each run a file; use the key output")
        if name not in known:
            raise InputError(f"{excerpt(key)} is not an option of the bench; "
                             f"{suggest(name, known)}")
        words.append(f"--{name}={value}")
    return words


def read_table(rows: list[dict[str, str]]) -> list[Reading]:
    """A row's figure is its first time or rate. Its case is its protocol, and the columns before
    the figure that tell it from other rows. A column that is the same in all rows is left out of
    the case, as it may be measured, and so differ a little between counts of ranks."""
    readings = []
    for row in rows:
        names = [name for name in row if name not in (None, "ranks", "verdict")]
        at = [bool(unit_factor(name)) for name in names].index(True)
        case = {name: row[name] for name in names[:at]
                if name == "protocol" or any(other[name] != row[name] for other in rows)}
        readings.append(Reading(case, names[at], float(row[names[at]]), {
            name: row[name] for name in names if name not in (*case, names[at])}))
    return readings


def repeats(readings: Iterable[Reading]) -> list[list[Reading]]:
    """Groups the readings of a point's runs by case and figure, each group by rising value."""
    groups = defaultdict(list)
    for reading in readings:
        groups[(*reading.case.items(), reading.figure)].append(reading)
    return [sorted(same, key=lambda reading: reading.value) for same in groups.values()]


def logged(folder: Path, pattern: str) -> list[str]:
    return re.findall(pattern, (folder / LOG).read_text(encoding="utf-8", errors="replace"), re.M)


def found_wrong_values(folder: Path) -> bool:
    return bool(logged(folder, r"FAILED: \d+ wrong values|  FAILED\b"))


def read_bench(folder: Path, ranks: int) -> tuple[list[Reading], list[tuple[str, str]], str]:
    """The readings of a run that ended well, each rank's host and processor, and any fault."""
    log = (folder / LOG).read_text(encoding="utf-8", errors="replace")
    places = ANNOUNCEMENT.findall(log)
    if len(places) != ranks:
        return [], places, f"asked for {ranks} ranks, but the launcher gave {len(places)}"
    try:
        if (folder / BENCH_CSV).exists():
            with (folder / BENCH_CSV).open(encoding="utf-8", errors="replace", newline="") as file:
                rows = list(csv.DictReader(file, restval=""))
            readings = read_table(rows)
            split = any(int(row.get("ranks") or ranks) != ranks for row in rows)
        else:
            pairs = [word.partition("=") for line in FIGURES.findall(log) for word in line.split()]
            readings = [Reading({}, name, float(value), {}) for name, _, value in pairs
                        if unit_factor(name)]
            split = len({reading.figure for reading in readings}) < len(readings)
    except (ValueError, csv.Error):
        return [], places, "the bench gave a result that has no time or rate"
    if split:
        return [], places, "the ranks did not join into one job; is the launcher of another MPI?"
    return readings, places, "" if readings else "the bench gave no figure"
