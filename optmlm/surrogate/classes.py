"""Ridges that follow a classifier. They give a score s_k for each class, and the probabilities are
the nearest ones to the scores:  p_k = max(s_k − τ, 0),  with the τ at which they sum to 1."""

import numpy as np

from optmlm._utils.arrays import Floats, Indices

SPREAD_SHARE, LEAST_SPREAD = 0.2, 0.03
OFFSETS = np.linspace(-1, 1, 401)


def threshold(scores: Floats) -> Floats:
    """τ, in a column."""
    totals = np.sort(scores, axis=1)[:, ::-1].cumsum(axis=1)
    return np.asarray(((totals - 1) / np.arange(1, scores.shape[1] + 1)).max(axis=1, keepdims=True))


def projected(scores: Floats) -> Floats:
    return np.asarray(np.clip(scores - threshold(scores), 0, 1))


def aims(probabilities: Floats, scores: Floats, negligible: Floats | float) -> Floats:
    """Scores to fit next, for these probabilities. A class whose probability is at most
    `negligible` keeps its depth below the threshold, which spares the ridges a bend."""
    below = np.minimum(scores - threshold(scores), 0) * (probabilities <= negligible)
    return np.asarray(probabilities + below - below.mean(axis=1, keepdims=True))


def spreads_of(probabilities: Floats) -> Floats:
    """The unit in which a probability is missed. A small one is followed more closely."""
    variances = np.maximum(probabilities * (1 - probabilities), 0)
    return np.asarray(np.maximum(SPREAD_SHARE * np.sqrt(variances), LEAST_SPREAD))


def leads(scores: Floats) -> Floats:
    """How far each class is ahead of the best of the others."""
    second, first = np.hsplit(np.sort(scores, axis=1)[:, -2:], 2)
    return np.asarray(scores - np.where(scores == first, second, first))


def decision_offsets(probabilities: Floats, predicted: Indices) -> Floats:
    """What to add to each probability so that the greatest is the predicted class's. That is 0
    unless the classifier has a threshold of its own."""
    offsets = np.zeros(probabilities.shape[1])
    for unit in np.eye(len(offsets)):
        trials = offsets + OFFSETS[:, None] * unit
        hits = np.array([np.mean((probabilities + t).argmax(axis=1) == predicted) for t in trials])
        if hits.max() > hits[len(hits) // 2]:
            offsets = np.median(trials[hits == hits.max()], axis=0)
    return offsets
