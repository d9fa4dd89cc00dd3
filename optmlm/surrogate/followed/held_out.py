"""What the followed model's errors on rows that it has not seen say of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import _safe_indexing

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm import MLMRegressor
from optmlm.mlm.metric import SAME_POINT
from optmlm.surrogate.fitted import Caution, TrainingRows
from optmlm.surrogate.followed.fits import held_out_predictions
from optmlm.surrogate.followed.model import (
    NEIGHBOURS,
    REMOTE,
    Followed,
    error_growth,
    knows_its_spread,
)
from optmlm.surrogate.warps import Warp

FEW_ROWS = 100
"""Tuning on so few flatters an MLM's own errors by more than it can know."""
GROWTHS, REMOTE_SHARE = np.linspace(0, 1.5, 16), 0.95
FEWER_ROWS = 0.07
"""The share of an unstable model's errors that comes from fitting it to four fifths of the rows."""
NORMAL_TAIL, LEAST_TAIL = 1.28, 0.1
"""Where most errors are 0, a tail still counts as the second share of a normal one."""
MANY_DECADES, LOG_GAIN = 100, 5
"""A target takes a logarithm if its large values are the first times its small ones, and its
errors' log likelihood gains the second."""


@dataclass(frozen=True, eq=False)
class Folds:
    """How rows are held out."""

    X: Any
    groups: Indices | None
    random: Any
    n_jobs: int | None

    def held_out(self, estimator: Any, y: Floats, rows: Indices) -> "HeldOut":
        groups = None if self.groups is None else self.groups[rows]
        X = _safe_indexing(self.X, rows)
        predictions, fits = held_out_predictions(
            estimator, X, y[rows], self.random, self.n_jobs, groups
        )
        worth = 1.0 if groups is None else len(np.unique(groups)) / len(rows)
        return HeldOut(rows, predictions, worth=worth, fits=[(rows[f.rows], f.model) for f in fits])


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Training rows, each with its prediction by a fit without it."""

    rows: Indices
    predictions: Floats
    widening: Floats | float = 1.0
    """Makes up for a metric that was tuned on these rows, or for a fit to fewer."""
    spreads: Any = None
    """Each row's, on the scale of the links, once they are known."""
    worth: float = 1.0
    """Of a row, which is less than a whole one where the rows of a group err alike."""
    noise_share: Floats | float = 0.0
    """Of the errors' variance, where the model knows it."""
    fits: Sequence[tuple[Indices, Any]] = ()
    """Some of the rows, and the model that was fitted without them."""

    @classmethod
    def of(cls, estimator: Any, training: TrainingRows, folds: Folds, rows: Indices) -> "HeldOut":
        """For a model that was fitted to these rows. An MLM has left some of them out itself."""
        if not knows_its_spread(estimator):
            return folds.held_out(estimator, training.targets, rows)
        fitted = estimator.fitted_
        # Within a wider radius, the repeats are of specimens, and a decision is for a new one.
        by_row = bool(fitted.known_radius == SAME_POINT and fitted.repeats)
        own, errors = fitted.repeats if by_row else fitted.calibration, fitted.error_models[by_row]
        spreads = errors.sizes * np.column_stack([s.left_out_scales for s in errors.error_scales])
        features = fitted.distance_map.standardized(fitted.preprocessor.transform(folds.X))[rows]
        # The targets tell copies apart.
        weights = 1e-3 / (np.ptp(own.targets, axis=0) + 1e-300)
        tree = KDTree(np.c_[features, training.targets[rows] * weights])
        nearest = rows[tree.query(np.c_[own.inputs, own.targets * weights])[1]]
        predictions = training.targets[nearest] - (own.targets - own.predictions)
        shares = [s.kriging.noise / np.median(s.left_out_variances) for s in errors.error_scales]
        worth = 1 / own.design_effect
        return cls(nearest, predictions, own.widening, spreads, worth, np.minimum(shares, 1))

    def errors(self, training: TrainingRows) -> Floats:
        """On the scale of the links."""
        targets = training.linked(training.targets[self.rows])
        return np.asarray(self.widening * (targets - training.linked(self.predictions)))

    def only(self, kept: Any) -> Self:
        spreads = None if self.spreads is None else self.spreads[kept]
        return replace(
            self, rows=self.rows[kept], predictions=self.predictions[kept], spreads=spreads
        )

    def without(self, rows: Indices) -> Self:
        return self.only(~np.isin(self.rows, rows))


def usual_distance(training: TrainingRows, rows: Indices) -> tuple[float, Floats]:
    """From a row to its nearest ones. Also that of each of these rows."""
    distances = training.neighbours(NEIGHBOURS, rows)[1].mean(axis=1, keepdims=True)
    on_a_grid = len(training.targets) ** -(1 / training.table.shape[1])
    return max(float(_size(distances)[0]), on_a_grid / 4), distances


def with_links(training: TrainingRows, estimator: Any, held_out: HeldOut) -> TrainingRows:
    """With the followed model's limits, and a logarithm for each target that needs one."""
    n_targets, logs = training.targets.shape[1], {}
    limits = np.tile([[-np.inf], [np.inf]], n_targets)
    if isinstance(estimator, MLMRegressor):
        fitted, restrictions = estimator.fitted_, estimator.predictor().request.restrictions
        limits = fitted.natural_limits.T.copy()
        limits = limits if restrictions is None else limits.clip(*restrictions.bounds.T)
        logs = fitted.logs.by_target()
        for target, (sign, shift) in logs.items():
            end = int(sign < 0), target
            limits[end] = sign * max(sign * limits[end], -shift)
    else:
        pairs = zip(training.targets[held_out.rows].T, held_out.predictions.T, strict=True)
        for target, (y, predictions) in enumerate(pairs):
            sign = float(np.sign(y[0]))
            if _errs_by_shares(sign * y, sign * predictions):
                logs[target] = sign, 0.0
    links = (Warp.logarithm(j, training.usual_targets[:, j], *each) for j, each in logs.items())
    return replace(
        training, links=tuple(links), limits=limits if np.isfinite(limits).any() else None
    )


def _errs_by_shares(y: Floats, predictions: Floats) -> bool:
    small, large = np.quantile(y, [0.05, 0.95])
    if min(y.min(), predictions.min()) <= 0 or large < MANY_DECADES * small:
        return False
    sizes = np.abs([y - predictions, np.log(y / predictions)]).mean(axis=1) + 1e-300
    return bool(len(y) * np.log(sizes[0] / sizes[1]) - np.log(y).sum() > LOG_GAIN)


def measured(
    followed: Followed,
    held_out: HeldOut,
    predictions: Floats,
    saw_wild_rows: bool,
    folds: Folds | None = None,
) -> tuple[Followed, HeldOut]:
    """The model with what its spreads need, and the held-out rows with their spreads.
    `predictions` are the model's own, for all rows."""
    training = followed.training
    found: dict[str, Any] = {}
    n_rows, scale = len(training.targets), training.target_scale
    usual, distances = usual_distance(training, held_out.rows)
    errors, size, least = held_out.errors(training), None, 1e-9 * scale
    if held_out.spreads is None:
        bends = training.linked(predictions[held_out.rows]) - training.linked(held_out.predictions)
        found["instability"] = np.minimum(_size(bends) / (_size(errors) + least), 1)
        held_out = replace(held_out, widening=1 - FEWER_ROWS * found["instability"])
        errors, remoteness = held_out.errors(training), distances / usual
        found["remote"] = remote = max(float(np.quantile(remoteness, REMOTE_SHARE)), REMOTE)
        found["growth"] = _likeliest_growth(remoteness, remote, np.abs(errors) + least)
        growths = error_growth(remoteness, found["growth"], remote)
        size = np.maximum(_size(errors / growths), least)
        held_out = replace(held_out, spreads=size * growths)
    elif folds and 3 < n_rows <= FEW_ROWS:
        rows = np.delete(np.arange(n_rows), training.wild)
        refitted = folds.held_out(followed.estimator, training.targets, rows)
        believed, errors = _size(errors), refitted.errors(training)
        found["optimism"] = np.maximum(_size(errors) / np.maximum(believed, 1e-3 * scale), 1)
    scores = held_out.errors(training) / (held_out.spreads + least)
    tail = (
        np.abs(np.quantile(scores, [0.1, 0.9], axis=0))
        .min(axis=0)
        .clip(LEAST_TAIL * NORMAL_TAIL, NORMAL_TAIL)
    )
    caution = Caution(np.minimum(_size(errors) / scale, 1) ** 2, tail, saw_wild_rows, **found)
    return Followed(followed.estimator, training, size, usual, caution), held_out


def _likeliest_growth(remoteness: Floats, remote: float, sizes: Floats) -> Floats:
    """For errors of Laplace's distribution."""
    scales = error_growth(remoteness, GROWTHS[:, None, None], remote)
    losses = len(sizes) * np.log((sizes / scales).mean(axis=1)) + np.log(scales).sum(axis=1)
    return np.asarray(GROWTHS[(losses + ((GROWTHS[:, None] - 0.5) / 0.4) ** 2 / 2).argmin(axis=0)])


def _size(errors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.mean(errors**2, axis=0)))
