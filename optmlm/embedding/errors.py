"""How far the user's own model errs on rows that it was not fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeRegressor

from optmlm._utils.arrays import Floats
from optmlm.embedding.features import FeatureSpace
from optmlm.embedding.readers.plain import PlainModel
from optmlm.surrogate.fitted import quantile_factors, supported_levels
from optmlm.surrogate.followed import Followed
from optmlm.surrogate.followed.fits import held_out_predictions
from optmlm.surrogate.followed.held_out import LEAST_TAIL, HeldOut, measured
from optmlm.surrogate.followed.wild import wild_rows


@dataclass(frozen=True, eq=False)
class OwnErrors:
    followed: Followed
    errors: Floats
    """(rows, targets), in no order."""
    bends: Floats
    """How far each training row moves its own prediction."""

    @classmethod
    def of(cls, model: Any, plain: PlainModel, space: FeatureSpace, n_jobs: int | None) -> Self:
        assert space.training is not None
        training, y = space.training, space.training.targets
        table = space.typed(training.table)
        own, predicted = plain.ask(table), _refitted(model, space.as_fitted(table), y, n_jobs)
        if is_stand_in := predicted is None:
            # The model may know these rows by heart, so the stand-in is one that does: a fully
            # grown tree. A better learner's errors would be too small for an overfitted model.
            predicted, _ = held_out_predictions(
                DecisionTreeRegressor(), training.points, y, 0, n_jobs
            )
        held_out = HeldOut(np.arange(len(y)), predicted)
        wild = wild_rows(training, held_out, own)
        training, held_out = replace(training, wild=tuple(wild.tolist())), held_out.without(wild)
        followed, held_out = measured(Followed(model, training), held_out, own, bool(wild.size))
        errors = held_out.errors(training)
        if is_stand_in or _has_frozen_part(model):
            # The model's own errors count too, as it may be worse than what stood in for it.
            both, half = np.sort([errors, (y - own)[held_out.rows]], axis=1), len(errors) // 2
            errors = np.vstack([both.min(axis=0)[:half], both.max(axis=0)[half:]])
        return cls(followed, errors, np.abs(own - predicted) * (not is_stand_in))

    @cached_property
    def size(self) -> Floats:
        return np.asarray(np.maximum(np.sqrt(np.mean(self.errors**2, axis=0)), 1e-300))

    def factors(self, levels: Any) -> Floats:
        """Of `size`, with the targets' axis last."""
        known = supported_levels(len(self.errors))
        factors = np.quantile(self.errors / self.size, known, axis=0, method="weibull")
        # No wider spread could move a quantile whose factor is 0.
        least = LEAST_TAIL * ndtri(known)[:, None]
        factors = np.sort(np.where(np.abs(factors) < np.abs(least), least, factors), axis=0)
        return quantile_factors(levels, known, factors, len(self.errors))

    def widening(self, table: pd.DataFrame, predictions: Floats) -> Floats:
        """How many times `size` the spread is at these answers of a solver."""
        followed, scale = self.followed, self.followed.training.target_scale
        assert followed.error_size is not None
        chosen = followed.with_spreads(table, predictions)[2]
        # What only the nearest row has taught the model may be that row's error.
        nearest = followed.training.nearest(followed.training.scaled(table), 1)[0][:, 0]
        taught = self.bends[nearest] / (followed.caution.tail * self.size)
        return np.asarray(np.maximum(chosen * scale / followed.error_size, taught))


def _refitted(model: Any, X: Any, y: Floats, n_jobs: int | None) -> Floats | None:
    """The held-out predictions of copies of the model, if copies can be fitted afresh."""
    try:
        inner = model.estimator if isinstance(model, FrozenEstimator) else model
        return held_out_predictions(inner, X, y, 0, n_jobs)[0]
    except Exception:  # Each library has its own, as for early stopping without a validation set.
        return None


def _has_frozen_part(model: Any) -> bool:
    return any(isinstance(part, FrozenEstimator) for part in [model, *model.get_params().values()])
