"""Our errors and warnings. A message says what failed, with the values, then what to do."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class OptmlmError(Exception):
    """The base of every error that optmlm raises on purpose."""


class InputError(OptmlmError, ValueError):
    """Data, a setting or a file that cannot be used."""


class SolverUnavailableError(InputError):
    """The named solver is not installed."""


class IncompatibleSolverError(InputError):
    """The named solver cannot solve this class of problem."""


class SolveError(OptmlmError, RuntimeError):
    """A prediction was asked for, and the solver gave none."""


class OptmlmWarning(UserWarning):
    """The base of every warning that optmlm gives."""


class ScalingWarning(OptmlmWarning):
    """A model's units are too far from 1 for a solver's absolute tolerances."""


class UnprovenWarning(OptmlmWarning):
    """A prediction is a point that the solver did not prove optimal."""


class LocalOptimumWarning(UnprovenWarning):
    """The solver converged, on a problem that may have a better optimum elsewhere."""


class LimitWarning(UnprovenWarning):
    """The solver was stopped by a limit."""


class CalibrationWarning(OptmlmWarning):
    """A quantile, a deviation or a scenario asks more than the training rows can support."""


class TableWarning(OptmlmWarning):
    """A table's column may not mean what the model takes it to mean."""


class UnseenValueWarning(TableWarning):
    """A query has a gap or a category that the training rows did not have."""


class MissingCodeWarning(TableWarning):
    """A number such as -9999 counts as data, and looks like a code for "missing"."""


def require_extra(package: str, extra: str, user: str) -> None:
    if find_spec(package) is None:
        raise InputError(
            f"{user} needs {package}. Install optmlm's {extra!r} extra (pip install {package})."
        )


def unknown(kind: str, name: object, choices: Iterable[str], where: str = "") -> InputError:
    """The error for a misspelt name, with the nearest right one."""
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
    """'a', 'b' or 'c'."""
    *others, last = map(repr, names)
    return f"{', '.join(others)} or {last}" if others else last
