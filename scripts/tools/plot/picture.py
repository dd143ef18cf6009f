"""Draws scenes, as one picture or as an animation with fixed scales."""

import io
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, PowerNorm
from PIL import Image

from ..figures import literal, panels
from .scene import Panel, Scene, read_scene
from .view import View

MAXIMUM_COVERAGE: Any = 1  # Pillow's default way to pick a palette leaves bands in colour bars.


@dataclass(frozen=True)
class Scale:
    low: float
    high: float  # of the colours, which a few crowded cells should not use up
    most: float
    slowest: float
    fastest: float

    @staticmethod
    def of(panel: Panel) -> "Scale":
        values = np.array(list(panel.values.values()))
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        high = values.max()
        if panel.of_particles and high > 0:
            high = np.percentile(values[values > 0], 99)
        speeds = (0, 0) if panel.velocities is None else panel.velocities[[0, -1]]
        return Scale(0 if panel.of_particles else values.min(), high, values.max(), *speeds)

    def union(self, other: "Scale") -> "Scale":
        return Scale(min(self.low, other.low), max(self.high, other.high),
                     max(self.most, other.most), min(self.slowest, other.slowest),
                     max(self.fastest, other.fastest))


def scales_of(scenes: Iterable[Scene]) -> dict[str, Scale]:
    scales: dict[str, Scale] = {}
    for scene in scenes:
        for panel in scene.panels:
            scale = Scale.of(panel)
            scales[panel.title] = scale.union(scales.get(panel.title, scale))
    return scales


def draw_curves(axes: Any, panel: Panel, scale: Scale, view: View) -> None:
    for name, values in panel.values.items():
        axes.stairs(values, view.axes[view.shown[0]].edges, baseline=None, linewidth=1.2,
                    label=literal(name.rpartition("/")[2]))
    margin = 0.05 * (scale.most - scale.low) or 0.05 * abs(scale.most) or 1
    several = len(panel.values) > 1
    axes.set_ylim(scale.low - margin, scale.most + margin * (5 if several else 1))
    if several:
        axes.legend(loc="upper center", ncol=len(panel.values))


def draw_image(axes: Any, panel: Panel, scale: Scale, view: View) -> str:
    """Returns a colour that shows against the image."""
    low, high = scale.low, scale.high
    colors, outline = ("magma", "cyan") if panel.of_particles else ("viridis", "white")
    if low < 0 < high:
        colors, outline, high = "RdBu_r", "black", max(-low, high)
        low = -high
    if low == high:
        high += abs(high) or 1
    x, y = view.axes[view.shown[0]], view.axes[view.shown[-1]]
    in_space = panel.velocities is None
    (record, values), = panel.values.items()
    # The square root brings out the faint arms of a phase space.
    norm = Normalize(low, high) if in_space else PowerNorm(0.5, low, high)
    mesh = axes.pcolormesh(x.edges, y.edges if in_space else panel.velocities, values,
                           cmap=colors, norm=norm)
    axes.figure.colorbar(mesh, cax=axes.inset_axes([1.03, 0, 0.04, 1]),
                         extend="max" if scale.most > high else "neither")
    if in_space:
        axes.set(ylabel=y.name, ylim=(y.lower, y.upper), box_aspect=shape_of(view))
    else:
        axes.set(ylabel=f"{record}/{x.name}", ylim=(scale.slowest, scale.fastest),
                 facecolor="black")
    return outline


def shape_of(view: View) -> float:
    """A panel's height over its width: the domain's, unless that would make a sliver."""
    lengths = [view.axes[d].upper - view.axes[d].lower for d in view.shown]
    return min(max(lengths[1] / lengths[0], 0.4), 1.6) if len(lengths) == 2 else 0.6


def draw_blocks(axes: Any, scene: Scene, color: str) -> None:
    lower, upper = scene.blocks
    width = 1 if len(lower) <= 64 else 0.4
    if lower.shape[1] == 1:
        axes.vlines(np.sort(lower[:, 0])[1:], 0, 1, color, linewidth=width,
                    transform=axes.get_xaxis_transform())
    else:
        corners = [[(a, b), (c, b), (c, d), (a, d)] for (a, b), (c, d) in zip(lower, upper)]
        axes.add_collection(PolyCollection(corners, facecolors="none", edgecolors=color,
                                           linewidths=width))


def draw(scene: Scene, scales: dict[str, Scale], view: View) -> Any:
    count = len(scene.panels)
    width = 6.4 if count == 1 else 4.4
    figure, all_axes = panels(count, 3, width, 0.8 + (width - 1.3) * shape_of(view))
    x = view.axes[view.shown[0]]
    for axes, panel in zip(all_axes, scene.panels):
        if len(view.shown) == 1 and panel.velocities is None:
            draw_curves(axes, panel, scales[panel.title], view)
            draw_blocks(axes, scene, "0.5")
        else:
            draw_blocks(axes, scene, draw_image(axes, panel, scales[panel.title], view))
        axes.set(title=literal(panel.title), xlabel=x.name, xlim=(x.lower, x.upper))
    figure.suptitle("\n".join(filter(None, (literal(scene.title), view.caption()))))
    return figure


def save_picture(snapshot: Path, view: View, records: list[str], target: Path) -> None:
    scene = read_scene(snapshot, view, records)
    draw(scene, scales_of([scene]), view).savefig(target, dpi=120, bbox_inches="tight")


def save_animation(snapshots: list[Path], view: View, records: list[str], target: Path) -> None:
    """Reads each snapshot twice, so as to hold only one at a time."""
    scales = scales_of(read_scene(path, view, records) for path in snapshots)

    def frames() -> Iterator[Any]:
        for number, path in enumerate(snapshots, 1):
            if sys.stdout.isatty():
                print(f"frame {number}/{len(snapshots)}", end="\r", flush=True)
            data = io.BytesIO()
            figure = draw(read_scene(path, view, records), scales, view)
            figure.savefig(data, format="png", dpi=90)
            figure.clear()
            yield Image.open(data).convert("RGB").quantize(method=MAXIMUM_COVERAGE)
    others = frames()
    next(others).save(target, save_all=True, append_images=others, duration=120, loop=0)
