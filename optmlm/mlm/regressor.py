"""The scikit-learn estimator for regression."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from optmlm._utils.arrays import Floats, Indices, require_flag
from optmlm._utils.display import listed
from optmlm.estimator.base import FromFitted, fitted_of
from optmlm.formulations import Formulation, formulation_named
from optmlm.mlm.fitted import FittedRegressor
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.map_fit import FitData, MapFit
from optmlm.mlm.fitting.tasks import Regression
from optmlm.mlm.learner import DistanceLearner
from optmlm.mlm.mean_map import MeanMap
from optmlm.mlm.metric import SAME_POINT
from optmlm.mlm.prediction.predictor import PredictionSettings, Predictor
from optmlm.mlm.prediction.quantiles import interval_levels
from optmlm.mlm.prediction.reasons import Reasons, reasons_for_targets
from optmlm.mlm.uncertainty.calibration import Calibration
from optmlm.mlm.validation import read_targets
from optmlm.problem.locating import Multilateration, solver_for
from optmlm.problem.locating.builtin import exact_points
from optmlm.solvers import SolverConfig


class MLMRegressor(RegressorMixin, DistanceLearner):
    """A regressor for which each prediction is a small optimization problem.

    This is the Minimal Learning Machine (MLM). The fit picks K training rows as *references*. For
    a new row, a *query*, it learns to estimate the distance d_k from the unknown outcome to each
    reference's outcome t_k. The prediction is the y that agrees best with those distances. The
    *formulation* says what is minimised:

    - `lp`: Σ max(0, |y − t_k| − d_k), which is a linear program;
    - `milp`: Σ ||y − t_k| − d_k|, a mixed-integer program of which the `lp` is a relaxation;
    - `nlp`: Σ (‖y − t_k‖² − d_k²)², the nonlinear problem of the original MLM.

    Start with `MLMRegressor.accurate()`, which has nothing to tune. The plain constructor gives
    the published method. Both work wherever a scikit-learn regressor does.

    You may change `solver`, `break_ties`, `bounds`, `constraints` and `formulation` after the fit,
    with `set_params`. With several targets, a change to or from "nlp" needs a new fit.

    Args:
        n_references: K, as a count or as a fraction of the rows. More references follow a smooth
            target better, and fewer resist noise. "cv" chooses K by the paper's ten-fold search,
            which is slow on a large table. "auto" makes a quicker search up to 1,000, or takes
            every row if there are 30 or fewer. With smoothing, "auto" needs no search, and takes
            every row up to 2,000.
        references: How the references are picked. "random" draws them. "maximin" takes each next
            one as far as possible from the rest. "kmeans" takes the rows nearest to K cluster
            centres. You may also give a list of row positions.
        formulation: "lp", "milp" or "nlp".
        solver: A solver's name, such as "highs", or a `SolverConfig`. "auto" takes the exact
            built-in solver wherever it applies, and otherwise an installed one.
        break_ties: Whether to give the same answer with every solver when many points are optimal.
            False takes any optimum, as the paper does.
        standardize: Whether to scale each numeric input to a mean of 0 and a deviation of 1, so
            that its units do not matter.
        metric: How the distance between two rows of inputs is measured. "euclidean" is the straight
            line, and "cityblock" adds up the differences. "learned" finds a weight for each column.
            "adaptive" also transforms the columns and the target, and gives each target its own
            metric.
        smoothing: How much noise the fit allows for. 0 is the published least-squares fit, a larger
            number follows the training rows less closely, and "auto" estimates it from the data.
        bounds: Limits on every prediction, as `(lower, upper)` or `{target: (lower, upper)}`. Each
            side is None for no limit, a number, or a number for each target.
        constraints: Linear constraints on the targets, as a `scipy.optimize.LinearConstraint`, a
            dictionary such as `{"terms": {"heating": 1, "cooling": 1}, "upper": 40}`, or a list of
            either. Like the bounds, they apply to the predictions and not to the fit.
        n_jobs: Worker processes, as in joblib, for the fit, the search and the solves. None uses
            the threads of this process.
        random_state: A seed or a `RandomState`. The same seed gives the same fit.

    Attributes:
        n_references_ (int): K, the number of references.
        reference_indices_ (Indices): The references' positions in the training table.
        smoothing_ (float): The smoothing that was used, which is of interest after "auto".
        search_counts_ (Indices | None): Each K that the search tried, or None without a search.
        search_errors_ (Floats | None): The validation error of each of those, as a share of the
            targets' variance.
        target_names_ (list[str]): The names of the columns of `y`. A target without one is called
            "prediction", or "prediction_0" and so on.
        n_features_in_ (int): The number of columns of `X`.
        feature_names_in_ (numpy.ndarray): Their names. It is absent if `X` had none.
        preprocessor_ (Preprocessor): What turns a table into numbers. Its `summary()` says how
            each column was read.
        distance_map_ (DistanceMap): The learned map, which `estimate_distances` applies.
        reference_targets_ (Floats): The references' outcomes t_k, of shape (K, targets).
        flat_target_ (bool): Whether `y` had one dimension, so that the predictions have one too.
        coverage_ (Floats | None): What a model file of format 1 kept for its quantiles. It is None
            after a new fit.

    Examples:
        Fit to 150 houses, and test on 50 others:

        >>> from optmlm import MLMRegressor, datasets
        >>> houses = datasets.houses(200)
        >>> X, y = houses.drop(columns="price"), houses.price
        >>> model = MLMRegressor.accurate(random_state=0).fit(X[:150], y[:150])
        >>> print(model.score(X[150:], y[150:]) > 0.95)
        True
        >>> model.predict_interval(X[150:], level=0.9).shape
        (50, 2)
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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the references, learn the distances, and measure the errors for later intervals.

        Args:
            X: The inputs, as a DataFrame or an array with a row for each observation. Columns may
                hold numbers, text, dates or booleans, and may have missing values.
            y: The outcomes, as numbers in one column or several.
            sample_weight: A weight for each row. A row of weight 2 counts twice, and one of weight
                0 is never picked as a reference.
            groups: A label for each row, such as its specimen or its site, if you will predict for
                new ones. A group's rows are left out together when the fit measures its errors.
                Rows with the same or nearly the same inputs are found without it.

        Returns:
            This regressor.

        Raises:
            InputError: If a setting or the data cannot be used.

        Examples:
            A table of outcomes gives a model with several targets:

            >>> from optmlm import MLMRegressor, datasets
            >>> buildings = datasets.buildings(100)
            >>> X, y = buildings.iloc[:, :-2], buildings.iloc[:, -2:]
            >>> model = MLMRegressor(n_references=0.3, random_state=0).fit(X, y)
            >>> model.n_references_, model.target_names_
            (30, ['heating_load', 'cooling_load'])
        """
        formulation = formulation_named(self.formulation)
        preprocessor, features = self._start_fit(X, y, sample_weight)
        targets, names = read_targets(self, y, features)
        solver_for(formulation, PredictionSettings.among(vars(self)).options(names))
        flat, targets = targets.ndim == 1, targets.reshape(len(targets), -1)
        task = Regression(formulation, targets)
        fitted, data, found = self._fit_settings().learn(
            preprocessor, features, targets, names, sample_weight, groups, task
        )
        self.fitted_ = FittedRegressor(
            **vars(fitted),
            **_calibrations(formulation, data, found),
            reference_targets=targets[fitted.reference_indices],
            flat_target=flat,
            outcomes_follow_prediction=True,
        )
        return self

    def predict(self, X: ArrayLike, bounds: Any = None, *, return_std: bool = False) -> Any:
        """Predict each row's outcome, by solving its problem.

        An array cannot say how a solve ended, so trouble is raised or warned of. Use `solve` to
        get a status for each row instead.

        Args:
            X: Rows with the training table's columns.
            bounds: Limits that add to the model's own, in the same form. Here a side may also have
                a value for each row, or for each row and target.
            return_std: Whether to return the outcomes' standard deviations too, noise included.

        Returns:
            An array of shape (rows,), or (rows, targets) if `y` was a table. With `return_std`, a
                pair of such arrays: the predictions and the deviations.

        Raises:
            SolveError: If a row has no prediction, as when its bounds cannot all hold.

        Warns:
            UnprovenWarning: If the solver did not prove a prediction optimal.

        Examples:
            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> model = MLMRegressor(30, random_state=0).fit(X, y)
            >>> model.predict(X[:3]).round().tolist()
            [278.0, 271.0, 90.0]
            >>> model.predict(X[:3], bounds=(100, None)).round().tolist()
            [278.0, 271.0, 100.0]
        """
        require_flag("return_std", return_std)
        predictor = self._predictor_for(X)
        predictions = predictor.predict(X, bounds)
        return (predictions, predictor.deviations(X, bounds)) if return_std else predictions

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike, bounds: Any = None) -> Floats:
        """Predict the values that the outcome falls below with given probabilities.

        Quantiles never cross. They are those of outcomes that meet the bounds and the constraints,
        and they are NaN for a row where those cannot all hold.

        Args:
            X: Rows with the training table's columns.
            quantiles: A list of levels between 0 and 1, or a table with a row of levels for each
                row of `X`.
            bounds: Further limits for these rows, as in `predict`.

        Returns:
            An array of shape (rows, levels) for one target, and (rows, levels, targets) for
                several.

        Warns:
            CalibrationWarning: If the training rows are too few for a level. About n rows are
                needed for the level 1 / n.

        Examples:
            One house in ten like this one sells below the first price, and one above the last:

            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> model = MLMRegressor(30, random_state=0).fit(X, y)
            >>> model.predict_quantiles(X[:1], [0.1, 0.5, 0.9]).round(-1).tolist()
            [[250.0, 270.0, 310.0]]
        """
        return self._predictor_for(X).quantiles(X, quantiles, bounds)

    def predict_interval(self, X: ArrayLike, level: ArrayLike = 0.95, bounds: Any = None) -> Floats:
        """Predict a central interval for each outcome.

        A 95% interval holds about 95% of the outcomes of new rows that are like the training
        rows. That is an average over rows, and no guarantee for each one. An interval always holds
        the prediction.

        Args:
            X: Rows with the training table's columns.
            level: The probability that the outcome falls within its interval, as one number or as
                one for each row.
            bounds: Further limits for these rows, as in `predict`.

        Returns:
            The lower and upper ends, in an array of shape (rows, 2) for one target, and
                (rows, 2, targets) for several.

        Warns:
            CalibrationWarning: If the training rows are too few for the level. A 95% interval
                needs 39 rows, and a 99% interval needs 199.

        Examples:
            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> model = MLMRegressor(30, random_state=0).fit(X, y)
            >>> model.predict_interval(X[:2], level=0.8).round(-1).tolist()
            [[250.0, 310.0], [230.0, 310.0]]
        """
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)  # type: ignore[arg-type]
        levels = interval_levels(level, n_rows)
        return self._predictor_for(X).quantiles(X, levels, bounds, n_intervals=1)

    def sample(
        self, X: ArrayLike, n_scenarios: int = 100, random_state: Any = None, bounds: Any = None
    ) -> Floats:
        """Draw *scenarios*, which are equally likely outcomes, for a stochastic program.

        A row's targets keep their correlation, and different rows are drawn independently.
        Every scenario meets the bounds and the constraints.

        Args:
            X: Rows with the training table's columns.
            n_scenarios: How many outcomes to draw for each row.
            random_state: A seed or a NumPy generator. The same seed gives the same scenarios.
            bounds: Further limits for these rows, as in `predict`.

        Returns:
            An array of shape (scenarios, rows) for one target, and (scenarios, rows, targets) for
                several.

        Examples:
            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> model = MLMRegressor(30, random_state=0).fit(X, y)
            >>> prices = model.sample(X[:3], 500, random_state=0)
            >>> prices.shape
            (500, 3)
            >>> chance_above_300 = (prices > 300).mean(axis=0)
            >>> chance_above_300.round(1).tolist()
            [0.1, 0.2, 0.0]
        """
        return self._predictor_for(X).sample(X, n_scenarios, random_state, bounds)

    def solve(self, X: ArrayLike, bounds: Any = None) -> pd.DataFrame:
        """Predict, and report how each row's solve ended.

        A row that cannot be solved raises no error here. It gets NaN, and a status that says why.

        Args:
            X: Rows with the training table's columns.
            bounds: Further limits for these rows, as in `predict`.

        Returns:
            A row for each query, with each target's prediction under its name, and the `status`,
                `objective`, `solver` and `message`. Columns such as `price_lower` and
                `price_upper` give the range of equally optimal solutions, which is not a
                prediction interval.

        Examples:
            The second row's bounds cannot both hold:

            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> model = MLMRegressor(30, random_state=0).fit(X, y)
            >>> solved = model.solve(X[:2], bounds=([0, 400], 300))
            >>> solved[["price", "status", "solver"]].round()
               price      status   solver
            0  278.0     optimal  builtin
            1    NaN  infeasible  builtin
        """
        return self._predictor_for(X).solve(X, bounds)

    def problem(self, x: ArrayLike | Mapping[str, float], bounds: Any = None) -> Multilateration:
        """State one query's optimization problem, to print, edit, export or give to a solver.

        Args:
            x: One row, as a Series, a list, or a dictionary by column name.
            bounds: Further limits for this row, as in `predict`.

        Returns:
            The problem, in the units of `y`. Its `model` is a Pyomo model, whose variable `y` is
                the prediction.

        Examples:
            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> model = MLMRegressor(30, random_state=0).fit(X, y)
            >>> problem = model.problem({"area": 120, "rooms": 4, "age": 10, "distance": 5})
            >>> result = problem.solve("highs")
            >>> print(result.status, result.y.round())
            optimal [377.]
        """
        row = fitted_of(self).preprocessor.one_row(x)
        return self._predictor_for(row).problem(row, bounds)

    def predictor(self) -> Predictor:
        """Give the fitted data with the present settings, which is all that a prediction needs.

        Returns:
            An object with this model's `predict` and `solve`. It can be pickled, and loaded without
                importing scikit-learn.

        Examples:
            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> model = MLMRegressor(30, random_state=0).fit(X, y)
            >>> model.predictor().predict(X[:3]).round().tolist()
            [278.0, 271.0, 90.0]
        """
        return PredictionSettings.among(vars(self)).predictor(fitted_of(self))

    def _facts(self) -> dict[str, Any]:
        return {
            "targets": listed(self.target_names_),
            "formulation": self.formulation,
            "solver": getattr(self.solver, "name", self.solver),
            "bounds": None if self.bounds is None else self._settings()["bounds"],
            "constraints": "yes" if self.constraints else None,
        }

    def _reasons(self, row: Any) -> Reasons:
        return reasons_for_targets(self._predictor_for(row), row)

    def _predictor_for(self, X: ArrayLike) -> Predictor:
        self._fitted_for(X)
        return self.predictor()


def _calibrations(formulation: Formulation, data: FitData, found: MapFit) -> dict[str, Any]:
    """The fields of `FittedRegressor` that hold its errors."""

    def of(rows: Sample, estimates: Floats, places: Indices) -> Calibration:
        if not isinstance(found.distance_map, MeanMap):
            estimates = exact_points(formulation, data.references.targets, estimates)
        columns = rows.inputs, rows.targets, estimates, rows.weights, places
        return Calibration(formulation.name, *columns, found.optimism)

    singly = of(data.calibration, found.left_out, data.places)
    if data.folds is None or found.held_out is None:
        return {"calibration": singly}
    held_out = data.folds.held_out
    by_group = replace(
        of(held_out.rows, found.held_out, np.full(len(held_out.rows), -1)),
        # The errors' scale is fitted to these same groups, which flatters them if they are few.
        widening=found.optimism * (1 + 3 / (3 + data.folds.groups.count)),
        groups=held_out.numbers,
        reference_groups=data.folds.of_references,
        n_folds=data.folds.groups.n_folds,
    )
    radius = data.folds.groups.known_radius
    return {
        "calibration": by_group,
        "repeats": singly if radius else None,
        "known_radius": radius or SAME_POINT,
    }
