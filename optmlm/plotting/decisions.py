"""The answer of a plan: the decisions of many rows, or a classifier's probabilities around one."""

from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from optmlm.plotting.axes import literal

if TYPE_CHECKING:
    from optmlm.decision.plan import Plan

ACROSS, MOST_DOTS, MOST_BARS, BINS, STEPS = 3, 3000, 20, 24, 200
PAST = {"histtype": "step", "color": "0.2", "label": "in the data"}


def draw_decisions(
    figure: Any, plan: "Plan", chosen: pd.DataFrame, predicted: pd.DataFrame
) -> None:
    """A line of panels for each decision: how it is spread, beside the past, and how it goes with
    the known inputs that tell most about it. Then how each prediction is spread."""
    past = plan.data[0]
    decided = [name for name in past if name not in plan.known and plan.is_open(name)]
    known = [n for n in past if n in plan.known and n not in plan.given and chosen[n].nunique() > 1]
    panels: list[tuple[Any, ...]] = []
    for name in decided:
        panels.append((_draw_spread, chosen[name], past[name]))
        telling = sorted(known, key=lambda other: -_share_explained(chosen[name], chosen[other]))
        panels += [(_draw_pairs, chosen[other], chosen[name]) for other in telling[: ACROSS - 1]]
    panels += [(_draw_spread, column, None) for _, column in predicted.items()]
    for ax, (draw, *columns) in zip(_grid(figure, len(panels)), panels, strict=False):
        draw(ax, *columns)
    figure.suptitle(f"Decisions for {len(chosen):,} rows")


def draw_probabilities(figure: Any, plan: "Plan", model: Any, chosen: pd.DataFrame) -> None:
    """In each panel one input moves, and the rest stay at the answer."""
    past, names = plan.data[0], [*plan.numbers, *plan.texts]
    for ax, name in zip(_grid(figure, len(names)), names, strict=False):
        at, is_text = chosen[name].iloc[0], name in plan.texts
        if is_text:
            values = np.union1d(past[name].value_counts().index[:MOST_BARS].astype(str), [str(at)])
        else:
            seen = np.r_[past[name].dropna().astype(float), at]
            values = np.linspace(seen.min(), seen.max(), STEPS)
        line = chosen.iloc[[0] * len(values)].assign(**{name: values})
        x, at = (list(map(literal, values)), literal(at)) if is_text else (values, at)
        for label, shares in zip(model.classes_, model.predict_proba(line).T, strict=True):
            ax.plot(x, shares, "o" if is_text else "-", label=literal(label))
        ax.axvline(at, color="0.3", linestyle="--", linewidth=1, label="answer")
        ax.set(xlabel=literal(name), ylabel="probability", ylim=(-0.03, 1.03))
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False
    )


def _grid(figure: Any, count: int) -> list[Any]:
    down = ceil(count / ACROSS)
    across = 2 if count == 4 else min(count, ACROSS)
    figure.set_size_inches(max(3.6 * across, 6), 0.9 + 2.8 * down)
    return [figure.add_subplot(down, across, k + 1) for k in range(count)]


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "iufMm"


def _share_explained(decision: pd.Series, known: pd.Series) -> float:
    """Of the decision's variance, by the known input's values or deciles."""
    values = (pd.get_dummies(decision) if _is_text(decision) else decision.to_frame()).astype(float)
    groups = known.astype(str) if _is_text(known) else np.ceil(10 * known.rank(pct=True))
    means = values.groupby(groups.to_numpy()).transform("mean")
    return float(means.var().sum() / (values.var().sum() or 1))


def _draw_spread(ax: Any, values: pd.Series, past: pd.Series | None) -> None:
    if _is_text(values):
        shares = values.astype(str).value_counts(normalize=True)[:MOST_BARS]
        ax.bar(labels := [literal(each) for each in shares.index], shares, label="decided")
        if past is not None:
            before = past.astype(str).value_counts(normalize=True).reindex(shares.index)
            ax.plot(labels, before, "_", color="0.2", markersize=20, label="in the data")
        ax.tick_params("x", rotation=90 if len("".join(labels)) > 30 else 0)
    else:
        before = None if past is None else past.dropna().astype(float)
        edges = np.histogram_bin_edges(pd.concat([values, before]).astype(float).round(9), BINS)
        for own, style in (values, {"label": "decided"}), (before, PAST):
            if own is not None:
                ax.hist(own.round(9), edges, weights=np.full(len(own), 1 / len(own)), **style)
    ax.set(xlabel=literal(values.name), ylabel="share of the rows")
    if past is not None:
        ax.legend(frameon=False)


def _draw_pairs(ax: Any, known: pd.Series, decision: pd.Series) -> None:
    random, step, places = np.random.default_rng(0), ceil(len(known) / MOST_DOTS), []
    for axis, column in (ax.xaxis, known), (ax.yaxis, decision):
        axis.set_label_text(literal(column.name))
        if _is_text(column):
            codes, texts = pd.factorize(column.astype(str), sort=True)
            places.append(
                codes + random.uniform(-0.25, 0.25, len(codes)) * (len(codes) > MOST_BARS)
            )
            labels = [literal(str(each)[:12]) for each in texts[:: ceil(len(texts) / MOST_BARS)]]
            axis.set_ticks(range(0, len(texts), ceil(len(texts) / MOST_BARS)), labels)
            axis.set_tick_params(rotation=90 * (axis is ax.xaxis and len("".join(labels)) > 30))
        else:
            places.append(column.to_numpy())
    ax.plot(
        places[0][::step],
        places[1][::step],
        ".",
        alpha=0.6,
        markersize=5 if len(known) > 100 else 12,
    )
