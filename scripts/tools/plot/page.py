"""What the pictures of a run share: ranges, flat panels, and their files."""

import argparse
import math
import textwrap
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np

from ..cli import excerpt
from ..figures import as_svg, literal
from ..places import make_folder

Array = Any
Ranges = dict[str, tuple[float, float]]  # by record; "" stands for any


def parse_range(text: str) -> tuple[str, tuple[float, float]]:
    record, _, ends = text.rpartition("=")
    try:
        low, high = map(float, ends.split(","))
        if low < high and math.isfinite(high - low):
            return record, (low, high)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("expected LOW,HIGH or RECORD=LOW,HIGH, with LOW below HIGH, "
                                     f"but found {excerpt(text)}")


def is_flat(values: Array) -> bool:
    """Whether they are all one number, but for rounding."""
    return bool(np.isfinite(values).all() and np.ptp(values) <= 1e-14 * np.abs(values).max())


def note_flat(figure: Any, values: list[str]) -> None:
    """Lists the panels that were left out, under the others."""
    if values:
        text = textwrap.fill("Flat, and not drawn: " + "; ".join(values),
                             int(14 * figure.get_figwidth()))
        figure.supxlabel(literal(text), fontsize=8, color="0.35")


def save(figure: Any, target: Path) -> None:
    """In PDF and SVG, text and lines are vectors, and each colour map is one image."""
    make_folder(target.parent)
    with warnings.catch_warnings(), matplotlib.rc_context({"pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if target.suffix == ".svg":
            figure.set_dpi(300)
            target.write_text(as_svg(figure, target.stem), encoding="utf-8")
        elif target.suffix == ".pdf":
            figure.savefig(target, dpi=300, bbox_inches="tight", metadata={"CreationDate": None})
        else:
            figure.savefig(target, dpi=120, bbox_inches="tight")
    print("Wrote", target)
