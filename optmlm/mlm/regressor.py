"""The scikit-learn estimator for regression."""

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from optmlm.arrays import Floats, Indices, require_flag
from optmlm.errors import InputError
from optmlm.formulations import Formulation, formulation_named
from optmlm.formulations.restriction_input import read_bounds, read_restrictions
from optmlm.mlm.batches import Answers, Batch
from optmlm.mlm.learner import DistanceLearner
from optmlm.mlm.least_squares import Sample
from optmlm.mlm.output_distances import OutputDistances
from optmlm.mlm.quantiles import calibrated, coverage, quantiles_of, read_levels
from optmlm.mlm.selection import Task
from optmlm.mlm.solutions import points, solution_table
from optmlm.mlm.validation import one_query, read_targets
from optmlm.parallel import run_tasks
from optmlm.problem import Multilateration
from optmlm.solvers import SOLVERS, Request, SolverConfig, choose_for_formulation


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
        formulation, features = formulation_named(self.formulation), self._features(X)
        targets, self.target_names_ = read_targets(self, y, features)
        choose_for_formulation(formulation, self._request())
        self.flat_target_ = targets.ndim == 1
        self.coverage_: Floats | None = None
        targets = targets.reshape(len(targets), -1)
        self._learn(features, targets, sample_weight, Regression(formulation, targets))
        self.reference_targets_ = targets[self.reference_indices_]
        return self

    def predict(self, X: ArrayLike, bounds: Any = None) -> Floats:
        """Solve one problem a row. Raises where there is no point, and warns where a point is
        not proven optimal; `solve` gives every row's status instead."""
        with closing(self._answers(X, bounds, details=False)) as answers:
            predictions = points((found for found, _ in answers), X)
        return predictions[:, 0] if self.flat_target_ else predictions

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike, bounds: Any = None) -> Floats:
        """(rows, quantiles) for one target, and (rows, quantiles, targets) for several.

        They never cross, and they respect the bounds but not the constraints: bounds that cross
        give NaN. With smoothing they are calibrated on leave-one-out estimates.
        """
        queries, levels = self._queries(X), read_levels(quantiles)
        anchors, names = self.reference_targets_.T, self.target_names_
        if self.distance_map_.shape[0] < len(anchors):
            raise InputError(
                "Distances in the joint space do not give each target's quantiles. Fit the targets "
                "one at a time, or together with formulation 'lp'."
            )
        asked = [levels] * len(anchors)
        if self.coverage_ is not None:
            asked = [calibrated(levels, covered) for covered in self.coverage_]

        def of_block(block: Floats) -> Floats:
            by_target = zip(anchors, self.distance_map_(block).swapaxes(0, 1), asked, strict=True)
            return np.stack([quantiles_of(*each) for each in by_target], axis=2)

        found = np.concatenate(list(run_tasks(of_block, self.distance_map_.blocks(queries), 1)))
        always, by_row = read_bounds(self.bounds, names), self._row_bounds(bounds, X, len(found))
        lower = np.maximum(always[..., 0], by_row[..., 0])[:, None]
        upper = np.minimum(always[..., 1], by_row[..., 1])[:, None]
        found = np.where(lower <= upper, np.clip(found, lower, upper), np.nan)
        return found[:, :, 0] if len(anchors) == 1 else found

    def solve(self, X: ArrayLike, bounds: Any = None) -> pd.DataFrame:
        """A row a query: the prediction, status, objective, optimal interval and solver.

        `bounds` add to the estimator's own, and may differ from row to row.
        """
        table = solution_table(self._answers(X, bounds, details=True), self.target_names_)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def problem(self, x: ArrayLike | Mapping[str, float], bounds: Any = None) -> Multilateration:
        """One query's optimization problem, in the user's units."""
        check_is_fitted(self)
        request = self._request(bounded=bounds is not None)
        if request.restrictions is not None:
            own = read_bounds(bounds, self.target_names_)[0]
            request = replace(request, restrictions=request.restrictions.within(own))
        return Multilateration(
            self._formulation(),
            self.reference_targets_.copy(),
            self.estimate_distances(one_query(self, x))[0],
            request,
            self.target_names_,
            self.reference_indices_,
        )

    def _answers(self, X: ArrayLike, bounds: Any, details: bool) -> Generator[Answers]:
        queries, formulation = self._queries(X), self._formulation()
        request = self._request(details, bounded=bounds is not None)
        by_row = None if bounds is None else self._row_bounds(bounds, X, len(queries))
        solver = choose_for_formulation(formulation, request)
        batch = Batch(self.distance_map_, formulation, self.reference_targets_, solver, request)
        return batch.solve(queries, by_row, self.n_jobs)

    def _row_bounds(self, bounds: Any, X: ArrayLike, n_rows: int) -> Floats:
        rows = X.index if isinstance(X, pd.DataFrame) else range(n_rows)
        return read_bounds(bounds, self.target_names_, rows)

    def _calibrate(self, anchors: Floats, left_out: Floats, rows: Sample) -> None:
        if left_out.shape[1] == anchors.shape[1]:
            by_target = zip(anchors.T, left_out.swapaxes(0, 1), rows.targets.T, strict=True)
            self.coverage_ = np.array([coverage(*each, rows.weights) for each in by_target])

    def _request(self, details: bool = True, bounded: bool = False) -> Request:
        require_flag("break_ties", self.break_ties)
        restrictions = read_restrictions(self.bounds, self.constraints, self.target_names_)
        needed = restrictions if bounded or restrictions.exist else None
        return Request(SolverConfig.of(self.solver), self.break_ties, details, needed)

    def _formulation(self) -> Formulation:
        """The formulation may change after the fit, if it needs the same distances."""
        formulation = formulation_named(self.formulation)
        if len(formulation.groups(len(self.target_names_))) != self.distance_map_.shape[0]:
            raise InputError(
                f"With several targets, formulation {formulation.name!r} needs other distances "
                "than this model has learned. Fit it again with that formulation."
            )
        return formulation

    def _check_state(self) -> None:
        super()._check_state()
        anchors, n_targets = self.reference_targets_, len(self.target_names_)
        shapes = [(1, self.n_references_), (n_targets, self.n_references_)]
        if anchors.shape[::-1] != shapes[1] or self.distance_map_.shape not in shapes:
            raise ValueError("the reference outputs do not match the distance map")
        if not np.isfinite(anchors).all() or not isinstance(self.flat_target_, bool):
            raise ValueError("the reference outputs are not usable")
        if self.coverage_ is not None and len(self.coverage_) != n_targets:
            raise ValueError("the calibration does not match the targets")


class Regression(Task):
    """The anchors are the references' targets, and the loss is the squared error over each
    target's variance. The closed form solves, so K does not depend on the solver."""

    def __init__(self, formulation: Formulation, targets: Floats) -> None:
        self.formulation = formulation
        self.groups = formulation.groups(targets.shape[1])
        self.n_groups = len(self.groups)
        variances = targets.var(axis=0)
        self.variances = np.where(variances > 0, variances, 1)

    def outputs(self, targets: Floats, references: Indices) -> OutputDistances:
        return OutputDistances(targets[references], self.groups, targets)

    def loss(self, outputs: OutputDistances, mixtures: Floats, count: int, truth: Sample) -> float:
        anchors, request = outputs.anchors[:count], Request(SolverConfig())
        locate = SOLVERS["builtin"].locator(self.formulation, anchors, request)
        errors = locate(outputs.expand(mixtures, count)).y - truth.targets
        return float(truth.weights @ np.mean(errors**2 / self.variances, axis=1))
