"""How each target responds to each input, around a decision."""

from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from optmlm.plotting.axes import literal

if TYPE_CHECKING:
    from optmlm.decision.plan import Plan
    from optmlm.surrogate import Surrogate

PANELS_ACROSS, MOST_DOTS, MOST_TEXTS, STEPS = 5, 1000, 25, 200


def draw_responses(
    figure: Any,
    surrogate: "Surrogate",
    chosen: pd.DataFrame,
    *,
    level: float = 0.9,
    plan: "Plan | None" = None,
) -> None:
    """Draw how each target responds to each input, around a decision.

    In each panel one input moves, and the rest stay at their chosen values.

    Args:
        figure: An empty Matplotlib figure, with the constrained layout. It gets a panel for each
            input and target.
        surrogate: The fitted model.
        chosen: The decision as one row, as `block.chosen()` gives it.
        level: The probability of the band around each prediction.
        plan: A plan whose limits on single targets are drawn as lines.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> from sklearn.linear_model import LinearRegression
        >>> from optmlm import Surrogate, datasets
        >>> from optmlm.plotting.responses import draw_responses
        >>> houses = datasets.houses(60)
        >>> X, y = houses[["area", "distance"]], houses.price
        >>> surrogate = Surrogate(LinearRegression(), random_state=0).fit(X, y)
        >>> draw_responses(figure := Figure(layout="constrained"), surrogate, X[:1])
        >>> [ax.get_xlabel() for ax in figure.axes]
        ['area', 'distance']
    """
    training, targets = surrogate.fitted_.training, surrogate.fitted_.target_names
    places = [j for j, each in enumerate(training.inputs) if each.is_number or each.categories]
    n_rows = ceil(len(places) / PANELS_ACROSS)
    across = ceil(len(places) / n_rows)
    figure.set_size_inches(max(3.1 * across, 7), 0.6 + 2.7 * n_rows * len(targets))
    grid = figure.subplots(n_rows * len(targets), across, squeeze=False).reshape(len(targets), -1)
    for panels, place in zip(grid.T, places, strict=False):
        _draw_input(panels, surrogate, chosen, place, level)
    for panels, target in zip(grid, targets, strict=True):
        for ax in panels[: len(places)]:
            for limit in _limits(plan, target):
                ax.axhline(limit, color="C3", linestyle="--", linewidth=1, label="required")
        ends = [end for ax in panels[: len(places)] for end in ax.get_ylim()]
        for number, ax in enumerate(panels):
            ax.set(ylim=(min(ends), max(ends)), visible=number < len(places))
            ax.set_ylabel("" if number % across else literal(target))
    legend = {
        k: v for ax in grid.flat for v, k in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=5, frameon=False)


def _draw_input(
    panels: Any, surrogate: "Surrogate", chosen: pd.DataFrame, place: int, level: float
) -> None:
    training = surrogate.fitted_.training
    feature, rows = training.inputs[place], slice(None, None, ceil(len(training.table) / MOST_DOTS))
    cells = training.table.iloc[rows, place]
    if feature.categories:
        codes = training.preprocessor.codes(place, cells)
        [own] = training.preprocessor.codes(place, chosen.iloc[:, place])
        counts = np.bincount(codes[codes >= 0], minlength=len(feature.categories))
        shown = np.union1d(np.argsort(-counts, kind="stable")[:MOST_TEXTS], [own])
        values, x = training.text_values(place)[shown], np.arange(len(shown))
        dots = np.where(np.isin(codes, shown), shown.searchsorted(codes), np.nan)
        dots, at = dots + 0.12 + 0.2 * np.linspace(0, 1, len(dots)), shown.searchsorted(own)
    else:
        dots, at = cells.to_numpy(float, na_value=np.nan), float(chosen.iloc[0, place])
        ends = np.array([feature.lower, feature.upper, at])
        values = x = np.union1d(np.linspace(ends.min(), ends.max(), STEPS), [at])
    line = chosen.iloc[[0] * len(x)].copy()
    line.isetitem(place, values)
    means = surrogate.fitted_.estimate(line)[0]
    band = surrogate.fitted_.quantiles(line, [(1 - level) / 2, (1 + level) / 2])
    name = f"{100 * level:g}% interval"
    for s, ax in enumerate(panels):
        ax.plot(dots, training.targets[rows, s], ".", color="0.6", alpha=0.4, ms=4, label="data")
        if feature.categories:
            ax.vlines(x, *band[:, :, s].T, color="C0", alpha=0.3, linewidth=8, label=name)
            ax.plot(x, means[:, s], "_", color="C0", markersize=14, markeredgewidth=2)
            labels = [literal(value)[:20] for value in values]
            ax.set_xticks(x, labels, rotation=90 if len("".join(labels)) > 28 else 0)
        else:
            ax.fill_between(x, *band[:, :, s].T, color="C0", alpha=0.25, linewidth=0, label=name)
            ax.plot(x, means[:, s], color="C0", label="prediction")
        ax.plot(at, means[x.searchsorted(at), s], "o", color="C1", mec="black", label="answer")
        if feature.kind == "boolean":
            ax.set_xticks([0, 1], ["false", "true"])
        ax.set_xlabel(literal(feature.name))


def _limits(plan: "Plan | None", target: str) -> list[float]:
    return [
        limit / each.terms[0].weight
        for each in (plan.requirements if plan else ())
        if [term.name for term in each.terms] == [target]
        for limit in each.sides.values()
        if not isinstance(limit, str)
    ]
