"""What a node's number of edges says of its class, as between a core and its periphery.

The degree is negative binomial, and its split among the kinds of edge is Dirichlet-multinomial.
Their dispersions are learned: a Poisson law would give the hubs a class of their own.
"""

import numpy as np
from scipy.special import gammaln

from optmlm._utils.arrays import Floats, Indices

LEAST_DISPERSION = 1e-4


def degree_fields(counts: Indices, marginals: Floats) -> Floats:
    """Each node's log-likelihood in each class, up to a constant, under the best-fitting law."""
    degrees = counts.sum(axis=1)
    if not degrees.any():
        return np.zeros_like(marginals)
    # Each class counts one average node more, so that none is empty.
    totals = marginals.T @ counts + counts.mean(axis=0)
    sizes = marginals.sum(axis=0) + 1
    means = totals.sum(axis=1) / sizes
    excess = (marginals * ((degrees[:, None] - means) ** 2 - degrees[:, None])).sum()
    shape = 1 / max(excess / (sizes @ means**2), LEAST_DISPERSION)
    fields = _rising(np.array([shape]), degrees) + np.outer(
        degrees, np.log(means / (means + shape))
    )
    fields += shape * np.log(shape / (means + shape))
    if counts.shape[1] > 1:
        fields += _split_fields(counts, marginals, totals / totals.sum(axis=1, keepdims=True))
    return np.asarray(fields)


def _split_fields(counts: Indices, marginals: Floats, splits: Floats) -> Floats:
    degrees = counts.sum(axis=1)
    pearson = (counts**2 @ (1 / splits.T)) / np.maximum(degrees, 1)[:, None] - degrees[:, None]
    excess = (marginals * pearson).sum() / (counts.shape[1] - 1) - np.count_nonzero(degrees)
    correlation = excess / max(np.maximum(degrees - 1, 0).sum(), 1)
    concentration = 1 / np.clip(correlation, LEAST_DISPERSION, 0.9) - 1
    parts = map(_rising, concentration * splits.T, counts.T)
    return np.asarray(sum(parts) - _rising(np.array([concentration]), degrees))


def _rising(bases: Floats, counts: Indices) -> Floats:
    """ln Γ(base + count) − ln Γ(base), with a row a count and a column a base."""
    met = np.flatnonzero(np.bincount(counts))
    table = np.empty((met[-1] + 1, len(bases)))
    table[met] = gammaln(met[:, None] + bases) - gammaln(bases)
    return table[counts]
