"""Line charts in one style, and the plot of a training run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from protopoint.io.atomic import whole_file
from protopoint.pictures.palette import INK, PAPER, hex_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LINE = "#0072b2"
_SMOOTHED_FROM = 100  # values


def charts(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    """A figure that needs no screen and leaves pyplot's global state alone."""
    from matplotlib.figure import Figure

    columns = max(1, min(count, columns))
    rows = max(1, -(-count // columns))
    figure = Figure((4 * columns, 3.1 * rows), dpi=130, facecolor=hex_colour(PAPER), layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1, facecolor="none") for index in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color("#b9b7b0")
        panel.tick_params(length=0, labelsize=9, labelcolor=hex_colour(INK))
        panel.grid(color="#e7e5df", linewidth=0.8)
    return figure, panels


def plot_curves(history: Mapping[str, Sequence[float]], path: str | Path, *, overwrite: bool = False) -> None:
    """A panel for each series against `history["seconds"]`. NaN marks a moment with no value."""
    seconds = np.asarray(history["seconds"], float)
    time, unit = (seconds / 60, "minutes") if seconds.max(initial=0) > 180 else (seconds, "seconds")
    names = [name for name in history if name != "seconds"]
    figure, panels = charts(len(names))
    for name, panel in zip(names, panels, strict=True):
        values = np.asarray(history[name], float)
        x, y = time[np.isfinite(values)], values[np.isfinite(values)]
        if len(y) >= _SMOOTHED_FROM:
            panel.plot(x, y, color=LINE, alpha=0.22, linewidth=0.8)
            window = np.full(len(y) // 30, 1 / (len(y) // 30))
            x, y = np.convolve(x, window, "valid"), np.convolve(y, window, "valid")
        panel.plot(x, y, color=LINE, linewidth=1.8, marker="o" if len(y) < 20 else "", markersize=4)
        panel.set_title(name, loc="left", fontsize=11, parse_math=False)
        panel.set_xlabel(unit, fontsize=9)
    with whole_file(path, overwrite) as temporary:
        figure.savefig(temporary, format=Path(path).suffix[1:].lower() or "png")
