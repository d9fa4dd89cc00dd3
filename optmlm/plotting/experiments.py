"""The pictures of `optmlm optimize --front` and `optmlm suggest`."""

from textwrap import shorten
from typing import Any

import pandas as pd

from optmlm.plotting.axes import literal


def draw_front(figure: Any, points: pd.DataFrame, minimized: str, maximized: str) -> None:
    """The first columns of `points` are the two objectives and the status."""
    ax, (x, y, status) = figure.subplots(), (points.iloc[:, j] for j in range(3))
    ax.step(x, y, where="post", color="0.8", zorder=0)  # what lies between is not known
    for name, own in points.groupby(status).groups.items():
        ax.scatter(x[own], y[own], marker="o" if name == "optimal" else "x", label=name)
    for point in points.index:
        ax.annotate(point, (x[point], y[point]), xytext=(-10, 5), textcoords="offset points")
    ax.set(xlabel=_label(minimized, "minimize"), ylabel=_label(maximized, "maximize"))
    ax.legend(loc="lower right")


def _label(objective: str, sense: str) -> str:
    return f"{literal(shorten(objective, 60))} ({sense})"
