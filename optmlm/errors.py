"""Our errors and warnings. A message says what failed, with the values, then what to do."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class OptmlmError(Exception):
    """The base of every error that optmlm raises on purpose. Catch it to catch them all.

    Examples:
        >>> from optmlm import OptmlmError, multilateration
        >>> try:
        ...     multilateration([0, 10], [4, 6], formulation="lq")
        ... except OptmlmError as error:
        ...     print(error)
        Unknown formulation 'lq'. Use 'lp', 'milp' or 'nlp'.
    """


class InputError(OptmlmError, ValueError):
    """Data, a setting or a file cannot be used. It is also a `ValueError`.

    Examples:
        >>> from optmlm import MLMRegressor
        >>> MLMRegressor(metric="euclidian").fit([[1], [2], [3]], [2, 4, 6])
        Traceback (most recent call last):
        optmlm.errors.InputError: Unknown metric 'euclidian'. Did you mean 'euclidean'?
    """


class SolverUnavailableError(InputError):
    """The solver is not installed, or cannot start. The message says what to do.

    Examples:
        Use Gurobi where it is installed, and HiGHS elsewhere:

        >>> from optmlm import multilateration
        >>> from optmlm.errors import SolverUnavailableError
        >>> problem = multilateration([0, 10], [4, 6])
        >>> try:
        ...     result = problem.solve("gurobi")
        ... except SolverUnavailableError:
        ...     result = problem.solve("highs")
        >>> result.y.round(3).tolist()
        [4.0]
    """


class IncompatibleSolverError(InputError):
    """The solver cannot solve this class of problem. The message names those that can.

    Examples:
        >>> from optmlm import multilateration
        >>> multilateration([0, 10], [4, 6], formulation="nlp").solve("highs")
        Traceback (most recent call last):
        optmlm.errors.IncompatibleSolverError: Solver 'highs' cannot solve formulation 'nlp' ...
    """


class SolveError(OptmlmError, RuntimeError):
    """A prediction was asked for, and the solver gave none. It is also a `RuntimeError`.

    A regressor's `solve` gives each row's status instead of this error.

    Examples:
        >>> from optmlm import MLMRegressor
        >>> model = MLMRegressor(bounds=(0, 5)).fit([[1], [2], [3]], [2, 4, 6])
        >>> model.predict([[2]], bounds=(7, None))
        Traceback (most recent call last):
        optmlm.errors.SolveError: No prediction for row 0: ... status infeasible ...
    """


class OptmlmWarning(UserWarning):
    """The base of every warning that optmlm gives. Filter on it to treat them all alike.

    Examples:
        Make every warning an error, so that no doubtful answer passes unseen:

        >>> import warnings
        >>> from optmlm import MLMRegressor
        >>> from optmlm.errors import OptmlmWarning
        >>> model = MLMRegressor().fit([[1], [2], [3]], [2, 4, 6])
        >>> with warnings.catch_warnings(action="error", category=OptmlmWarning):
        ...     model.predict_interval([[2]], level=0.99)
        Traceback (most recent call last):
        optmlm.errors.CalibrationWarning: ...
    """


class ScalingWarning(OptmlmWarning):
    """A model's numbers are too far from 1 for a solver's absolute tolerances.

    It comes when you take or export a problem's model. Centre and rescale the data to avoid it.

    Examples:
        >>> import warnings
        >>> from optmlm import multilateration
        >>> problem = multilateration([1e9, 1e9 + 1], [1, 2])
        >>> with warnings.catch_warnings(action="error"):
        ...     problem.write("far.lp")
        Traceback (most recent call last):
        optmlm.errors.ScalingWarning: This model is badly scaled: ...
    """


class UnprovenWarning(OptmlmWarning):
    """A prediction is a point that the solver did not prove optimal.

    It is the base of `LocalOptimumWarning` and `LimitWarning`. A regressor's `solve` gives each
    row's status instead.

    Examples:
        Accept the point at which the solver stopped:

        >>> import warnings
        >>> from optmlm.errors import UnprovenWarning
        >>> from optmlm import MLMRegressor, SolverConfig
        >>> hurried = SolverConfig("ipopt", options={"max_iter": 1})
        >>> model = MLMRegressor(formulation="nlp", solver=hurried).fit([[1], [2], [4]], [2, 4, 9])
        >>> with warnings.catch_warnings(action="ignore", category=UnprovenWarning):
        ...     model.predict([[3]]).shape
        (1,)
    """


class LocalOptimumWarning(UnprovenWarning):
    """The solver converged, on a problem that may have a better optimum elsewhere.

    It can come with the formulation "nlp", when IPOPT solves under bounds or constraints.

    Examples:
        >>> import warnings
        >>> from optmlm import MLMRegressor
        >>> corners = [[0, 0], [0, 4], [4, 0], [4, 4]]
        >>> model = MLMRegressor(formulation="nlp").fit(corners, corners)
        >>> with warnings.catch_warnings(action="error"):
        ...     model.predict([[40, 40]], bounds=(0, 3))
        Traceback (most recent call last):
        optmlm.errors.LocalOptimumWarning: 1 of 1 predictions are not proven optimal, ...
    """


class LimitWarning(UnprovenWarning):
    """A limit on time or iterations stopped the solver, and the prediction is its last point.

    Examples:
        >>> import warnings
        >>> from optmlm import MLMRegressor, SolverConfig
        >>> hurried = SolverConfig("ipopt", options={"max_iter": 1})
        >>> model = MLMRegressor(formulation="nlp", solver=hurried).fit([[1], [2], [4]], [2, 4, 9])
        >>> with warnings.catch_warnings(action="error"):
        ...     model.predict([[3]])
        Traceback (most recent call last):
        optmlm.errors.LimitWarning: 1 of 1 predictions are not proven optimal, ...
    """


class CalibrationWarning(OptmlmWarning):
    """A quantile, a deviation or a scenario asks more than the training rows can support.

    The answer is still given, but it may not hold as often as it states.

    Examples:
        >>> import warnings
        >>> from optmlm import MLMRegressor
        >>> model = MLMRegressor().fit([[1], [2], [3]], [2, 4, 6])
        >>> with warnings.catch_warnings(action="error"):
        ...     model.predict_interval([[2]], level=0.99)
        Traceback (most recent call last):
        optmlm.errors.CalibrationWarning: The 3 rows that calibrate this model support ...
    """


class TableWarning(OptmlmWarning):
    """A table's column may not mean what the model takes it to mean.

    It is the base of `UnseenValueWarning` and `MissingCodeWarning`.

    Examples:
        Accept a neutral prediction for a value that training did not have:

        >>> import warnings
        >>> from optmlm.errors import TableWarning
        >>> import pandas as pd
        >>> from optmlm import MLMRegressor
        >>> days = pd.DataFrame({"sky": ["sun", "rain", "sun", "rain"]})
        >>> model = MLMRegressor().fit(days, [30, 10, 30, 10])
        >>> with warnings.catch_warnings(action="ignore", category=TableWarning):
        ...     model.predict(pd.DataFrame({"sky": ["snow"]})).round().tolist()
        [20.0]
    """


class UnseenValueWarning(TableWarning):
    """A query has a missing value or a category that the training rows did not have.

    A neutral value stands in for it, so the row still gets a prediction. The warning is also given
    for a new value in a column that never varied.

    Examples:
        >>> import warnings
        >>> import pandas as pd
        >>> from optmlm import MLMRegressor
        >>> days = pd.DataFrame({"sky": ["sun", "rain", "sun", "rain"]})
        >>> model = MLMRegressor().fit(days, [30, 10, 30, 10])
        >>> with warnings.catch_warnings(action="error"):
        ...     model.predict(pd.DataFrame({"sky": ["snow"]}))
        Traceback (most recent call last):
        optmlm.errors.UnseenValueWarning: X, row 0, column 'sky': 'snow' is not 'rain' or 'sun'...
    """


class MissingCodeWarning(TableWarning):
    """A number such as -9999 counts as data, and looks like a code for "missing".

    If it is such a code, replace it with NaN.

    Examples:
        >>> import warnings
        >>> from optmlm import MLMRegressor
        >>> X = [[1], [2], [3], [4], [5], [-9999]]
        >>> with warnings.catch_warnings(action="error"):
        ...     MLMRegressor().fit(X, [2, 4, 6, 8, 10, 7])
        Traceback (most recent call last):
        optmlm.errors.MissingCodeWarning: X, column 0 has -9999, far from its other values ...
    """


def require_extra(package: str, extra: str, user: str) -> None:
    """Check that a package is installed, without importing it. `user` is what needs it."""
    if find_spec(package) is None:
        raise InputError(
            f"{user} needs {package}. Install optmlm's {extra!r} extra (pip install {package})."
        )


def unknown(kind: str, name: object, choices: Iterable[str], where: str = "") -> InputError:
    """The error for a misspelt name, with the nearest right one. `where` starts with a space."""
    known = list(choices)
    nearest = get_close_matches(str(name).lower(), known, n=1)
    if nearest:
        advice = f"Did you mean {nearest[0]!r}?"
    elif not known:
        advice = "There are none."
    elif len(known) <= 20:
        advice = f"Use {alternatives(known)}."
    else:
        advice = f"The nearest is {get_close_matches(str(name), known, n=1, cutoff=0)[0]!r}."
    return InputError(f"Unknown {kind} {name!r}{where}. {advice}")


def alternatives(names: Iterable[str]) -> str:
    """The names in quotes, with "or" before the last."""
    *others, last = map(repr, names)
    return f"{', '.join(others)} or {last}" if others else last
