"""Predicted against actual."""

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
