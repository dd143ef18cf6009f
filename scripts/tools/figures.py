"""What all plots share. They use no pyplot, and so need no display."""

import io
import re
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure

matplotlib.rcdefaults()
matplotlib.rcParams.update({"font.size": 9, "axes.titlesize": 10, "legend.frameon": False,
                            "grid.alpha": 0.3, "axes.axisbelow": True})


def printable(text: str) -> str:
    """XML has no way to write control characters, or the bytes of a name that is not UTF-8."""
    return re.sub("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def literal(text: str) -> str:
    """Matplotlib would take what is between dollar signs for a formula."""
    return printable(text).replace("$", r"\$")


def as_svg(figure: Any, title: str) -> str:
    """Its text stays text, in the viewer's fonts, and one figure always gives the same bytes."""
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "godwit"}), \
            warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", bbox_inches="tight",
                       metadata={"Title": printable(title), "Date": None})
    return svg.getvalue()


def panels(count: int, columns: int, width: float, height: float) -> tuple[Any, list[Any]]:
    """A figure and its axes, in rows as full as can be. The size is each panel's, in inches."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    figure = Figure(figsize=(columns * width, rows * height + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, 1 + index) for index in range(count)]
