"""What all plots share. They use no pyplot, and so need no display."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure

matplotlib.rcdefaults()
matplotlib.rcParams.update({"font.size": 9, "axes.titlesize": 10, "legend.frameon": False,
                            "grid.alpha": 0.3, "axes.axisbelow": True})


def literal(text: str) -> str:
    """Matplotlib would take what is between dollar signs for a formula."""
    return text.replace("$", r"\$")


def panels(count: int, columns: int, width: float, height: float) -> tuple[Any, list[Any]]:
    """A figure and its axes, in rows as full as can be. The size is each panel's, in inches."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    figure = Figure(figsize=(columns * width, rows * height + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, 1 + index) for index in range(count)]
