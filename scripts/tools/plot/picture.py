"""Draws scenes, as one picture or as an animation with fixed scales."""

import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.ticker import MaxNLocator
from PIL import Image

from ..figures import literal, panels
from ..places import make_folder
from .page import Ranges, note_flat, save
from .scales import Scale, Scales, scales_of
from .scene import Panel, Scene, read_scene
from .snapshot import POSITION
from .units import Units
from .view import View, shape_of

MAXIMUM_COVERAGE: Any = 1  # Pillow's default way to pick a palette leaves bands in colour bars.


@dataclass(frozen=True)
class Request:
    view: View
    records: list[str]  # none for all that are not flat
    ranges: Ranges


def unit_of(panel: Panel, units: Units) -> str:
    return "particles" if panel.of_particles else units.of(panel.record)


def draw_curves(axes: Any, panel: Panel, scale: Scale, view: View, units: Units) -> None:
    x = view.axes[view.shown[0]]
    for name, values in panel.values.items():
        axes.stairs(values, x.edges, baseline=None, linewidth=1.2,
                    label=literal(name.rpartition("/")[2]))
    margin = 0.05 * (scale.most - scale.low) or 0.05 * abs(scale.most) or 1
    several = len(panel.values) > 1
    roomy = scale.low - margin, scale.most + margin * (5 if several else 1)
    axes.set(xlabel=units.label(x.name, "length"), xlim=(x.lower, x.upper),
             ylabel=unit_of(panel, units), ylim=(scale.low, scale.high) if scale.chosen else roomy)
    if several:
        axes.legend(loc="upper center", ncol=len(panel.values))


def draw_image(axes: Any, panel: Panel, scale: Scale, view: View, units: Units) -> str:
    """Returns a colour that shows against the image."""
    low, high = scale.low, scale.high
    colors, outline = ("magma", "cyan") if panel.of_particles else ("viridis", "white")
    if low < 0 < high and (low == -high or not scale.chosen):
        colors, outline, high = "RdBu_r", "black", max(-low, high)
        low = -high
    if low == high:
        high += abs(high) or 1
    values, = panel.values.values()
    if panel.phase:
        # The square root brings out the faint arms of a phase space.
        edges, spans, norm = panel.edges, scale.spans, PowerNorm(0.5, low, high, clip=True)
        labels = [units.label(name[-1], "length") if name in POSITION else units.label(name)
                  for name in panel.phase]
        axes.set(facecolor="black")
    else:
        shown = [view.axes[d] for d in view.shown]
        edges, norm = tuple(axis.edges for axis in shown), Normalize(low, high)
        spans = tuple((axis.lower, axis.upper) for axis in shown)
        labels = [units.label(axis.name, "length") for axis in shown]
    mesh = axes.pcolormesh(*edges, values, cmap=colors, norm=norm, rasterized=True)
    beyond = ("neither", "max", "min", "both")[int(scale.most > high) + 2 * int(scale.least < low)]
    axes.figure.colorbar(mesh, cax=axes.inset_axes([1.03, 0, 0.04, 1]), extend=beyond,
                         label=unit_of(panel, units), ticks=MaxNLocator(4) if panel.phase else None)
    axes.set(xlabel=labels[0], ylabel=labels[1], xlim=spans[0], ylim=spans[1])
    return outline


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


def draw(scene: Scene, scales: Scales, request: Request) -> Any:
    view = request.view
    drawn = [panel for panel in scene.panels if request.records or panel.record in request.ranges
             or not scales[panel.key].levels] or scene.panels
    width = 6.6 if len(drawn) == 1 else 4.6
    shape = shape_of([view.axes[d] for d in view.shown])
    figure, all_axes = panels(len(drawn), 3, width, 0.9 + (width - 1.5) * shape)
    line = [POSITION[d] for d in view.shown] if len(view.shown) == 1 else []
    for axes, panel in zip(all_axes, drawn):
        color = "0.5"
        if line and not panel.phase:
            draw_curves(axes, panel, scales[panel.key], view, scene.units)
        else:
            color = draw_image(axes, panel, scales[panel.key], view, scene.units)
        if not panel.phase or panel.phase[0] in line:
            draw_blocks(axes, scene, color)
        axes.set(title=literal(panel.title), box_aspect=shape)
    figure.suptitle("\n".join(filter(None, (literal(scene.title), view.caption()))))
    keys = {panel.key for panel in drawn}
    note_flat(figure, [f"{key[0]} = {', '.join(f'{level:.6g}' for level in scale.levels)}"
                       for key, scale in scales.items() if key not in keys and scale.levels])
    return figure


def save_picture(snapshot: Path, request: Request, target: Path) -> None:
    scene = read_scene(snapshot, request.view, request.records)
    save(draw(scene, scales_of([scene], request.ranges), request), target)


def save_animation(snapshots: list[Path], request: Request, target: Path) -> None:
    """Reads each snapshot twice, so as to hold only one at a time."""
    def scenes() -> Iterator[Scene]:
        return (read_scene(path, request.view, request.records) for path in snapshots)

    def frames(scales: Scales) -> Iterator[Any]:
        for number, scene in enumerate(scenes(), 1):
            if sys.stdout.isatty():
                print(f"frame {number}/{len(snapshots)}", end="\r", flush=True)
            data = io.BytesIO()
            figure = draw(scene, scales, request)
            figure.savefig(data, format="png", dpi=90)
            figure.clear()
            yield Image.open(data).convert("RGB").quantize(method=MAXIMUM_COVERAGE)

    others = frames(scales_of(scenes(), request.ranges))
    make_folder(target.parent)
    next(others).save(target, save_all=True, append_images=others, duration=120, loop=0)
    print("Wrote", target)
