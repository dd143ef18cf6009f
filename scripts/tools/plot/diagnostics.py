"""Draws each column of diagnostics.csv against time."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from ..cli import InputError
from ..figures import literal, panels
from .page import Array, note_flat
from .units import Units

MAX_ROWS = 20_000


def read_columns(path: Path) -> dict[str, Array]:
    """Of a long table, evenly spaced rows and the last. A line still being written is left out."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        names = next(csv.reader([file.readline()]))
        lines: list[str] = []
        stride, last = 1, []
        for number, line in enumerate(line for line in file if line[-1] == "\n" and line.strip()):
            last = [line] if number % stride else []
            if not last:
                lines.append(line)
            if len(lines) > MAX_ROWS:
                lines, stride = lines[::2], 2 * stride
    if not lines or "time" not in names:
        raise InputError(f"{path} has no rows, or no column named time")
    try:
        rows = np.loadtxt(lines + last, delimiter=",", ndmin=2)
        return dict(zip(names, rows.T, strict=True))
    except ValueError as error:
        raise InputError(f"{path} is not a table of numbers: {error}") from None


def wants_log_scale(name: str, values: Array) -> bool:
    """Energies grow and decay exponentially. Other columns need to span more."""
    positive = values[values > 0]
    return bool(len(positive) and not (values < 0).any()
                and positive.max() > positive.min() * (30 if "energy" in name else 1e5))


def draw_diagnostics(columns: dict[str, Array], units: Units) -> Any:
    """A column that never changes is left out, unless none does."""
    every = [name for name in columns if name not in ("step", "time")] or ["time"]
    names = [name for name in every if np.ptp(columns[name]) != 0] or every
    figure, all_axes = panels(len(names), 4, 3.2, 2.3)
    for axes, name in zip(all_axes, names):
        values, title = columns[name], name
        if 0 < np.ptp(values) < 1e-3 * abs(values[0]):  # a conserved sum, whose drift is the news
            values, title = values - values[0], f"change in {name}"
        elif wants_log_scale(name, values):
            axes.set_yscale("log", nonpositive="mask")
        axes.plot(columns["time"], values, marker="." if len(values) < 30 else "", linewidth=1.2)
        axes.set_title(literal(title), pad=14)  # above the scale's power of ten
        axes.set(xlabel=units.label("time"), ylabel=units.of(name))
        axes.grid(True)
    note_flat(figure, [f"{name} = {columns[name][0]:.10g}" for name in every if name not in names])
    return figure
