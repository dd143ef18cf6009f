"""The command line of scripts/plot."""

import argparse
import re
from functools import partial
from pathlib import Path

import numpy as np

from ..cli import InputError, whole_number
from ..places import make_folder
from .diagnostics import draw_diagnostics, read_columns
from .picture import save_animation, save_picture
from .scene import choose_records
from .snapshot import open_snapshot
from .view import choose_view


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Draws a run's particle density and fields with the blocks outlined, and its "
                    "diagnostics over time.")
    parser.add_argument("folder", type=Path, metavar="OUTPUT_FOLDER")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--step", type=partial(whole_number, least=0, most=10**15), metavar="N",
                       help="the snapshot to draw (the last)")
    which.add_argument("--animate", action="store_true", help="draw the snapshots as a GIF")
    parser.add_argument("--frames", type=whole_number, default=100, metavar="N",
                        help="the most that the GIF has, evenly spaced (100)")
    parser.add_argument("--records", type=lambda text: [word.strip() for word in text.split(",")],
                        metavar="A,B", help="species, meshes or components such as E/x (all)")
    parser.add_argument("--axis", type=str.lower, choices=list("xyz"),
                        help="look at a 3-D run along this (the one with the fewest cells)")
    parser.add_argument("--at", type=float, metavar="X", help="cut that axis here (its middle)")
    parser.add_argument("--depth", type=float, metavar="D",
                        help="count particles in a slab this thick, round the cut (all of them)")
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="(OUTPUT_FOLDER/plots)")
    return parser.parse_args()


def find_snapshots(folder: Path) -> dict[int, Path]:
    return dict(sorted((int(match[1]), path) for path in folder.glob("snapshots/*.h5")
                       if (match := re.fullmatch(r"step_(\d+)", path.stem))))


def draw_snapshots(snapshots: dict[int, Path], arguments: argparse.Namespace, output: Path) -> Path:
    step: int = max(snapshots) if arguments.step is None else arguments.step
    if step not in snapshots:
        nearest = min(snapshots, key=lambda other: abs(other - step))
        raise InputError(f"--step: there is no snapshot of step {step}; the nearest is {nearest}")
    with open_snapshot(snapshots[step]) as snapshot:
        view = choose_view(snapshot, arguments.axis, arguments.at, arguments.depth)
        records = choose_records(snapshot, arguments.records)
    make_folder(output)
    if arguments.animate:
        paths = list(snapshots.values())
        chosen = np.linspace(len(paths) - 1, 0, min(len(paths), arguments.frames)).round()[::-1]
        target = output / "animation.gif"
        save_animation([paths[int(index)] for index in chosen], view, records, target)
    else:
        target = output / f"{snapshots[step].stem}.png"
        save_picture(snapshots[step], view, records, target)
    return target


def main() -> int:
    arguments = parse_arguments()
    folder = arguments.folder
    output = arguments.output or folder / "plots"
    snapshots, table = find_snapshots(folder), folder / "diagnostics.csv"
    if not snapshots and not table.is_file():
        raise InputError(f"{folder} is not a run's output folder: it has no diagnostics.csv and "
                         "no snapshots")
    advice = "has no snapshots; to draw particles and fields, set output.snapshot_every"
    if snapshots:
        print("Wrote", draw_snapshots(snapshots, arguments, output))
    elif arguments.animate or arguments.records or arguments.step is not None:
        raise InputError(f"{folder} {advice}")
    else:
        print(f"{folder} {advice}.")
    if table.is_file():
        figure = draw_diagnostics(read_columns(table))
        make_folder(output)
        figure.savefig(output / "diagnostics.png", dpi=120)
        print("Wrote", output / "diagnostics.png")
    return 0
