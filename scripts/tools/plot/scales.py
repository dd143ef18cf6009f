"""The ranges of a scene's panels, which hold for all frames of an animation."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..cli import InputError, excerpt, suggest
from .page import Ranges, is_flat
from .scene import Panel, Scene


@dataclass(frozen=True)
class Scale:
    record: str
    low: float
    high: float  # of the colours, which a few crowded cells should not use up
    least: float
    most: float
    spans: tuple[tuple[float, float], ...]  # of the axes of a phase space
    levels: tuple[float, ...]  # of each image or curve, if all are flat
    chosen: bool = False  # by the user

    @staticmethod
    def of(panel: Panel) -> "Scale":
        values = np.array(list(panel.values.values()))
        levels = tuple(part.flat[0] for part in values) if all(map(is_flat, values)) else ()
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        high = values.max()
        if panel.of_particles and high > 0:
            high = np.percentile(values[values > 0], 99)
        least = 0 if panel.of_particles else values.min()
        return Scale(panel.record, least, high, least, values.max(),
                     tuple((edges[0], edges[-1]) for edges in panel.edges), levels)

    def union(self, other: "Scale") -> "Scale":
        spans = tuple((min(a[0], b[0]), max(a[1], b[1])) for a, b in zip(self.spans, other.spans))
        return Scale(self.record, min(self.low, other.low), max(self.high, other.high),
                     min(self.least, other.least), max(self.most, other.most), spans,
                     self.levels if self.levels == other.levels else ())


Scales = dict[tuple[str, ...], Scale]


def scales_of(scenes: Iterable[Scene], ranges: Ranges) -> Scales:
    scales: Scales = {}
    for scene in scenes:
        for panel in scene.panels:
            scale = Scale.of(panel)
            scales[panel.key] = scale.union(scales.get(panel.key, scale))
    records = dict.fromkeys(scale.record for scale in scales.values())
    for name in ranges:
        if name and name not in records:
            raise InputError(f"--range: no panel shows {excerpt(name)}; {suggest(name, records)}")
    for key, scale in scales.items():
        if ends := ranges.get(scale.record, None if scale.spans else ranges.get("")):
            scales[key] = replace(scale, low=ends[0], high=ends[1], chosen=True)
    return scales
