"""The command line of scripts/plot."""

import argparse
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import yaml

from ..cli import InputError, excerpt, whole_number
from .diagnostics import draw_diagnostics, read_columns
from .page import parse_range, save
from .picture import Request, save_animation, save_picture
from .scene import choose_records
from .snapshot import Axis, axes_of, open_snapshot
from .tracks import Tracks, draw_tracks, read_tracks
from .traffic import KINDS, draw_traffic, read_traffic
from .units import Units
from .view import choose_view


def parse_phase(text: str) -> tuple[str, str] | None:
    if text == "none":
        return None
    match = re.fullmatch(r"(v?[xyz]), *(v?[xyz])", text.lower().replace("u", "v"))
    if not match or match[1] == match[2]:
        raise argparse.ArgumentTypeError("expected two of x, y, z, vx, vy and vz, as in x,vx, or "
                                         f"none, but found {excerpt(text)}")
    return match[1], match[2]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Draws a run's particle density and fields with the blocks outlined, its "
                    "diagnostics over time, its tracks, and its traffic between ranks.")
    parser.add_argument("folder", type=Path, metavar="OUTPUT_FOLDER")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--step", type=partial(whole_number, least=0, most=10**15), metavar="N",
                       help="the snapshot to draw (the last)")
    which.add_argument("--animate", action="store_true", help="draw the snapshots as a GIF")
    parser.add_argument("--frames", type=whole_number, default=100, metavar="N",
                        help="the most that the GIF has, evenly spaced (100)")
    parser.add_argument("--records", type=lambda text: [word.strip() for word in text.split(",")],
                        metavar="A,B", help="species, meshes or components such as E/x "
                                            "(all that are not flat)")
    parser.add_argument("--axis", type=str.lower, choices=list("xyz"),
                        help="look at a 3-D run along this (the one with the fewest cells)")
    parser.add_argument("--at", type=float, metavar="X", help="cut that axis here (its middle)")
    parser.add_argument("--depth", type=float, metavar="D",
                        help="count particles in a slab this thick, round the cut (all of them)")
    parser.add_argument("--phase", type=parse_phase, action="append", metavar="A,B",
                        help="a phase space such as x,vy, or none; may be repeated (in 1-D and "
                             "2-D, that of the axis with the most cells)")
    parser.add_argument("--range", type=parse_range, action="append", default=[],
                        metavar="[RECORD=]LOW,HIGH", help="of a panel's colours; may be repeated")
    parser.add_argument("--format", type=str.lower, choices=["png", "pdf", "svg"], default="png",
                        help="of all pictures but the GIF (png)")
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="(OUTPUT_FOLDER/plots)")
    # argparse would take a value such as -1,1 or -1e-3 for an option.
    words: list[str] = []
    for word in sys.argv[1:]:
        is_value = words[-1:] in (["--range"], ["--at"]) and re.match(r"-[\d.]", word)
        words.append(f"{words.pop()}={word}" if is_value else word)
    return parser.parse_args(words)


def find_snapshots(folder: Path) -> dict[int, Path]:
    return dict(sorted((int(match[1]), path) for path in folder.glob("snapshots/*.h5")
                       if (match := re.fullmatch(r"step_(\d+)", path.stem))))


def read_run(folder: Path) -> tuple[Units, tuple[Axis, ...], int]:
    """Its units, axes and ranks, as far as they are known: a run under way has no report yet."""
    try:
        report: Any = {}
        if (folder / "report.yaml").is_file():
            report = yaml.safe_load((folder / "report.yaml").read_bytes())
        elif newest := max(folder.glob("[sc]*s/step_*.h5"), default=None):
            with h5py.File(newest, "r") as file:
                report = {"config": yaml.safe_load(file.attrs["godwitConfig"]), "ranks": 1}
        config = report["config"]
        return Units(config["model"]), axes_of(config["domain"]), int(report["ranks"])
    except (OSError, KeyError, TypeError, ValueError, yaml.YAMLError):
        return Units(""), (), 1


def draw_snapshots(snapshots: dict[int, Path], arguments: argparse.Namespace, output: Path) -> None:
    step: int = max(snapshots) if arguments.step is None else arguments.step
    if step not in snapshots:
        nearest = min(snapshots, key=lambda other: abs(other - step))
        raise InputError(f"--step: there is no snapshot of step {step}; the nearest is {nearest}")
    phases = arguments.phase and list(dict.fromkeys(filter(None, arguments.phase)))
    with open_snapshot(snapshots[step]) as snapshot:
        view = choose_view(snapshot, arguments.axis, arguments.at, arguments.depth, phases)
        species = set(choose_records(snapshot, arguments.records)) & set(snapshot.species)
        for name in (name for pair in phases or [] for name in pair):
            if not any(snapshot.coordinate(each, name) for each in species):
                raise InputError(f"--phase: no species that is drawn has {name} in the snapshot")
    ranges = {record: ends for record, ends in arguments.range if record not in KINDS}
    request = Request(view, arguments.records or [], ranges)
    if arguments.animate:
        paths = list(snapshots.values())
        chosen = np.linspace(len(paths) - 1, 0, min(len(paths), arguments.frames)).round()[::-1]
        save_animation([paths[int(index)] for index in chosen], request, output / "animation.gif")
    else:
        target = output / f"{snapshots[step].stem}.{arguments.format}"
        save_picture(snapshots[step], request, target)


def axes_for_tracks(tracks: Tracks, axes: tuple[Axis, ...], along: str | None) -> list[Axis]:
    """The axes of over one cell, less one if there are three. Unknown axes fit the tracks."""
    def fitted(name: str) -> Axis:
        x = np.concatenate([track[f"position_{name}"] for track in tracks.columns.values()])
        return Axis(name, 2, x.min(), x.max() if np.ptp(x) > 0 else x.max() + 1)

    axes = axes or tuple(map(fitted, "xyz"))
    long = [axis for axis in axes if axis.cells > 1] or [axes[0]]
    hidden = along or min(reversed(axes), key=lambda axis: axis.cells).name
    return [axis for axis in long if len(long) < 3 or axis.name != hidden]


def draw_tables(arguments: argparse.Namespace, output: Path) -> None:
    units, axes, ranks = read_run(arguments.folder)

    def draw(table: Path, figure: Any) -> None:
        if figure is None:
            print(f"{table} has nothing to draw.")
        else:
            save(figure, output / f"{table.stem}.{arguments.format}")

    if (table := arguments.folder / "diagnostics.csv").is_file():
        draw(table, draw_diagnostics(read_columns(table), units))
    if (table := arguments.folder / "tracks.csv").is_file():
        tracks = read_tracks(table)
        draw(table, draw_tracks(tracks, axes_for_tracks(tracks, axes, arguments.axis), units)
             if tracks.count else None)
    if (table := arguments.folder / "traffic.csv").is_file():
        matrices, cuts = read_traffic(table, ranks)
        draw(table, draw_traffic(matrices, cuts, dict(arguments.range)) if matrices else None)


def main() -> int:
    arguments = parse_arguments()
    folder = arguments.folder
    output = arguments.output or folder / "plots"
    snapshots = find_snapshots(folder)
    if not snapshots and not (folder / "diagnostics.csv").is_file():
        raise InputError(f"{folder} is not a run's output folder: it has no diagnostics.csv and "
                         "no snapshots")
    advice = "has no snapshots; to draw particles and fields, set output.snapshot_every"
    if snapshots:
        draw_snapshots(snapshots, arguments, output)
    elif (arguments.animate or arguments.records or arguments.phase or arguments.step is not None
          or any(record not in KINDS for record, _ in arguments.range)):
        raise InputError(f"{folder} {advice}")
    else:
        print(f"{folder} {advice}.")
    draw_tables(arguments, output)
    return 0
