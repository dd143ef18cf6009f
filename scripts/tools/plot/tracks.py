"""Draws the paths in tracks.csv, and the particles' attributes against time."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from ..cli import InputError
from ..figures import literal, panels
from .page import Array, is_flat, note_flat
from .snapshot import Axis
from .units import Units
from .view import shape_of

MAX_TRACKS = 100
MAX_STEPS = 2000


@dataclass(frozen=True)
class Tracks:
    columns: dict[str, dict[str, Array]]  # by id, then by name
    count: int  # of the particles in the table


def read_tracks(path: Path) -> Tracks:
    """The first particles, at evenly spaced steps and at the last of each."""
    steps: list[dict[str, str]] = []  # each with a line for each id
    last: dict[str, str] = {}
    stride = 1
    ids: dict[str, None] = {}
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            names = next(csv.reader([file.readline()]))
            if not {"time", "position_x", "position_y", "position_z"} <= set(names):
                raise ValueError("it lacks the columns of time and position")
            whole = (line for line in file if line[-1] == "\n" and line.strip())
            for number, (_, lines) in enumerate(groupby(whole, lambda line: line.split(",")[0])):
                rows = {line.split(",", 3)[2]: line for line in lines}
                ids.update(dict.fromkeys(rows))
                rows = {id: rows[id] for id, _ in zip(ids, range(MAX_TRACKS)) if id in rows}
                last.update(rows)
                if number % stride == 0:
                    steps.append(rows)
                if len(steps) > MAX_STEPS:
                    steps, stride = steps[::2], 2 * stride
        columns = {}
        for id in last:
            kept = dict.fromkeys([*(rows[id] for rows in steps if id in rows), last[id]])
            table = np.loadtxt(list(kept), delimiter=",", ndmin=2)
            columns[id] = dict(zip(names, table.T, strict=True))
    except (ValueError, IndexError) as error:
        raise InputError(f"{path} is not a table of tracks: {error}") from None
    return Tracks(columns, len(ids))


def path_of(track: dict[str, Array], axes: Sequence[Axis]) -> list[Array]:
    """Time and the positions along some axes, with a gap wherever a periodic axis wraps."""
    columns = [track["time"], *(track[f"position_{axis.name}"] for axis in axes)]
    wraps = np.any([axis.periodic & (np.abs(np.diff(x)) > (axis.upper - axis.lower) / 2)
                    for axis, x in zip(axes, columns[1:])], axis=0)
    return [np.insert(column, np.flatnonzero(wraps) + 1, np.nan) for column in columns]


def attributes_of(track: dict[str, Array]) -> dict[str, Array]:
    """The scalars, and the magnitude of the velocity."""
    found = {}
    for name in ("velocity", "proper_velocity"):
        if parts := [track[column] for c in "xyz" if (column := f"{name}_{c}") in track]:
            found[f"|{name}|"] = np.linalg.norm(parts, axis=0)
    others = ("position_", "velocity_", "proper_velocity_", "payload")
    return found | {name: values for name, values in track.items()
                    if name not in ("step", "time", "id") and not name.startswith(others)}


def draw_tracks(tracks: Tracks, shown: Sequence[Axis], units: Units) -> Any:
    attributes = [attributes_of(track) for track in tracks.columns.values()]
    flat = [name for name in attributes[0] if all(is_flat(each[name]) for each in attributes)]
    names = [name for name in attributes[0] if name not in flat]
    figure, (space, *others) = panels(1 + len(names), 3, 4.4, 3.8)
    for (id, track), values in zip(tracks.columns.items(), attributes):
        across, up = path_of(track, shown)[-2:]
        line, = space.plot(across, up, linewidth=1, label=literal(id))
        space.plot(across[-1], up[-1], "o", color=line.get_color(), markersize=3.5)
        for axes, name in zip(others, names):
            axes.plot(track["time"], values[name], linewidth=1)
    y = shown[-1]
    space.set(xlabel=units.label("time"), ylabel=units.label(y.name, "length"),
              ylim=(y.lower, y.upper), title="paths, with a dot at the end")
    if len(shown) == 2:
        space.set(xlabel=units.label(shown[0].name, "length"),
                  xlim=(shown[0].lower, shown[0].upper), box_aspect=shape_of(shown))
    for axes, name in zip(others, names):
        axes.set(xlabel=units.label("time"), ylabel=units.label(name))
        axes.grid(True)
    drawn = len(tracks.columns)
    if drawn <= 10:  # as many as there are colours
        space.legend(title="id", loc="upper left", bbox_to_anchor=(1, 1))
    figure.suptitle(f"{drawn} of {tracks.count} tracks" if drawn < tracks.count else "tracks")
    note_flat(figure, flat)
    return figure
