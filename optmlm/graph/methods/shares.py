"""Class shares for a graph with very few labels, where annealing alone misjudges them."""

import numpy as np
from scipy.special import gammaln

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.inputs import LabelledGraph

MOST_LABELS_A_CLASS = 8
LEAST_CHANGE = 0.02


def suggested_shares(graph: LabelledGraph, chosen: Indices) -> Floats | None:
    """Shares that the labels' counts favour over those of the labelling `chosen`, if any.

    The counts are taken for a random sample. Equal counts were chosen so, and say nothing.
    """
    n_classes = len(graph.classes)
    counts = np.bincount(graph.given[graph.labelled], minlength=n_classes)
    if counts.mean() > MOST_LABELS_A_CLASS or not np.ptp(counts):
        return None
    sizes = np.bincount(chosen[graph.reachable], minlength=n_classes) + 0.5
    found = sizes / sizes.sum()
    # Log-likelihoods of the counts: if the classes are equal, and if all shares are as likely.
    if_equal = -counts.sum() * np.log(n_classes)
    if_unknown = gammaln(n_classes) + gammaln(counts + 1).sum() - gammaln(counts.sum() + n_classes)
    if if_unknown > if_equal:
        shares = counts / counts.sum()
    elif if_equal > counts @ np.log(found) + 1:
        shares = np.full(n_classes, 1 / n_classes)
    else:
        return None
    return shares if np.abs(shares - found).max() > LEAST_CHANGE else None
