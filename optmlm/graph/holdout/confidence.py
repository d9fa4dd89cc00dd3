"""The chance that a label is right: a first guess, and its calibration on held-out labels.

The guess serves methods whose own state is no probability. A label is likelier to be right where
the nodes around agree with it, and where given labels of its class are near. The weights were
fitted on the benchmark's development graphs.

Platt scaling then takes logit(chance) = a + b·logit(belief). A few labels cannot fix a and b, so
they keep a posterior on a grid. Its prior expects the beliefs to be about right, and has a wide
tail for a graph on which they are worthless.
"""

import numpy as np
from scipy.special import expit, log_expit, logit, ndtri

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.methods.warm_start import WarmStart
from optmlm.graph.results import Accuracy
from optmlm.graph.rowwise import normalised, personalised_pagerank, product, softmax

NEAR, FAR = (0.7, 8), (0.95, 30)
"""A walk's chance of going on at each hop, and its most hops."""
AGREEMENT, NEARNESS, LINEAR_FIELD, PLENTY, OWN_CLASS = 0.49, 0.5, 0.6, 0.35, -1.0
SHIFTS, SLOPES = (
    grid.ravel() for grid in np.meshgrid(np.linspace(-5, 5, 81), np.linspace(0, 2, 21))
)
LEVELS = np.linspace(-8, 8, 65)
"""The log-odds at which the curve is worked out."""
TAIL = 0.1
MISFIT = 0.5
"""How far the rest may differ from the held-out labels, in log-odds, as a part of the width."""


def neighbourhood_beliefs(start: WarmStart, chosen: Indices) -> Floats:
    """By the original nodes, as `chosen` is."""
    graph, reordered, n_classes = start.graph, start.reordered, len(start.graph.classes)
    step, theta = reordered.step, graph.indicators()
    members = np.eye(n_classes, dtype=np.float32)[chosen[reordered.order]]
    arrivals = personalised_pagerank(step, (theta / theta.sum(axis=0)).astype(np.float32), *FAR)
    floor = 0.05 * arrivals.mean() * len(arrivals) / len(chosen)
    fields = NEARNESS * np.log(normalised(arrivals + floor), dtype=float)
    fields += AGREEMENT * np.log(personalised_pagerank(step, product(step, members), *NEAR) + 0.01)
    fields += (OWN_CLASS + PLENTY * np.log(len(graph.labelled) / n_classes)) * members
    if graph.weights.nnz:
        fields += LINEAR_FIELD * start.fields
    return np.asarray(reordered.restored(softmax(fields), 1 / n_classes))


class PlattScaling:
    def __init__(self, beliefs: Floats, right: Floats, width: float) -> None:
        """`beliefs` are in held-out answers, and `width` is the prior's deviation for a."""
        self.width, self.is_tested = width, len(beliefs) > 0
        curves = SHIFTS[:, None] + SLOPES[:, None] * LEVELS
        usual = np.exp(-((SHIFTS / width) ** 2 + ((SLOPES - 1) / (0.4 * width)) ** 2) / 2)
        wide = np.exp(-((SHIFTS / 1.5) ** 2) / 2 - SLOPES)
        fit = np.log((1 - TAIL) * usual / usual.sum() + TAIL * wide / wide.sum())
        fit += log_expit(curves) @ _tally(beliefs[right > 0])
        fit += log_expit(-curves) @ _tally(beliefs[right == 0])
        self.posterior, self.curves = np.exp(fit - fit.max()), expit(curves)
        self.posterior /= self.posterior.sum()

    def chances(self, beliefs: Floats) -> Floats:
        if not self.is_tested:
            return beliefs.copy()
        return np.asarray(np.interp(logit(beliefs), LEVELS, self.posterior @ self.curves))

    def accuracy(self, beliefs: Floats, n_unreached: int) -> Accuracy:
        """The doubt is in a and b, in the curve's form, and in each node's own luck."""
        tally, total = _tally(beliefs), len(beliefs) + n_unreached
        variance = (self.curves * (1 - self.curves)) @ tally
        luck = np.sqrt(variance + (MISFIT * self.width * variance) ** 2)
        draws = ndtri((np.arange(15) + 0.5) / 15)
        shares = ((self.curves @ tally)[:, None] + luck[:, None] * draws).ravel() / total
        weights = self.posterior.repeat(len(draws))
        ends = np.quantile(shares, [0.025, 0.975], weights=weights, method="inverted_cdf")
        estimate = float(self.chances(beliefs).sum() / total)
        # The truth is a whole number of nodes.
        low, high = np.floor(ends[0] * total) / total, np.ceil(ends[1] * total) / total
        low, high = np.clip([low, high], 0, len(beliefs) / total).tolist()
        return Accuracy(estimate, min(low, estimate), max(high, estimate))


def _tally(beliefs: Floats) -> Floats:
    """How many beliefs lie nearest to each level."""
    places = np.interp(logit(beliefs), LEVELS, np.arange(len(LEVELS)))
    return np.bincount(np.rint(places).astype(int), minlength=len(LEVELS)).astype(float)
