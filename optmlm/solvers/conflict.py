"""Which constraints make a problem infeasible."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.results import Status
from optmlm.solvers.adapters.highs import HighsSession
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolveOptions, SolverConfig
from optmlm.solvers.run import Deadline

SECONDS_A_TRIAL = 5.0
T = TypeVar("T")


def smallest_conflict(
    candidates: Sequence[T], infeasible: Callable[[list[T]], bool], deadline: Deadline
) -> list[T]:
    """Of candidates that cannot all hold, some that cannot either, with none to spare.

    It halves them (Junker's QuickXplain), and keeps earlier ones where it has the choice.
    `infeasible` says False where it cannot tell. Past the deadline, those that have not been ruled
    out all stay in."""

    def needed(kept: list[T], others: list[T], grown: bool) -> list[T]:
        if deadline.seconds_left() == 0:
            return others
        if grown and infeasible(kept):
            return []
        if len(others) <= 1:
            return others
        first, second = others[: len(others) // 2], others[len(others) // 2 :]
        from_second = needed(kept + first, second, True)
        return needed(kept + from_second, first, bool(from_second)) + from_second

    return needed([], list(candidates), True)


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
    """Rows that cannot all hold, and of which none can be left out. Empty if none are found."""
    deadline, free = deadline or Deadline(None), np.full(matrix.shape[1], np.inf)
    matrix, request = sparse.csr_array(matrix), SolveOptions(SolverConfig(), details=False)
    integers = np.zeros(len(free), bool) if integers is None else integers

    def infeasible(rows: list[int]) -> bool:
        if not rows:
            return False
        sides, cost = (lower[rows], upper[rows]), np.zeros(len(free))
        form = MatrixForm(LinearData(cost, 0.0, matrix[rows], *sides, -free, free, integers))
        left = deadline.seconds_left()
        trial = Deadline(SECONDS_A_TRIAL if left is None else min(left, SECONDS_A_TRIAL))
        return HighsSession(form, request).solve(trial).status is Status.infeasible

    rows = list(range(len(names)))
    found = smallest_conflict(rows, infeasible, deadline) if infeasible(rows) else []
    return tuple(names[row] for row in found)
