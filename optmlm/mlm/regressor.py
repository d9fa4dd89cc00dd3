"""The scikit-learn estimator for regression."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from optmlm import progress
from optmlm.arrays import Floats, require_usable
from optmlm.errors import InputError
from optmlm.formulations import Formulation, formulation_named
from optmlm.mlm.distance_regression import DistanceRegression
from optmlm.mlm.distances import InputDistances
from optmlm.mlm.references import choose_references
from optmlm.mlm.solutions import points, solution_table
from optmlm.mlm.validation import (
    feature_names,
    one_query,
    random_source,
    require_flag,
    training_data,
)
from optmlm.problem import Multilateration
from optmlm.solvers import Locations, Request, SolverConfig, choose_for_formulation

BLOCK_ENTRIES = 2**18


class MLMRegressor(RegressorMixin, BaseEstimator):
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
    references : "random" or array of row indices
    formulation : "lp", "milp" or "nlp"
    solver : str or SolverConfig
        "auto" takes the exact built-in solver.
    break_ties : bool
        One answer whatever the solver. False takes any optimum, as the paper does.
    standardize : bool
        Whether to z-score the inputs on the training set.
    random_state : int, RandomState or None

    Attributes
    ----------
    n_references_ : int
    reference_indices_ : (K,) array
        The training rows that are references.
    target_names_ : list of str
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
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_references = n_references
        self.references = references
        self.formulation = formulation
        self.solver = solver
        self.break_ties = break_ties
        self.standardize = standardize
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefficients_")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the references and fit the distance map. `y` has one column or several."""
        formulation = formulation_named(self.formulation)
        choose_for_formulation(self._request().config, formulation)
        require_flag("standardize", self.standardize)
        self.__dict__.pop("coefficients_", None)  # a failed refit must not leave half a model
        features, targets, self.target_names_ = training_data(self, X, y)
        self.flat_target_ = targets.ndim == 1
        targets = targets.reshape(len(targets), -1)

        self.input_centre_ = features.mean(axis=0)
        self.input_scale_ = _scale(features) if self.standardize else np.ones(features.shape[1])
        inputs = self._standardized(features)
        random = random_source(self.random_state)
        indices, search = choose_references(
            self.n_references, self.references, inputs, targets, formulation, random
        )
        self.search_counts_ = None if search is None else search.counts
        self.search_errors_ = None if search is None else search.errors
        self.n_references_, self.reference_indices_ = len(indices), indices
        self.reference_inputs_, self.reference_targets_ = inputs[indices], targets[indices]
        groups = formulation.groups(targets.shape[1])
        self.coefficients_ = DistanceRegression(inputs, targets, indices, groups).coefficients()
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Solve one problem a row. Raises where there is no point, and warns where a point is
        not proven optimal; `solve` gives every row's status instead."""
        blocks = self._locate(self._queries(X), details=False)
        predictions = points((found for _, found in blocks), X)
        return predictions[:, 0] if self.flat_target_ else predictions

    def solve(self, X: ArrayLike) -> pd.DataFrame:
        """A row a query: the prediction, status, objective, optimal interval and solver."""
        queries, formulation = self._queries(X), self._formulation()
        blocks = [
            solution_table(
                found,
                formulation.objective(self.reference_targets_, distances, found.y),
                self.target_names_,
            )
            for distances, found in self._locate(queries, details=True)
        ]
        table = pd.concat(blocks, ignore_index=True)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def problem(self, x: ArrayLike | Mapping[str, float]) -> Multilateration:
        """One query's optimization problem, in the user's units."""
        check_is_fitted(self)
        distances = self.estimate_distances(one_query(self, x))[0]
        return Multilateration(
            self._formulation(), self.reference_targets_, distances, self._request()
        )

    def estimate_distances(self, X: ArrayLike) -> Floats:
        """The estimated output distances d, of shape (rows, G, K). There is one group G for
        `nlp`, and one a target for `lp` and `milp`."""
        queries = self._queries(X)
        return self._distances(queries, InputDistances(self.reference_inputs_))

    def _check_state(self) -> None:
        """Raise unless a loaded model's arrays fit together."""
        count, n_features = self.n_references_, self.n_features_in_
        n_targets = len(self.target_names_)
        n_groups = 1 if self.coefficients_.shape == (count, count) else n_targets
        shapes = {
            "input_centre_": (n_features,),
            "input_scale_": (n_features,),
            "reference_indices_": (count,),
            "reference_inputs_": (count, n_features),
            "reference_targets_": (count, n_targets),
            "coefficients_": (count, count * n_groups),
        }
        for name, shape in shapes.items():
            if getattr(self, name).shape != shape or not np.isfinite(getattr(self, name)).all():
                raise ValueError(f"{name} should hold finite numbers in the shape {shape}")
        require_flag("flat_target_", self.flat_target_)

    def _distances(self, queries: Floats, measure: InputDistances) -> Floats:
        estimates = measure(self._standardized(queries)) @ self.coefficients_
        return estimates.reshape(len(queries), -1, self.n_references_)

    def _locate(self, queries: Floats, details: bool) -> Iterator[tuple[Floats, Locations]]:
        formulation, request = self._formulation(), self._request(details)
        solver = choose_for_formulation(request.config, formulation)
        locate = solver.locator(formulation, self.reference_targets_, request)
        measure = InputDistances(self.reference_inputs_)
        step = max(BLOCK_ENTRIES // self.coefficients_.shape[1], 64)
        step = step if solver.name == "builtin" else 1
        with progress.task("Solving", len(queries)) as advance:
            for start in range(0, len(queries), step):
                distances = self._distances(queries[start : start + step], measure)
                yield distances, locate(distances)
                advance(len(distances))

    def _queries(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        queries: Floats = validate_data(self, X, reset=False, dtype=float, ensure_all_finite=False)
        require_usable(queries, "X", feature_names(self))
        return queries

    def _standardized(self, features: Floats) -> Floats:
        return (features - self.input_centre_) / self.input_scale_

    def _request(self, details: bool = True) -> Request:
        require_flag("break_ties", self.break_ties)
        return Request(SolverConfig.of(self.solver), self.break_ties, details)

    def _formulation(self) -> Formulation:
        """The formulation may change after the fit, if it needs the same distances."""
        formulation = formulation_named(self.formulation)
        n_groups = len(formulation.groups(self.reference_targets_.shape[1]))
        if n_groups * self.n_references_ != self.coefficients_.shape[1]:
            raise InputError(
                f"With several targets, formulation {formulation.name!r} needs other distances "
                "than this model has learned. Fit it again with that formulation."
            )
        return formulation


def _scale(features: Floats) -> Any:
    """Standard deviations, and 1 for a feature that is constant but for rounding."""
    low, high = features.min(axis=0), features.max(axis=0)
    constant = high - low <= 4 * np.finfo(float).eps * np.maximum(-low, high)
    deviations = features.std(axis=0)
    return np.where(constant | (deviations == 0), 1.0, deviations)
