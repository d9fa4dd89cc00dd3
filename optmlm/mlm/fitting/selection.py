"""Choosing K, the number of reference points, from the training data alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.fitting.distance_regression import DistanceRegression
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.smoothed_regression import SmoothedRegression
from optmlm.mlm.fitting.tasks import Task
from optmlm.mlm.metric import Metric
from optmlm.parallel import run_tasks

AUTO_MAX_REFERENCES = 1000
AUTO_MAX_ROWS = 10_000
AUTO_VALIDATION_ROWS = 1500
AUTO_SHARES = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])
PAPER_SHARES = np.arange(1, 21) / 20


class Setting(NamedTuple):
    metric: Metric
    smoothing: float


@dataclass(frozen=True)
class Fold:
    training: Indices
    """In the order in which they become references."""
    held_out: Indices
    counts: Indices


@dataclass(frozen=True)
class CrossValidation:
    """The folds of a search, and the K that each of their counts stands for."""

    folds: list[Fold]
    counts: Indices

    def reordered(self, first: Callable[[Indices, int], Indices]) -> "CrossValidation":
        """`first` gives the positions, among some rows, of so many to take as references."""
        folds = []
        for fold in self.folds:
            chosen = first(fold.training, int(fold.counts.max()))
            training = np.r_[fold.training[chosen], np.delete(fold.training, chosen)]
            folds.append(replace(fold, training=training))
        return replace(self, folds=folds)

    def errors(self, score: Callable[[Fold], Floats], n_jobs: int | None) -> Floats:
        """Each count's loss, as `score` sums it over a fold, for each held-out row."""
        losses = progress.track(run_tasks(score, self.folds, n_jobs), "Choosing K", len(self.folds))
        total: Floats = np.sum(list(losses), axis=0)
        return total / sum(len(fold.held_out) for fold in self.folds)


def fold_losses(sample: Sample, task: Task, settings: list[Setting], fold: Fold) -> Floats:
    """Each count's held-out loss, when the first so many training rows are the references."""
    training, held_out = sample[fold.training], sample[fold.held_out]
    counts, references = fold.counts.tolist(), training.inputs[: fold.counts.max()]
    outputs = task.outputs(training.targets, np.arange(len(references)))

    def estimates(metric: Metric, smoothing: float) -> Iterator[Floats]:
        if not smoothing:
            fit = DistanceRegression(training, references, metric, outputs)
            return fit.nested_mixtures(held_out.inputs, counts)
        fits = (
            SmoothedRegression(training, references[:count], metric, smoothing, outputs)
            for count in counts
        )
        return (each.mixtures(held_out.inputs) for each in fits)

    distinct, losses = list(dict.fromkeys(settings)), []
    for count, *each in zip(counts, *(estimates(*setting) for setting in distinct), strict=True):
        mean = np.mean([each[distinct.index(setting)] for setting in settings], axis=0)
        losses.append(task.loss(outputs, mean, count, held_out))
    return np.array(losses)


def share_of(total: int, shares: Floats | float) -> Indices:
    return np.maximum(np.rint(total * np.asarray(shares)), 1).astype(np.intp)


def paper_plan(
    n_rows: int, random: np.random.RandomState, groups: Indices | None = None
) -> CrossValidation:
    """Ten-fold cross-validation of 5%, 10%, ... 100% of the rows."""
    rows = random.permutation(n_rows)
    return _plan(rows, _parts(rows, 10, groups), PAPER_SHARES, n_rows, random)


def quick_plan(
    n_rows: int, random: np.random.RandomState, groups: Indices | None = None
) -> CrossValidation:
    """Five-fold cross-validation up to a cap, on a sample, and on only as many folds as it
    takes to hold out enough rows. Its cost does not grow with the table."""
    rows = random.permutation(n_rows)[:AUTO_MAX_ROWS]
    parts = _parts(rows, 5, groups)[: int(np.ceil(5 * AUTO_VALIDATION_ROWS / len(rows)))]
    return _plan(rows, parts, AUTO_SHARES, min(len(rows), AUTO_MAX_REFERENCES), random)


def _parts(rows: Indices, count: int, groups: Indices | None) -> list[Indices]:
    if groups is None or len(folds := np.unique(groups[rows] % count)) < 2:
        return np.array_split(rows, min(count, len(rows)))
    return [rows[groups[rows] % count == fold] for fold in folds]


def _plan(
    rows: Indices, parts: list[Indices], shares: Floats, cap: int, random: np.random.RandomState
) -> CrossValidation:
    folds = []
    for held_out in parts:
        training = random.permutation(np.setdiff1d(rows, held_out))
        folds.append(Fold(training, held_out, share_of(min(cap, len(training)), shares)))
    return CrossValidation(folds, share_of(cap, shares))
