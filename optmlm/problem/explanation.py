"""Which rows hold a point of any model in place, and at what price."""

import numpy as np
import pandas as pd

from optmlm.errors import InputError, SolveError
from optmlm.results import FEASIBILITY_TOLERANCE, Result
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.reporting import FIXED_DUALS, fixed_duals, reduced, slacks


def explain_rows(form: StandardForm, result: Result) -> pd.DataFrame:
    if result.values is None:
        raise SolveError(f"There is no point to explain: {result.status} ({result.message}).")
    names, columns = [row.name for row in form.rows], [v.name for v in form.variables]
    if missing := [name for name in columns if name not in result.values]:
        raise InputError(f"The result has no value for {missing[0]}. Solve the model again.")
    numbers, x = form.numbers(), np.array([result.values[name] for name in columns], float)
    if isinstance(result.duals, dict) and list(result.duals) == names:
        duals = form.sign * np.array(list(result.duals.values()), float)
    else:
        duals = fixed_duals(form, numbers, x)

    slack, constants = slacks(form, numbers, x), form.constants()
    activity = form.activities(numbers, x)
    sizes = np.abs(numbers.matrix) @ np.abs(x) + np.abs(activity)
    floors = np.minimum(abs(numbers.matrix).sum(axis=1), 1)
    table = pd.DataFrame(
        {
            "lower": numbers.row_lower + constants,
            "activity": activity + constants,
            "upper": numbers.row_upper + constants,
            "slack": slack,
            "binding": slack <= FEASIBILITY_TOLERANCE / 10 * (floors + sizes),
            "dual": np.nan if duals is None else form.sign * duals + 0.0,
        },
        index=pd.Index(names, name="constraint"),
    )
    costs = result.reduced_costs
    if costs is None and duals is not None and form.problem_class.at_most_quadratic:
        found = reduced(form, numbers, x, duals)
        assert found is not None
        costs = dict(zip(columns, (form.sign * found + 0.0).tolist(), strict=True))
    table.attrs = {
        "status": str(result.status),
        "solver": result.solver,
        "objective": result.objective,
        "values": result.values,
        "reduced_costs": costs,
        "note": FIXED_DUALS if duals is not None and form.integers.any() else "",
    }
    return table
