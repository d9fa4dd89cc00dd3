"""Choosing K, the number of reference points, from the training data alone."""

from dataclasses import dataclass

import numpy as np

from optmlm import progress
from optmlm.arrays import Floats, Indices
from optmlm.formulations import Formulation
from optmlm.mlm.distance_regression import DistanceRegression, require_room
from optmlm.solvers import SOLVERS, Request, SolverConfig

TINY_TABLE = 30
AUTO_MAX_REFERENCES = 1000
AUTO_MAX_ROWS = 10_000
AUTO_VALIDATION_ROWS = 1500
AUTO_SHARES = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])
PAPER_SHARES = np.arange(1, 21) / 20


@dataclass(frozen=True)
class Search:
    """The counts that were tried, and each one's squared error over the targets' variance."""

    counts: Indices
    errors: Floats

    @property
    def best(self) -> int:
        return int(self.counts[np.argmin(self.errors)])


def share_of(total: int, shares: Floats | float) -> Indices:
    return np.maximum(np.rint(total * np.asarray(shares)), 1).astype(np.intp)


def paper_search(
    inputs: Floats, targets: Floats, formulation: Formulation, random: np.random.RandomState
) -> Search:
    """Ten-fold cross-validation of 5%, 10%, ... 100% of the rows."""
    require_room(len(inputs), len(formulation.groups(targets.shape[1])))
    rows = random.permutation(len(inputs))
    folds = np.array_split(rows, min(10, len(rows)))
    return _search(inputs, targets, formulation, random, rows, folds, PAPER_SHARES, len(rows))


def quick_search(
    inputs: Floats, targets: Floats, formulation: Formulation, random: np.random.RandomState
) -> Search:
    """Five-fold cross-validation up to a cap, on a sample, and on only as many folds as it
    takes to hold out enough rows. Its cost does not grow with the table."""
    rows = random.permutation(len(inputs))[:AUTO_MAX_ROWS]
    folds = np.array_split(rows, 5)[: int(np.ceil(5 * AUTO_VALIDATION_ROWS / len(rows)))]
    cap = min(len(rows), AUTO_MAX_REFERENCES)
    return _search(inputs, targets, formulation, random, rows, folds, AUTO_SHARES, cap)


def _search(
    inputs: Floats,
    targets: Floats,
    formulation: Formulation,
    random: np.random.RandomState,
    rows: Indices,
    folds: list[Indices],
    shares: Floats,
    cap: int,
) -> Search:
    squared_errors = np.zeros((len(shares), targets.shape[1]))
    for held_out in progress.track(folds, "Choosing K", len(folds)):
        training = random.permutation(np.setdiff1d(rows, held_out))
        counts = share_of(min(cap, len(training)), shares)
        squared_errors += fold_errors(inputs, targets, formulation, training, held_out, counts)
    variances = targets.var(axis=0)
    relative = squared_errors / np.where(variances > 0, variances, 1) / sum(map(len, folds))
    return Search(share_of(cap, shares), relative.mean(axis=1))


def fold_errors(
    inputs: Floats,
    targets: Floats,
    formulation: Formulation,
    training: Indices,
    held_out: Indices,
    counts: Indices,
) -> Floats:
    """For each count and target, the held-out sum of squared errors when the first so many
    training rows are the references. The closed form solves, so K does not depend on the solver.
    """
    known, groups = targets[training], formulation.groups(targets.shape[1])
    regression = DistanceRegression(inputs[training], known, np.arange(counts.max()), groups)
    estimates = regression.nested_estimates(inputs[held_out], counts.tolist())
    errors = []
    for count, distances in zip(counts, estimates, strict=True):
        locate = SOLVERS["builtin"].locator(formulation, known[:count], Request(SolverConfig()))
        errors.append(((locate(distances).y - targets[held_out]) ** 2).sum(axis=0))
    return np.array(errors)
