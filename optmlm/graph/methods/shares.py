"""Class shares for a graph with very few labels, where annealing alone misjudges them."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.inputs import LabelledGraph

MOST_LABELS_A_CLASS, FEWEST_TO_COUNT = 8, 4
CLEAR = 1.0  # a difference in log-likelihood
LEAST_CHANGE = 0.02


def suggested_shares(
    graph: LabelledGraph, chosen: Indices, is_unreliable: Callable[[], bool]
) -> Floats | None:
    """Shares that the labels' counts favour over those of the labelling `chosen`, if any.

    The counts are taken for a random sample. Equal counts were chosen so, and say nothing. Unequal
    ones may be luck, so `chosen` must lean the same way, or else be unreliable.
    """
    n_classes = len(graph.classes)
    counts = np.bincount(graph.given[graph.labelled], minlength=n_classes)
    if counts.mean() > MOST_LABELS_A_CLASS or not np.ptp(counts):
        return None
    sizes = np.bincount(chosen[graph.reachable], minlength=n_classes) + 0.5
    found = sizes / sizes.sum()
    # The counts' log-likelihood: with the shares found, equal shares, and any shares alike.
    if_found, if_equal = counts @ np.log(found), -counts.sum() * np.log(n_classes)
    if_unknown = gammaln(n_classes) + gammaln(counts + 1).sum() - gammaln(counts.sum() + n_classes)
    if if_unknown <= if_equal:
        return np.full(n_classes, 1 / n_classes) if if_equal > if_found + CLEAR else None
    shares = counts / counts.sum()
    if counts.mean() < FEWEST_TO_COUNT or np.abs(shares - found).max() < LEAST_CHANGE:
        return None
    return shares if if_found > if_equal + CLEAR or is_unreliable() else None
