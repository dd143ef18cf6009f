"""Which axes a picture shows, and where it cuts the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..cli import InputError
from .page import Array
from .snapshot import Axis, Snapshot


@dataclass(frozen=True)
class View:
    axes: tuple[Axis, ...]
    shown: list[int]  # one or two axes
    plane: list[int]  # on each axis, the cell whose fields and blocks are drawn
    layers: list[range]  # on each axis, the cells whose particles are counted
    phases: list[tuple[str, str]]  # the coordinates of each phase space, such as x and vx

    def blocks(self, snapshot: Snapshot) -> tuple[Array, Array]:
        """The lower and upper corners, on the shown axes, of the blocks that meet the plane."""
        first, end = snapshot.blocks()
        meets = np.delete((first <= self.plane) & (self.plane < end), self.shown, 1).all(axis=1)
        lower, size = np.transpose([(axis.lower, axis.cell_size) for axis in self.axes])
        return ((lower + size * first)[meets][:, self.shown],
                (lower + size * end)[meets][:, self.shown])

    def caption(self) -> str:
        """Says where a 3-D run is cut."""
        for d, axis in enumerate(self.axes):
            if d not in self.shown and axis.cells > 1:
                middle, low, high = (
                    f"{axis.lower + axis.cell_size * cell:.4g}"
                    for cell in (self.plane[d] + 0.5, self.layers[d].start, self.layers[d].stop))
                return (f"blocks and fields at {axis.name} = {middle}, "
                        f"particles from {axis.name} = {low} to {high}")
        return ""


def shape_of(shown: Sequence[Axis]) -> float:
    """A panel's height over its width: the domain's, unless that would make a sliver."""
    lengths = [axis.upper - axis.lower for axis in shown]
    return min(max(lengths[1] / lengths[0], 0.4), 1.6) if len(lengths) == 2 else 0.6


def choose_view(snapshot: Snapshot, along: str | None, at: float | None, depth: float | None,
                phases: list[tuple[str, str]] | None = None) -> View:
    axes = snapshot.axes
    long = [d for d in range(3) if axes[d].cells > 1] or [0]
    plane, layers = [axis.cells // 2 for axis in axes], [range(axis.cells) for axis in axes]
    if len(long) < 3:
        if along or at is not None or depth is not None:
            raise InputError(f"--axis, --at and --depth cut a 3-D run; this one is {len(long)}-D")
        name = max((axes[d] for d in long), key=lambda axis: axis.cells).name
        return View(axes, long, plane, layers, [(name, f"v{name}")] if phases is None else phases)

    def looking_along(d: int) -> View:
        return View(axes, [other for other in long if other != d], plane, layers, phases or [])

    d = "xyz".index(along) if along else min(
        (2, 1, 0), key=lambda d: (axes[d].cells, -len(looking_along(d).blocks(snapshot)[0])))
    axis = axes[d]
    if at is not None:
        if not axis.lower <= at <= axis.upper:
            raise InputError(f"--at: {axis.name} runs from {axis.lower:g} to {axis.upper:g}, "
                             f"so {at:g} is outside; --axis picks another axis")
        plane[d] = int(axis.cell_of(np.float64(at)))
    if depth is not None:
        if not depth > 0:
            raise InputError("--depth: must be above 0")
        count = max(1, round(min(depth / axis.cell_size, 2 * axis.cells)))
        first = plane[d] - count // 2
        layers[d] = range(max(0, first), min(axis.cells, first + count))
    return looking_along(d)
