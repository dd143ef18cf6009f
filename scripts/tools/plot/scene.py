"""A snapshot reduced to the arrays of its panels."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..cli import InputError, excerpt, suggest
from .page import Array
from .snapshot import Snapshot, open_snapshot
from .units import Units
from .view import View


@dataclass(frozen=True)
class Panel:
    title: str
    record: str  # by which --range names it
    of_particles: bool
    values: dict[str, Array]  # one image or some curves, by the record that each shows
    phase: tuple[str, ...] = ()  # the two components of a phase space
    edges: tuple[Array, ...] = ()  # of its bins

    @property
    def key(self) -> tuple[str, ...]:
        """What it has in common with the same panel of another step."""
        return self.title, *self.phase


@dataclass(frozen=True)
class Scene:
    title: str
    panels: list[Panel]
    blocks: tuple[Array, Array]
    units: Units


def choose_records(snapshot: Snapshot, wanted: list[str] | None) -> list[str]:
    whole = [*snapshot.species, *snapshot.meshes]
    if not whole:
        raise InputError("the snapshots hold no particles and no fields; see output.mesh_records")
    known = dict.fromkeys([*whole, *(c for m in snapshot.meshes for c in snapshot.components(m))])
    for name in wanted or []:
        if name not in known:
            raise InputError(f"--records: there is no {excerpt(name)}; {suggest(name, known)}")
    return wanted or whole


def panels_of(snapshot: Snapshot, view: View, record: str) -> Iterator[Panel]:
    line = len(view.shown) == 1
    if record in snapshot.species:
        density = snapshot.density(record, view.shown, view.layers)
        yield Panel(f"{record} in a cell", record, True, {record: density})
        for names in view.phases:
            phase = tuple(path for name in names if (path := snapshot.coordinate(record, name)))
            if len(phase) == 2:
                edges, counts = snapshot.phase_space(record, phase, view.layers)
                yield Panel(f"{record} in phase space", "phase", True, {record: counts}, phase,
                            tuple(edges))
        return
    parts = {component: snapshot.field(component, view.shown, view.plane)
             for component in snapshot.components(record)}
    if line or len(parts) == 1:
        yield Panel(record, record, False, parts)
    else:
        yield Panel(f"|{record}|", record, False,
                    {record: np.linalg.norm(list(parts.values()), axis=0)})


def read_scene(path: Path, view: View, records: list[str]) -> Scene:
    with open_snapshot(path) as snapshot:
        panels = [panel for record in choose_records(snapshot, records)
                  for panel in panels_of(snapshot, view, record)]
        count = len(snapshot.blocks()[0])
        blocks = f", {count} block{'s' * (count > 1)}" if count else ""  # A vacuum records none.
        return Scene(snapshot.title + blocks, panels, view.blocks(snapshot), snapshot.units)
