"""Choosing K, the number of reference points, from the training data alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optmlm import progress
from optmlm.arrays import Floats, Indices
from optmlm.parallel import run_tasks

AUTO_MAX_REFERENCES = 1000
AUTO_MAX_ROWS = 10_000
AUTO_VALIDATION_ROWS = 1500
AUTO_SHARES = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])
PAPER_SHARES = np.arange(1, 21) / 20


@dataclass(frozen=True)
class Fold:
    training: Indices
    """In random order, so that every prefix is a random set of references."""
    held_out: Indices
    counts: Indices


@dataclass(frozen=True)
class Plan:
    """The folds of a search, and the K that each of their counts stands for."""

    folds: list[Fold]
    counts: Indices

    def errors(self, score: Callable[[Fold], Floats], n_jobs: int | None) -> Floats:
        """Each count's loss, as `score` sums it over a fold, for each held-out row."""
        losses = progress.track(run_tasks(score, self.folds, n_jobs), "Choosing K", len(self.folds))
        total: Floats = np.sum(list(losses), axis=0)
        return total / sum(len(fold.held_out) for fold in self.folds)


def share_of(total: int, shares: Floats | float) -> Indices:
    return np.maximum(np.rint(total * np.asarray(shares)), 1).astype(np.intp)


def paper_plan(n_rows: int, random: np.random.RandomState) -> Plan:
    """Ten-fold cross-validation of 5%, 10%, ... 100% of the rows."""
    rows = random.permutation(n_rows)
    return _plan(rows, np.array_split(rows, min(10, n_rows)), PAPER_SHARES, n_rows, random)


def quick_plan(n_rows: int, random: np.random.RandomState) -> Plan:
    """Five-fold cross-validation up to a cap, on a sample, and on only as many folds as it
    takes to hold out enough rows. Its cost does not grow with the table."""
    rows = random.permutation(n_rows)[:AUTO_MAX_ROWS]
    parts = np.array_split(rows, 5)[: int(np.ceil(5 * AUTO_VALIDATION_ROWS / len(rows)))]
    return _plan(rows, parts, AUTO_SHARES, min(len(rows), AUTO_MAX_REFERENCES), random)


def _plan(
    rows: Indices, parts: list[Indices], shares: Floats, cap: int, random: np.random.RandomState
) -> Plan:
    folds = []
    for held_out in parts:
        training = random.permutation(np.setdiff1d(rows, held_out))
        folds.append(Fold(training, held_out, share_of(min(cap, len(training)), shares)))
    return Plan(folds, share_of(cap, shares))
