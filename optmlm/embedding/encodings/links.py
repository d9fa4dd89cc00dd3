"""From a model's scores s to its predictions, its probabilities and its predicted class.

The exponential and the logistic are tabulated curves of one score. The softmax is one such curve
for each class, with a variable z for each row:  p_k = exp(s_k − z),  Σ_k p_k = 1.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import permutations
from typing import Any, Self

import numpy as np
from scipy.special import expit, logsumexp

from optmlm._utils.arrays import Floats
from optmlm.embedding.features import InputRows
from optmlm.embedding.milp import Affine, Milp, sums
from optmlm.embedding.readers.plain import Link
from optmlm.embedding.tabulation.boxes import Boxes
from optmlm.embedding.tabulation.cells import Axes
from optmlm.embedding.tabulation.rows import MOST_WRITTEN, WRITTEN_ERROR, Tabulated
from optmlm.embedding.tabulation.sampling import on_a_grid
from optmlm.errors import InputError

MARGIN = 2e-6
"""A class must lead by this share of the scores' range, which no solver's tolerance bridges."""
LARGEST_EXPONENT = 30


@dataclass(frozen=True, eq=False)
class Bounded:
    """Expressions that go through the rows in turn, with their bounds as (rows, expressions)."""

    values: Affine
    lower: Floats
    upper: Floats

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[Affine, Floats, Floats]]) -> Self:
        values, lower, upper = zip(*rows, strict=True)
        return cls(Affine.joined(values), np.array(lower), np.array(upper))


def by_class(first: Affine, second: Affine) -> Affine:
    """Row by row."""
    return Affine.joined([first, second])[np.arange(2 * len(first)).reshape(2, -1).T.ravel()]


def add_link(milp: Milp, link: Link, scores: Bounded, rows: InputRows, labels: list[Any]) -> Affine:
    if link.kind == "identity":
        return scores.values
    s, keys = scores.values * link.factor, list(rows.keys(labels))
    lower, upper = np.sort([scores.lower * link.factor, scores.upper * link.factor], axis=0)
    if link.kind == "exp" and upper.max() > LARGEST_EXPONENT:
        raise InputError(
            f"Within the inputs' bounds the prediction may reach exp({upper.max():.0f}), which no "
            "solver can hold. Narrow the bounds."
        )
    if link.kind != "softmax":
        return _add_curve(
            milp, np.exp if link.kind == "exp" else expit, Bounded(s, lower, upper), keys, rows
        )
    ends = logsumexp(lower, axis=1), logsumexp(upper, axis=1)
    z = milp.variables(
        "normaliser",
        rows.labels,
        len(rows),
        lambda x: logsumexp(s(x).reshape(lower.shape), 1),
        ends,
    )
    # A class is least likely where its own score is least and the others' are greatest.
    lower, upper = (
        own - logsumexp(np.where(np.eye(len(labels)), own[:, None], others[:, None]), axis=2)
        for own, others in ((lower, upper), (upper, lower))
    )
    shifted = s - z[np.arange(len(rows)).repeat(len(labels))]
    chances = _add_curve(milp, np.exp, Bounded(shifted, lower, upper), keys, rows)
    milp.equal("sum_to_one", rows.labels, _row_sums(chances, len(rows)), 1)
    return chances


def _add_curve(
    milp: Milp, curve: Callable[[Floats], Floats], t: Bounded, keys: list[Any], rows: InputRows
) -> Affine:
    count, lower, upper = len(keys), t.lower.reshape(-1, 1), t.upper.reshape(-1, 1)
    columns = milp.n_columns + np.arange(2 * count).reshape(2, -1).T
    score = milp.variables("score", keys, count, t.values, (lower[:, 0], upper[:, 0]))
    ends = (0, np.inf if curve is np.exp else 1)
    value = milp.variables("link", keys, count, lambda x: curve(score(x)), ends)
    milp.equal("define_score", keys, score, t.values)
    axes = Axes(np.zeros(1, np.intp), np.ones(1), np.zeros(1, bool))
    cells = on_a_grid(
        lambda points, _: curve(points), Boxes(axes, np.arange(count), lower, upper), 4
    )
    cells = cells.within(WRITTEN_ERROR, MOST_WRITTEN)
    milp.tables.append(Tabulated(cells, columns, keys, ["score", "link"], rows.index is not None))
    return value


def add_predicted(
    milp: Milp, scores: Bounded, rows: InputRows, classes: list[Any], ties: bool
) -> Affine:
    """A binary for each class, which is 1 for the first with the greatest score. Only with `ties`
    may another score equal that, since a solver would else end on the boundary between classes."""
    s, lower, upper, n = scores.values, scores.lower, scores.upper, len(rows)
    if lower.shape[1] == 1:
        s, (lower, upper) = by_class(s * 0, s), np.pad([lower, upper], [(0, 0), (0, 0), (1, 0)])
    own, other = np.array(list(permutations(range(len(classes)), 2))).T
    lead = lower[:, own] - upper[:, other], upper[:, own] - lower[:, other]
    sizes = np.where(lead[1] > lead[0], lead[1] - lead[0], 1)
    margins = MARGIN * (lead[1] - lead[0]) * ((other < own) | (not ties))
    beaten = ((lead[1] < 0) | ((lead[1] == 0) & (other < own))).reshape(n, len(classes), -1)

    def first_greatest(x: Floats) -> Any:
        return np.eye(len(classes))[s(x).reshape(n, -1).argmax(axis=1)].ravel()

    bounds = 0, ~beaten.any(axis=2).ravel()
    wins = milp.variables("wins", rows.keys(classes), len(s), first_greatest, bounds, binary=True)
    milp.equal("one_class", rows.labels, _row_sums(wins, n), 1)
    row, pair = np.nonzero(lead[0] < margins)
    ours, theirs = row * len(classes) + own[pair], row * len(classes) + other[pair]
    keys = (
        (*rows.labels[r], classes[own[p]], classes[other[p]])
        for r, p in zip(row, pair, strict=True)
    )
    least, unit = lead[0][row, pair], sizes[row, pair] / 10
    needed = wins[ours] * (margins[row, pair] - least) + least
    milp.at_most("beats", keys, needed / unit, (s[ours] - s[theirs]) / unit)
    return wins


def _row_sums(values: Affine, n_rows: int) -> Affine:
    return sums(np.arange(len(values)) * n_rows // len(values), n_rows, values)
