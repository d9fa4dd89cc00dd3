"""The scikit-learn estimator for regression."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from optmlm._utils.arrays import Floats, require_flag
from optmlm.estimator.face import FromFitted, fitted_of
from optmlm.formulations import formulation_named
from optmlm.formulations.restriction_input import read_restrictions
from optmlm.mlm.fitted import FittedRegressor
from optmlm.mlm.fitting.goals import Regression
from optmlm.mlm.learner import DistanceLearner
from optmlm.mlm.prediction.predictor import Predictor
from optmlm.mlm.prediction.quantiles import coverage
from optmlm.mlm.validation import read_targets
from optmlm.problem.locating import LocateOptions, Multilateration, choose_for_formulation
from optmlm.solvers import SolverConfig


class MLMRegressor(RegressorMixin, DistanceLearner):
    """Minimal Learning Machine: each prediction is an optimization problem.

    A linear map estimates the distance d_k from a query's output to each of K reference outputs
    t_k. The prediction is the y that minimises

    - `lp`:   Σ max(0, |y − t_k| − d_k), the LPMLM linear program;
    - `milp`: Σ ||y − t_k| − d_k|, of which the LP is a relaxation;
    - `nlp`:  Σ (‖y − t_k‖² − d_k²)², the original MLM.

    Parameters
    ----------
    n_references : int, float, "auto" or "cv"
        K, as a count or a fraction of the rows. "cv" is the paper's ten-fold search. "auto" is a
        quicker search up to 1,000, and takes every row of a table of 30 or fewer.
    references : "random", "maximin", "kmeans" or an array of row indices
    formulation : "lp", "milp" or "nlp"
    solver : str or SolverConfig
        "auto" takes the exact built-in solver.
    break_ties : bool
        One answer whatever the solver. False takes any optimum, as the paper does.
    standardize : bool
        Whether to z-score the inputs on the training set.
    metric : "euclidean", "cityblock" or "learned"
    smoothing : float or "auto"
        0 is the published least-squares fit. With smoothing, `n_references="auto"` takes every
        row, up to 2,000. The most accurate setting is `smoothing="auto", metric="learned"`.
    bounds : (lower, upper), or {target: (lower, upper)}
        Each side is None, a number, or one a target.
    constraints : scipy.optimize.LinearConstraint, or a list of them
        On the targets. Like the bounds, they apply to predictions and not to the fit.
    n_jobs : int or None
        joblib workers for the fit, the search and the solves. None uses this process's threads.
    random_state : int, RandomState or None

    Attributes
    ----------
    n_references_ : int
    reference_indices_ : (K,) array
        The training rows that are references.
    target_names_ : list of str
    smoothing_ : float
    feature_weights_ : Series
    search_counts_, search_errors_ : arrays, or None without a search
        Each K that was tried, and its validation error as a share of the targets' variance.
    """

    fitted_type = FittedRegressor
    reference_targets_, flat_target_, coverage_ = FromFitted(), FromFitted(), FromFitted()

    def __init__(
        self,
        n_references: int | float | str = "auto",
        *,
        references: str | ArrayLike = "random",
        formulation: str = "lp",
        solver: str | SolverConfig = "auto",
        break_ties: bool = True,
        standardize: bool = True,
        metric: str = "euclidean",
        smoothing: float | str = 0.0,
        bounds: Any = None,
        constraints: Any = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_references = n_references
        self.references = references
        self.formulation = formulation
        self.solver = solver
        self.break_ties = break_ties
        self.standardize = standardize
        self.metric = metric
        self.smoothing = smoothing
        self.bounds = bounds
        self.constraints = constraints
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the references and fit the distance map. `y` has one column or several."""
        formulation = formulation_named(self.formulation)
        preprocessor, features = self._start_fit(X)
        targets, names = read_targets(self, y, features)
        choose_for_formulation(formulation, self._options(names))
        flat, targets = targets.ndim == 1, targets.reshape(len(targets), -1)
        fitted, left_out = self._recipe().learn(
            preprocessor, features, targets, names, sample_weight, Regression(formulation, targets)
        )
        anchors, covered = targets[fitted.reference_indices], None
        if left_out and left_out.distances.shape[1] == len(names):
            rows, distances = left_out
            by_target = zip(anchors.T, distances.swapaxes(0, 1), rows.targets.T, strict=True)
            covered = np.array([coverage(*each, rows.weights) for each in by_target])
        self.fitted_ = FittedRegressor(
            **vars(fitted), reference_targets=anchors, flat_target=flat, coverage=covered
        )
        return self

    def predict(self, X: ArrayLike, bounds: Any = None) -> Floats:
        """Solve one problem a row. Raises where there is no point, and warns where a point is
        not proven optimal; `solve` gives every row's status instead."""
        return self._predictor_for(X).predict(X, bounds)

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike, bounds: Any = None) -> Floats:
        """(rows, quantiles) for one target, and (rows, quantiles, targets) for several.

        They never cross, and they respect the bounds but not the constraints: bounds that cross
        give NaN. With smoothing they are calibrated on leave-one-out estimates.
        """
        return self._predictor_for(X).quantiles(X, quantiles, bounds)

    def solve(self, X: ArrayLike, bounds: Any = None) -> pd.DataFrame:
        """A row a query: the prediction, status, objective, optimal interval and solver.

        `bounds` add to the estimator's own, and may differ from row to row.
        """
        return self._predictor_for(X).solve(X, bounds)

    def problem(self, x: ArrayLike | Mapping[str, float], bounds: Any = None) -> Multilateration:
        """One query's optimization problem, in the user's units."""
        row = fitted_of(self).preprocessor.one_row(x)
        return self._predictor_for(row).problem(row, bounds)

    def predictor(self) -> Predictor:
        """The fitted data with the present settings: all that a prediction needs."""
        fitted, formulation = fitted_of(self), formulation_named(self.formulation)
        return Predictor(fitted, formulation, self._options(fitted.target_names), self.n_jobs)

    def _predictor_for(self, X: ArrayLike) -> Predictor:
        self._fitted_for(X)
        return self.predictor()

    def _options(self, targets: list[str]) -> LocateOptions:
        require_flag("break_ties", self.break_ties)
        limits = read_restrictions(self.bounds, self.constraints, targets)
        config = SolverConfig.of(self.solver)
        return LocateOptions(config, self.break_ties, restrictions=limits if limits.exist else None)
