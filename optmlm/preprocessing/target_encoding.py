"""A few numbers for each category of a column that has too many for an indicator each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices, unmasked

N_FOLDS = 10
MAX_WIDTH = 16


@dataclass(frozen=True)
class Target:
    """What a fit predicts, as the user gave it. What is unusable here counts as not given, since
    the estimator goes on to refuse it in its own words."""

    y: Any = None
    sample_weight: Any = None
    classes: bool = False

    def weights(self, n_rows: int) -> Floats:
        """As shares of the largest, or ones if there are none."""
        weights = _finite(self.sample_weight, n_rows)
        if weights is None or weights.shape[1] > 1 or weights.min() < 0 or not weights.any():
            return np.ones(n_rows)
        return np.asarray(weights[:, 0] / weights.max())

    def scores(self, n_rows: int) -> Floats | None:
        """The standardized target, projected to MAX_WIDTH columns if it has more."""
        values = _finite(self._class_points if self.classes else self.y, n_rows)
        if values is None:
            return None
        weights = self.weights(n_rows)
        values = values - np.average(values, axis=0, weights=weights)
        values /= np.sqrt(np.average(values**2, axis=0, weights=weights)) + 1e-100
        return values if values.shape[1] <= MAX_WIDTH else values @ signatures(values.shape[1])

    @cached_property
    def _class_points(self) -> Floats | None:
        if self.y is None:
            return None
        codes, classes = pd.factorize(np.asarray(unmasked(self.y), dtype=object).ravel())
        if len(classes) <= 2:
            return codes.astype(float)
        return (np.eye if len(classes) <= MAX_WIDTH else signatures)(len(classes))[codes]


def signatures(count: int) -> Floats:
    """Fixed random points, any two of which are about as far apart as two indicators."""
    return np.random.default_rng(0).normal(size=(count, MAX_WIDTH)) / np.sqrt(MAX_WIDTH)


def encode(codes: Indices, n_codes: int, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each category's mean score, shrunk towards 0, and each row's from the other folds alone.

    A row's own target must stay out of its features, or the fit would trust the column too much,
    and its leave-one-out errors would be too small.
    """
    weights = weights / weights[weights > 0].mean()

    def means(weights: Floats) -> Floats:
        counts = np.bincount(codes, weights, n_codes)[:, None]
        sums = np.column_stack([np.bincount(codes, weights * each, n_codes) for each in scores.T])
        return np.asarray(sums / (counts + prior))

    prior = np.array([_prior_rows(codes, each, weights) for each in scores.T])
    # Dealing each category's rows round the folds leaves it nearly all of them in each.
    order = np.lexsort([np.random.default_rng(0).random(len(codes)), codes])
    by_row = np.empty_like(scores)
    for fold in range(N_FOLDS):
        rows, others = order[fold::N_FOLDS], weights.copy()
        others[rows] = 0
        by_row[rows] = means(others)[codes[rows]]
    return means(weights), by_row


def _prior_rows(codes: Indices, scores: Floats, weights: Floats) -> float:
    """How many rows the overall mean is worth: the variance within categories over that between
    them. The latter is the mean product of two different rows of one category."""
    counts, sums = np.bincount(codes, weights), np.bincount(codes, weights * scores)
    pairs = counts**2 - np.bincount(codes, weights**2)
    products = sums**2 - np.bincount(codes, (weights * scores) ** 2)
    share = 1 / np.maximum(counts, 1)  # so that one large category does not decide
    between = np.clip(share @ products / max(share @ pairs, 1), 1e-3, 0.99)
    return float((1 - between) / between)


def _finite(values: Any, n_rows: int) -> Floats | None:
    try:
        array = np.asarray(unmasked(values), dtype=float).reshape(n_rows, -1)
    except (TypeError, ValueError):
        return None
    return array if array.size and (np.abs(array) < 1e100).all() else None
