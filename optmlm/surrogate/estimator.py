"""The scikit-learn estimator that a MILP can hold."""

from dataclasses import fields
from typing import Any, Self
from warnings import warn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, is_number, is_whole
from optmlm._utils.display import summary_html
from optmlm.errors import CalibrationWarning, InputError
from optmlm.estimator.base import Estimator, fitted_of
from optmlm.mlm import MLMClassifier, MLMRegressor
from optmlm.mlm.validation import random_source, read_groups
from optmlm.parallel import n_workers
from optmlm.preprocessing.cells import as_table
from optmlm.surrogate.fitted import FittedSurrogate, Input
from optmlm.surrogate.fitting.fidelity import fidelity_of
from optmlm.surrogate.fitting.first_fit import fit_to_classifier, fit_to_regressor
from optmlm.surrogate.followed import Followed, FollowedClassifier
from optmlm.surrogate.followed.fits import is_estimator
from optmlm.surrogate.followed.held_out import Folds
from optmlm.surrogate.followed.model import knows_its_spread
from optmlm.surrogate.followed.preparing import follow_classifier, follow_regressor
from optmlm.surrogate.training import (
    class_labels,
    holds_classes,
    numbers_of,
    training_rows,
)

CHECKED_ROWS = 200
USUAL_RIDGES, POOR_R2 = 12, 0.8


class Surrogate(RegressorMixin, Estimator):
    """A piecewise-linear model that follows another, so that a MILP can hold it exactly.

    A mixed-integer linear program (MILP) cannot hold a curved model. A surrogate fits such a
    model to your table, the *followed model*, and then imitates it with straight pieces:

        ŷ(x) = a + Σ_j f_j(x_j) + Σ_p g_p(t_p(x))

    Each f_j is a piecewise-linear function of one input. Each g_p is a *ridge*: a
    piecewise-linear function of a sum t_p of such functions, through which the inputs interact.
    The same pieces give the *spread*, which is the scale of the outcome's error at x. They are
    fitted to the training rows, and to points between and around them.

    For a classifier, such a function gives each class a score, and the probabilities are the
    nearest ones to the scores. A classifier without `predict_proba` is followed as if its predicted
    class had probability 1.

    `add_predictor` writes a fitted surrogate into a Pyomo model. `optimize` solves that model,
    and refits the block's copy of the pieces around its answer.

    Args:
        estimator: The scikit-learn regressor, classifier or Pipeline to follow. One that is fitted
            already is taken as it is. None means `MLMRegressor.accurate()`, or
            `MLMClassifier.accurate()` if `y` holds text, booleans or pandas' categories.
        max_ridges: The most ridges. Fewer give a quicker MILP, which follows less closely.
        tolerance: The misfit at which no more ridges are added, as a share of the spread.
        random_state: A seed or a `RandomState`. The same seed gives the same fit on one machine.
            Another processor rounds differently, which can move predictions by a few percent.
        n_jobs: Worker processes, as in joblib, for the fit of the default model, or for the five
            further fits that measure another library's model. An `estimator` that you give
            keeps its own `n_jobs`.

    Attributes:
        estimator_ (Any): The fitted followed model. A model file keeps it only if it is an
            MLM, and it is None after loading any other.
        target_names_ (list[str]): The names of the columns of `y`.

    Examples:
        >>> from optmlm import Surrogate, datasets
        >>> houses = datasets.houses(60)
        >>> X, y = houses[["area", "distance"]], houses.price
        >>> surrogate = Surrogate(random_state=0).fit(X, y)
        >>> [(each.name, each.lower, each.upper) for each in surrogate.inputs_]
        [('area', 40.0, 219.0), ('distance', 0.7, 24.7)]
        >>> print(surrogate.fidelity_.r2["price"] > 0.95)
        True
    """

    fitted_type = FittedSurrogate

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_ridges: int = 12,
        tolerance: float = 0.25,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.max_ridges = max_ridges
        self.tolerance = tolerance
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self._has_classes()
        if self._has_classes():
            tags.estimator_type = "classifier"
            tags.classifier_tags, tags.regressor_tags = ClassifierTags(), None
        return tags

    def _has_classes(self) -> bool:
        if self.__sklearn_is_fitted__():
            return self.fitted_.classes is not None
        return is_estimator(self.estimator) and is_classifier(self.estimator)

    @property
    def classes_(self) -> Any:
        """The classes, in the order of `predict_proba`'s columns. It is absent for a regressor."""
        if (classes := fitted_of(self).classes) is None:
            raise AttributeError("This surrogate follows a regressor, and has no classes.")
        return classes

    @property
    def fidelity_(self) -> pd.DataFrame:
        """How closely the first fit follows the followed model among the data, a row a target.

        The columns are `r2`, `rmse` and `max_error`, at training rows and at fresh points between
        them, and the outcome's usual `spread`. An `rmse` well below the `spread` means that the
        pieces lose little. `r2_box` is for the whole box, where there may be no data.

        A classifier has a row for each class's probability. In place of `spread`, `agreement` is
        the share of the points at which both models agree on whether that class is predicted.
        """
        fitted = fitted_of(self)
        names = fitted.target_names if fitted.classes is None else fitted.classes
        return pd.DataFrame(fitted.fidelity, names)

    @property
    def inputs_(self) -> list[Input]:
        """Each training column's `name` and `kind`, with its range or its `categories`."""
        return list(fitted_of(self).training.inputs)

    @property
    def n_breakpoints_(self) -> int:
        """How many kinks the pieces have. Each is a binary variable in the MILP."""
        return int(fitted_of(self).inside.n_breakpoints)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the followed model, and then the pieces to it.

        A row whose target nothing explains is left out of that fit, and a block's report names it.

        Args:
            X: The inputs, as a DataFrame or an array with a row for each observation. Columns
                may hold numbers, text or dates.
            y: The outcomes, in one column or several, or each row's class.
            groups: A label for each row, such as its batch or its site, if you will decide for new
                ones. A group's rows are left out together when the errors are measured. An
                estimator whose `fit` takes `groups` gets them too.

        Returns:
            This surrogate.

        Raises:
            InputError: If a setting or the data cannot be used, or if there are more than 300
                features, with each value of a text column counted, or more than 30 classes.

        Examples:
            Any scikit-learn regressor can be followed:

            >>> from sklearn.linear_model import LinearRegression
            >>> from optmlm import Surrogate, datasets
            >>> houses = datasets.houses(60)
            >>> X, y = houses[["area", "distance"]], houses.price
            >>> surrogate = Surrogate(LinearRegression(), random_state=0).fit(X, y)
            >>> print(surrogate.fidelity_.r2.round(2).to_dict())
            {'price': 1.0}
        """
        self.__dict__.pop("fitted_", None)
        self._check_settings()
        has_classes = self._has_classes() or (self.estimator is None and holds_classes(y))
        preprocessor, features = self._start_fit(X, y, classes=has_classes)
        targets, names = (class_labels if has_classes else numbers_of)(self, y, features)
        group_codes = read_groups(groups, np.ones(len(features)))
        columns = np.zeros(len(targets)) if has_classes else targets
        training = training_rows(preprocessor, X, columns.reshape(len(targets), -1))
        random, estimator = random_source(self.random_state), self.estimator
        seed = self.random_state if is_whole(self.random_state) else random.randint(2**31)
        if estimator is None:
            kind = MLMClassifier if has_classes else MLMRegressor
            estimator = kind.accurate(random_state=seed, n_jobs=self.n_jobs)
        n_points = int(np.clip(100 * len(features), 1000, 500 * min(features.shape[1] + 1, 8)))
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        size = n_points, self.max_ridges, self.tolerance, random
        with progress.fitting("Fitting the surrogate", 2) as advance:
            followed: Followed
            if has_classes:
                followed = follow_classifier(estimator, training, X, targets, group_codes)
                advance(1)
                ridges, sample = fit_to_classifier(followed, *size)
                levels, factors = np.zeros(0), np.zeros((0, 1))
            else:
                rows = Followed(estimator, training).as_fitted(training.table)
                folds = Folds(rows, group_codes, random, self.n_jobs)
                followed, held_out = follow_regressor(estimator, training, X, y, folds)
                advance(1)
                ridges, sample, levels, factors = fit_to_regressor(followed, held_out, *size)
            found = fidelity_of(ridges, followed, n_points // 8, random)
            advance(1)
        own = {each.name: getattr(followed, each.name) for each in fields(followed)}
        estimator = own.pop("estimator")
        self.estimator_ = estimator
        self.fitted_ = FittedSurrogate(
            preprocessor=preprocessor,
            target_names=names,
            flat_target=targets.ndim == 1,
            follows=type(estimator).__name__,
            ridges=ridges,
            levels=levels,
            factors=factors,
            **found,
            points=sample.points,
            values=sample.values,
            weights=sample.weights,
            **own,
        )
        self._warn_if_poor()
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict by the pieces. A block's `outputs` equal these values.

        Args:
            X: Rows with the training table's columns.
            return_std: Whether to return the spreads too, which a block's `spread` equals.

        Returns:
            An array of shape (rows,), or (rows, targets) if `y` was a table. With `return_std`,
                a pair of such arrays: the predictions and the spreads. For a classifier, each row's
                class, which a block's `predicts` marks.

        Examples:
            >>> from sklearn.linear_model import LinearRegression
            >>> from optmlm import Surrogate, datasets
            >>> houses = datasets.houses(60)
            >>> X, y = houses[["area", "distance"]], houses.price
            >>> surrogate = Surrogate(LinearRegression(), random_state=0).fit(X, y)
            >>> surrogate.predict(X[1:2]).round(-1).tolist()
            [150.0]
        """
        fitted = self._fitted_for(X)
        if fitted.classes is not None and not return_std:
            return fitted.classes[fitted.classify(X)[1]]
        means, spreads = (self._shaped(each) for each in fitted.estimate(X))
        return (means, spreads) if return_std else means

    @available_if(_has_classes)
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Predict each class's probability by the pieces. A block's `probabilities` equal these.

        Args:
            X: Rows with the training table's columns.

        Returns:
            An array with a row for each row of `X`, and a column for each of `classes_`. Its
                values lie within 0 and 1, and each row adds up to 1.

        Examples:
            >>> from optmlm import Surrogate, datasets
            >>> houses = datasets.houses(60)
            >>> X, dear = houses[["area", "distance"]], houses.price > 300
            >>> surrogate = Surrogate(random_state=0).fit(X, dear)
            >>> surrogate.classes_.tolist(), surrogate.predict_proba(X[2:3]).round().tolist()
            ([False, True], [[1.0, 0.0]])
        """
        return np.asarray(self._fitted_for(X).classify(X)[0])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the predictions against known outcomes.

        Args:
            X: Rows with the training table's columns.
            y: Their outcomes.
            sample_weight: A weight for each row.

        Returns:
            R², or for a classifier the share of rows whose class is right.
        """
        kind = ClassifierMixin if self._has_classes() else RegressorMixin
        return float(kind.score(self, X, y, sample_weight))

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike) -> Floats:
        """Predict the values that the outcome falls below with given probabilities.

        A block's `quantile(level)` equals these values. A level that the training rows are too
        few to support gives a `CalibrationWarning`.

        Args:
            X: Rows with the training table's columns.
            quantiles: A list of levels between 0 and 1, or a table with a row of levels for each
                row of `X`.

        Returns:
            An array of shape (rows, levels), or (rows, levels, targets) if `y` was a table.

        Examples:
            >>> from optmlm import Surrogate, datasets
            >>> houses = datasets.houses(60)
            >>> X, y = houses[["area", "distance"]], houses.price
            >>> surrogate = Surrogate(random_state=0).fit(X, y)
            >>> low, median, high = surrogate.predict_quantiles(X[10:11], [0.1, 0.5, 0.9])[0]
            >>> print(250 < low < median < high < 450)
            True
        """
        found = self._fitted_for(X).quantiles(X, quantiles)
        self._warn_if_narrow(X)
        return self._shaped(found)

    def predict_interval(self, X: ArrayLike, level: float = 0.95) -> Floats:
        """Predict a central interval for each outcome.

        Args:
            X: Rows with the training table's columns.
            level: The probability that the outcome falls within its interval.

        Returns:
            The lower and upper ends, in an array of shape (rows, 2), or (rows, 2, targets) if
                `y` was a table.

        Examples:
            >>> from optmlm import Surrogate, datasets
            >>> houses = datasets.houses(60)
            >>> X, y = houses[["area", "distance"]], houses.price
            >>> surrogate = Surrogate(random_state=0).fit(X, y)
            >>> low, high = surrogate.predict_interval(X[2:3], level=0.8)[0]
            >>> print(low < y[2] < high)
            True
        """
        if not (is_number(level) and 0 < level < 1):
            raise InputError(f"level must lie strictly between 0 and 1, not {level!r}.")
        return self.predict_quantiles(X, [(1 - level) / 2, (1 + level) / 2])

    def followed(self) -> Followed | None:
        """Give the followed model as `optimize` asks it. To predict with it, use `estimator_`.

        Returns:
            That model in the surrogate's own scales, or None if a model file did not keep it.
        """
        fitted = fitted_of(self)
        if self.estimator_ is None:
            return None
        kind = Followed if fitted.classes is None else FollowedClassifier
        return kind(self.estimator_, *(getattr(fitted, each.name) for each in fields(kind)[1:]))

    def _fitted_html(self) -> str:
        facts = {
            "training rows": len(self.fitted_.training.targets),
            "breakpoints (binary variables)": self.n_breakpoints_,
            "refined by optimize": "no" if self.fitted_.sharpened is None else "yes",
        }
        inputs = [(each.name, each.kind, each.extent) for each in self.inputs_]
        tables = {
            "How closely the first fit follows": self.fidelity_,
            "Inputs": pd.DataFrame(inputs, columns=["name", "kind", "values"]).set_index("name"),
        }
        return summary_html(f"Surrogate of {self.fitted_.follows}", facts, tables)

    def _warn_if_poor(self) -> None:
        """Unless the user has asked for few ridges."""
        for name, row in self.fidelity_.iterrows() if self.max_ridges >= USUAL_RIDGES else ():
            if row.r2 < POOR_R2 and row.rmse > row.get("spread", np.inf):
                warn(
                    f"The pieces follow {self.fitted_.follows} poorly for {name!r}: among the "
                    f"data their R² against it is {row.r2:.2f}. Use optimize, which checks its "
                    "answer, and not solve. Or give add_predictor the model itself.",
                    CalibrationWarning,
                    stacklevel=3,
                )

    def _warn_if_narrow(self, X: ArrayLike) -> None:
        """Refinement for one place can leave the pieces too far from the followed MLM elsewhere."""
        fitted, followed = self.fitted_, self.followed()
        if fitted.sharpened is None or followed is None or not knows_its_spread(self.estimator_):
            return
        rows = pd.DataFrame(as_table(X))
        rows = rows.iloc[:: max(len(rows) // CHECKED_ROWS, 1)]
        means, spreads = np.hsplit(fitted.function(fitted.training.scaled(rows)), 2)
        missed = np.abs(means - followed.means(rows)) > ndtri(0.95) * spreads
        if (share := missed.mean(axis=0).max()) > 0.1:
            warn(
                f"optimize refined this surrogate for another place, and at {share:.0%} of these "
                "rows its 90% interval misses even the followed model's prediction. Ask that "
                "model, the estimator_, for quantiles there.",
                CalibrationWarning,
                stacklevel=3,
            )

    def _shaped(self, by_target: Floats) -> Floats:
        return by_target[..., 0] if self.fitted_.flat_target else by_target

    def _check_settings(self) -> None:
        n_workers(self.n_jobs)
        if not (self.estimator is None or is_estimator(self.estimator)):
            raise InputError(
                "A Surrogate follows a scikit-learn regressor, classifier or Pipeline, not "
                f"{self.estimator!r}."
            )
        if not (is_whole(self.max_ridges) and self.max_ridges >= 0):
            raise InputError(f"max_ridges must be a whole number, not {self.max_ridges!r}.")
        if not (is_number(self.tolerance) and self.tolerance >= 0):
            raise InputError(f"tolerance must be a number, 0 or more, not {self.tolerance!r}.")
