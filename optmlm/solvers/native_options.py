"""What a solver's own options mean for us, read from their names."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

CUTOFFS = re.compile(r"cuto(ff|f)?|objective_bound", re.IGNORECASE)
"""The solver ignores every point that is worse than such a value of the objective."""
TARGETS = re.compile(r"objective_target|limits/(primal|dual)|best_?(obj|bd)_?stop", re.IGNORECASE)
"""It stops when its best point, or its bound, reaches such a value."""
DIFFERENCES = re.compile(r"mip_abs_gap|limits/absgap|mip_?gap_?abs|allow\w*|inc\w*", re.IGNORECASE)
"""Between two values of the objective."""
TOLERANCES = re.compile(r"^(?!.*(piv|markowitz)).*tol|epsilon|^inc(r|$)", re.IGNORECASE)
LOOSEST_DEFAULT = 1e-5


def is_level(name: str) -> bool:
    """Whether the option holds a value of the objective."""
    return bool(CUTOFFS.fullmatch(name) or TARGETS.fullmatch(name))


def rescaled(options: Mapping[str, Any], unit: float, shift: float) -> dict[str, Any]:
    """The options for a solver that sees (the user's objective − shift) / unit."""
    translated = dict(options)
    for name, value in options.items():
        with suppress(TypeError, ValueError):
            if is_level(name):
                translated[name] = (float(value) - shift) / unit
            elif DIFFERENCES.fullmatch(name) and abs(unit) != 1:
                translated[name] = float(value) / abs(unit)
    return translated


def cutoff_in(options: Mapping[str, Any]) -> str | None:
    return next(filter(CUTOFFS.fullmatch, options), None)


def loose_tolerance_in(options: Mapping[str, Any]) -> str | None:
    """One that is wider than any solver's default, as "name = value"."""
    for name, value in options.items():
        with suppress(TypeError, ValueError):
            if TOLERANCES.search(name) and float(value) > LOOSEST_DEFAULT:
                return f"{name} = {value}"
    return None
