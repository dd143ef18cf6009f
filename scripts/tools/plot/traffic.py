"""Draws traffic.csv as a matrix of ranks for each kind of message."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import MaxNLocator

from ..cli import InputError
from ..figures import literal, panels
from .page import Array, Ranges

KINDS = ("migration", "halo")
MAX_BINS = 256


def rows_of(path: Path) -> Iterator[tuple[str, int, int, int]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            for row in csv.DictReader(file):
                numbers = int(row["from"]), int(row["to"]), int(row["bytes"])
                if min(numbers) < 0 or row["kind"] not in KINDS:
                    raise ValueError("a number is negative, or a kind is unknown")
                yield row["kind"], *numbers
        except (KeyError, TypeError, ValueError, csv.Error) as error:
            raise InputError(f"{path} is not a table of traffic: {error}") from None


def read_traffic(path: Path, ranks: int) -> tuple[dict[str, Array], Array]:
    """The bytes of each kind that has any, from rows to columns, and the first rank of each bin."""
    ranks = max(ranks, max((max(row[1:3]) + 1 for row in rows_of(path)), default=1))
    stride = -(-ranks // MAX_BINS)
    cuts = np.append(np.arange(0, ranks, stride), ranks)
    matrices = {kind: np.zeros((len(cuts) - 1,) * 2) for kind in KINDS}
    for kind, sender, receiver, size in rows_of(path):
        matrices[kind][sender // stride, receiver // stride] += size
    return {kind: matrix for kind, matrix in matrices.items() if matrix.any()}, cuts


def draw_traffic(matrices: dict[str, Array], cuts: Array, ranges: Ranges) -> Any:
    figure, all_axes = panels(len(matrices), 2, 4.8, 3.8)
    for axes, (kind, matrix) in zip(all_axes, matrices.items()):
        least, most = matrix[matrix > 0].min(), matrix.max()
        low, high = ranges.get(kind, (least if most > 30 * least else 0, most))
        norm = LogNorm(low, high) if 0 < 30 * low < high else Normalize(low, high)
        mesh = axes.pcolormesh(cuts - 0.5, cuts - 0.5, np.where(matrix > 0, matrix, np.nan),
                               norm=norm, rasterized=True)
        groups = f", between groups of {cuts[1]} ranks" if cuts[1] > 1 else ""
        figure.colorbar(mesh, cax=axes.inset_axes([1.03, 0, 0.04, 1]), label="bytes" + groups)
        axes.set(title=literal(kind), xlabel="to rank", ylabel="from rank", box_aspect=1,
                 ylim=(cuts[-1] - 0.5, -0.5))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
    return figure
