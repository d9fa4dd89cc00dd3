"""The pictures of `optmlm optimize --front` and `optmlm suggest`."""

from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from optmlm.decision.experiments.history import History
from optmlm.decision.experiments.space import total
from optmlm.decision.plan.parts import sum_in_words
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


def draw_progress(figure: Any, history: History, batch: pd.DataFrame) -> None:
    """The objective run by run. Where it is one outcome, the next runs' intervals follow."""
    ax, plan, counted = figure.subplots(), history.space.plan, history.objectives()
    runs, values = np.arange(len(counted)) + 1, total(plan.objective, history.cells)
    best = (np.fmax if plan.sense == "maximize" else np.fmin).accumulate(counted)
    ax.step(runs, best, where="post", label="best so far")
    ax.scatter(runs, counted, color="0.3", s=15, label="measured")
    if (missed := np.isnan(counted) & np.isfinite(values)).any():
        ax.scatter(runs[missed], values[missed], color="0.6", marker="x", label="misses a demand")
    [(weight, factors), *others] = plan.objective
    if not others and len(factors) == 1 and factors[0] in history.outcomes:
        first = 3 * (plan.targets.index(factors[0].name) - len(plan.targets)) - 1
        middle, low, high = weight * batch.iloc[:, first : first + 3].to_numpy(float).T
        places, label = len(runs) + 1 + np.arange(len(batch)), "suggested, with 90% intervals"
        ax.vlines(places, low, high, color="C1")
        ax.scatter(places, middle, color="C1", label=label)
    ax.set(xlabel="run", ylabel=_label(sum_in_words(plan.objective), plan.sense))
    ax.locator_params("x", integer=True)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)


def _label(objective: str, sense: str) -> str:
    return f"{literal(shorten(objective, 60))} ({sense})"
