"""Which constraints make a problem infeasible."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.session import Deadline

SECONDS_A_TRIAL = 5.0


def conflict_in_model(
    form: StandardForm, numbers: LinearData, deadline: Deadline
) -> tuple[str, ...]:
    """Among the linear rows and the variables' bounds."""
    linear = [row for row in range(len(form.rows)) if row not in form.nonlinear_rows]
    bounded = np.flatnonzero(np.isfinite(numbers.lower) | np.isfinite(numbers.upper)).tolist()
    identity = sparse.eye_array(len(form.variables), format="csr")
    names = [form.rows[row].name for row in linear]
    names += [f"bounds of {form.variables[column].name}" for column in bounded]
    return conflict_among(
        names,
        sparse.vstack([numbers.matrix[linear], identity[bounded]], format="csr"),
        np.r_[numbers.row_lower[linear], numbers.lower[bounded]],
        np.r_[numbers.row_upper[linear], numbers.upper[bounded]],
        form.integers,
        deadline,
    )


def conflict_among(
    names: Sequence[str],
    matrix: Any,
    lower: Floats,
    upper: Floats,
    integers: Any = None,
    deadline: Deadline | None = None,
) -> tuple[str, ...]:
    """Rows that cannot all hold, and of which none can be left out. Empty if none are found.

    Past the deadline, the rows that have not been ruled out all stay in."""
    from scipy.optimize import milp

    def infeasible(rows: list[int]) -> bool:
        if not rows or (lower[rows] > upper[rows]).any():
            return bool(rows)
        left = deadline and deadline.seconds_left()
        if left == 0:
            return False
        outcome = milp(
            np.zeros(matrix.shape[1]),
            integrality=integers,
            bounds=(-np.inf, np.inf),
            constraints=(matrix[rows], lower[rows], upper[rows]),
            options={"time_limit": min(left or np.inf, SECONDS_A_TRIAL)},
        )
        return bool(outcome.status == 2)

    rows = list(range(len(names)))
    return tuple(names[row] for row in _needed([], rows, infeasible)) if infeasible(rows) else ()


def _needed(
    kept: list[int], candidates: list[int], infeasible: Callable[[list[int]], bool]
) -> list[int]:
    """The candidates that `kept` needs to be infeasible, by halving (Junker's QuickXplain)."""
    if infeasible(kept):
        return []
    if len(candidates) == 1:
        return candidates
    first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
    from_second = _needed(kept + first, second, infeasible)
    return _needed(kept + from_second, first, infeasible) + from_second
