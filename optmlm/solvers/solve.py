"""Solving a Pyomo model as it stands, in its own units."""

from dataclasses import replace
from time import perf_counter

import numpy as np

from optmlm.results import Model, Result, Status, conflict_message
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolveOptions, SolverConfig
from optmlm.solvers.conflict import conflict_in_model
from optmlm.solvers.registry import choose_for_model
from optmlm.solvers.session import Deadline, Run, report
from optmlm.solvers.ties import solve_and_break_ties


def solve(model: Model, solver: str | SolverConfig = "auto") -> Result:
    """Solve any Pyomo model, and load the values into it if there is a point.

    `result.y` holds the model's variable `y`, or all its variables if it has none of that name.
    Duals are loaded into a Suffix named `dual`, if the model has one.
    """
    return solve_form(form_of(model), SolveOptions(SolverConfig.of(solver), break_ties=False))[0]


def form_of(model: Model) -> StandardForm:
    import pyomo.environ as pyo

    y = getattr(model, "y", None)
    return StandardForm(model, y.values() if isinstance(y, pyo.Var) else ())


def solve_form(form: StandardForm, request: SolveOptions) -> tuple[Result, Run]:
    """The result in the user's terms, and the run behind it in the form's."""
    import pyomo.environ as pyo

    solver = choose_for_model(request.config, form.problem_class)
    session = solver.open(form, request)
    started = perf_counter()
    if form.variables:
        deadline = Deadline(request.config.time_limit)
        run, intervals = solve_and_break_ties(session, deadline, bounded=False)
    else:
        run, intervals = _without_variables(form), None

    result = report(solver.name, run, perf_counter() - started)
    if run.status is Status.infeasible and form.variables:
        conflict = conflict_in_model(form, session.numbers)
        result = replace(result, conflict=conflict, message=conflict_message(conflict))
    if run.bound is not None:
        result = replace(result, bound=form.sign * run.bound)
    if isinstance(duals := getattr(form.model, "dual", None), pyo.Suffix):
        duals.clear()
        if run.duals is not None:
            duals.update(zip(form.rows, (form.sign * run.duals).tolist(), strict=True))
    if run.x is None or run.objective is None:
        return result, run
    x = np.where(form.integers, np.round(run.x), run.x) + 0.0
    form.load(x.tolist())
    objective = form.sign * run.objective
    if result.bound is None and run.status is Status.optimal:
        result = replace(result, bound=objective)
    y = x[form.outputs] if form.outputs else x
    return replace(result, y=y, interval=intervals, objective=objective), run


def _without_variables(form: StandardForm) -> Run:
    """Solvers disagree on an empty model, and some call it optimal without reading its rows."""
    numbers, x = form.numbers(), np.zeros(0)
    if broken := form.violation(numbers, x):
        return Run(Status.infeasible, message=f"{broken} does not hold")
    return Run(Status.optimal, x, form.objective_at(numbers, x))
