"""Reads what a picture needs from a snapshot, in memory that does not grow with the file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import yaml

from ..cli import InputError
from .page import Array
from .units import Units

CHUNK = 1 << 19  # particles read at a time
MAX_BINS = 512  # along an axis
POSITION = [f"position/{name}" for name in "xyz"]


@dataclass(frozen=True)
class Axis:
    name: str
    cells: int
    lower: float
    upper: float
    periodic: bool = False

    @property
    def cell_size(self) -> float:
        return (self.upper - self.lower) / self.cells

    @property
    def stride(self) -> int:
        """The cells in a bin but the last. It is odd, or an alternating field would look flat."""
        return -(-self.cells // MAX_BINS) | 1

    @property
    def cuts(self) -> Array:
        """The edges of the bins, in cells."""
        return np.append(np.arange(0, self.cells, self.stride), self.cells)

    @property
    def edges(self) -> Array:
        return self.lower + self.cell_size * self.cuts

    def cell_of(self, positions: Array) -> Array:
        return np.clip((positions - self.lower) // self.cell_size, 0, self.cells - 1).astype(int)


def axes_of(domain: dict[str, Any]) -> tuple[Axis, ...]:
    """From that section of a resolved config."""
    periodic = [kind == "periodic" for kind in domain["boundary"]]
    return tuple(map(Axis, "xyz", domain["cells"], domain["lower"], domain["upper"], periodic))


class Snapshot:
    def __init__(self, file: Any) -> None:
        (step, iteration), = file["data"].items()
        text = file.attrs["godwitConfig"]
        config = yaml.safe_load(text.decode() if isinstance(text, bytes) else text)
        self.axes = axes_of(config["domain"])
        self.units = Units(config["model"])
        self.title = f"{config['model']}, step {step}, time {iteration.attrs['time']:.6g}"
        self.id_stride = int(config["output"].get("id_stride", 1))
        self.species: dict[str, Any] = dict(iteration.get("particles", {}))
        self.meshes: dict[str, Any] = dict(iteration.get("meshes", {}))

    def components(self, mesh: str) -> list[str]:
        """Such as [E/x, E/y, E/z]; a scalar, or a component, is its own."""
        record = self.meshes.get(mesh)
        return [f"{mesh}/{part}" for part in record] if isinstance(record, h5py.Group) else [mesh]

    def blocks(self) -> tuple[Array, Array]:
        """The first cell of each block and the cell past its last, as rows of x, y and z."""
        if not self.species:
            return np.zeros((0, 3)), np.zeros((0, 3))
        patches = next(iter(self.species.values()))["particlePatches"]
        offset, extent = (np.column_stack([patches[f"{record}/{name}"][:] for name in "xyz"])
                          for record in ("offset", "extent"))
        size = [axis.cell_size for axis in self.axes]
        first = offset - [axis.lower for axis in self.axes]
        return np.rint(first / size), np.rint((first + extent) / size)

    def chunks(self, species: str, records: Sequence[str]) -> Iterator[list[Array]]:
        datasets = [self.species[species][record] for record in records]
        for first in range(0, len(datasets[0]), CHUNK):
            yield [dataset[first:first + CHUNK] for dataset in datasets]

    def inside(self, positions: Sequence[Array], layers: Sequence[range]) -> Array:
        """Which of some particles are in the layers of cells."""
        cells = [axis.cell_of(values) for axis, values in zip(self.axes, positions)]
        return np.all([(c >= r.start) & (c < r.stop) for c, r in zip(cells, layers)], axis=0)

    def density(self, species: str, shown: Sequence[int], layers: Sequence[range]) -> Array:
        """Particles in a cell, as a mean over the `layers` of each axis that is not shown."""
        widths = [np.diff(self.axes[d].cuts) for d in shown]
        counts = np.zeros([len(width) for width in widths])
        for positions in self.chunks(species, POSITION):
            inside = self.inside(positions, layers)
            bins = [self.axes[d].cell_of(positions[d][inside]) // self.axes[d].stride
                    for d in shown]
            flat = np.ravel_multi_index(bins, counts.shape)
            counts += np.bincount(flat, minlength=counts.size).reshape(counts.shape)
        depth = np.prod([float(len(r)) for d, r in enumerate(layers) if d not in shown])
        area = np.outer(*widths) if len(shown) == 2 else widths[0]
        return (counts * self.id_stride / (area * depth)).T

    def coordinate(self, species: str, name: str) -> str | None:
        """The component for a name such as x or vx, if the species has it."""
        records = ("velocity", "proper_velocity") if name[0] == "v" else ("position",)
        paths = (f"{record}/{name[-1]}" for record in records)
        return next((path for path in paths if path in self.species[species]), None)

    def bins(self, species: str, component: str) -> tuple[Array, Array]:
        """The edges of a component's bins, and the number of cells in each."""
        if component in POSITION:
            axis = self.axes[POSITION.index(component)]
            return axis.edges, np.diff(axis.cuts)
        ends = [end for v, in self.chunks(species, [component]) for end in (v.min(), v.max())]
        low, high = min(ends, default=0), max(ends, default=0)
        margin = max(0.02 * (high - low), 1e-3 * abs(high)) or 1
        return np.linspace(low - margin, high + margin, 129), np.ones(128)

    def phase_space(self, species: str, components: Sequence[str],
                    layers: Sequence[range]) -> tuple[list[Array], Array]:
        """The edges of bins of two components, and the particles in those bins and the `layers`."""
        edges, cells = zip(*(self.bins(species, component) for component in components))
        counts = np.zeros([len(each) for each in cells])
        for *positions, a, b in self.chunks(species, [*POSITION, *components]):
            inside = self.inside(positions, layers)
            counts += np.histogram2d(a[inside], b[inside], edges)[0]
        return list(edges), (counts * self.id_stride / np.outer(*cells)).T

    def field(self, component: str, shown: Sequence[int], plane: Sequence[int]) -> Array:
        """The first cell of each bin, at the `plane` cell of each axis that is not shown."""
        mesh, _, part = component.partition("/")
        dataset = self.meshes[mesh][part] if part else self.meshes[mesh]
        return dataset[tuple(slice(None, None, self.axes[d].stride) if d in shown else plane[d]
                             for d in (2, 1, 0))]


@contextmanager
def open_snapshot(path: Path) -> Iterator[Snapshot]:
    try:
        with h5py.File(path, "r") as file:
            yield Snapshot(file)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a snapshot of Godwit's: {error}") from None
