"""Predicted against actual, and stated chances against observed ones."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optmlm.plotting.axes import axes_or_new, literal


def plot_predictions(
    actual: ArrayLike, predicted: ArrayLike, *, name: str = "", ax: Any = None
) -> Any:
    ax, middle = axes_or_new(ax), float(np.mean(np.asarray(actual, float)))
    ax.plot(actual, predicted, ".", alpha=0.4)
    ax.axline((middle, middle), slope=1, color="0.4", linewidth=1)
    ax.set(xlabel="actual", ylabel="predicted", title=literal(name))
    return ax


def plot_confusion(
    actual: ArrayLike, predicted: ArrayLike, *, name: str = "", ax: Any = None
) -> Any:
    ax, counts = axes_or_new(ax), pd.crosstab(np.asarray(predicted), np.asarray(actual))
    classes = counts.index.union(counts.columns)
    cells = counts.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
    ax.imshow(cells, cmap="Blues", origin="lower")
    for (row, column), count in np.ndenumerate(cells if len(classes) <= 20 else []):
        colour = "white" if count > cells.max() / 2 else "black"
        ax.text(column, row, count, ha="center", va="center", color=colour)
    labels = [literal(each) for each in classes]
    ax.set_xticks(range(len(classes)), labels, rotation=45, ha="right")
    ax.set_yticks(range(len(classes)), labels)
    ax.set(xlabel="actual", ylabel="predicted", title=literal(name))
    return ax


def plot_coverage(covered: pd.Series, *, ax: Any = None) -> Any:
    """The share of outcomes inside each interval, as `evaluation.coverage` gives it."""
    ax = _stated_and_observed(covered.index.to_numpy(), 100 * covered.to_numpy(), ax)
    ax.set(xlabel="interval (%)", ylabel="outcomes inside it (%)", title="coverage")
    return ax


def plot_reliability(confidence: ArrayLike, right: ArrayLike, *, ax: Any = None) -> Any:
    """How often the predicted class is `right`, in up to ten equal groups by its probability."""
    rows = 100 * np.column_stack([confidence, right])
    groups = np.array_split(rows[rows[:, 0].argsort()], np.clip(len(rows) // 20, 1, 10))
    stated, observed = np.transpose([group.mean(axis=0) for group in groups])
    ax = _stated_and_observed(stated, observed, ax)
    ax.set(xlabel="stated probability (%)", ylabel="predictions right (%)", title="calibration")
    return ax


def _stated_and_observed(stated: ArrayLike, observed: ArrayLike, ax: Any) -> Any:
    ax = axes_or_new(ax)
    ax.plot([0, 100], [0, 100], color="0.4", linewidth=1, label="as stated")
    ax.plot(stated, observed, "o-", label="on test rows")
    ax.grid(alpha=0.3)
    ax.legend(loc="lower right")
    return ax
