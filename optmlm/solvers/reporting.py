"""A run as the user's result: values, slacks, duals and reduced costs, under the model's names."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.results import Result, Status
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.run import Deadline, Run, report
from optmlm.solvers.verify.audit import audit
from optmlm.solvers.verify.centring import Centred
from optmlm.solvers.verify.conditions import (
    Tolerances,
    duality_gap,
    reduced_costs,
    signed,
    with_integers_at,
)
from optmlm.solvers.verify.stationary import multipliers

FIXED_DUALS = "duals and reduced costs are those of the model with its integers fixed"


def to_result(
    form: StandardForm, numbers: LinearData, run: Run, solver: str, seconds: float | None = None
) -> Result:
    """Load the run's point into the model, fill its Suffixes, and name it all in a result.

    This is every solve's last check: it fails unless Pyomo itself agrees with `numbers`."""
    import pyomo.environ as pyo

    suffixes = {name: _emptied(form, name) for name in ("dual", "rc", "slack")}
    if fault := _fault(form, numbers, run):
        return report(solver, Run(Status.failed, message=fault, log=run.log), seconds)
    bound = None if run.bound is None else form.sign * run.bound
    result = report(solver, replace(run, bound=bound), seconds)
    if run.x is None or run.objective is None:
        return result
    x, duals, costs = run.x + 0.0, run.duals, None
    form.load(x.tolist())
    asked = suffixes["dual"] is not None or suffixes["rc"] is not None
    if form.integers.any():
        duals = fixed_duals(form, numbers, x) if asked else None
        note = FIXED_DUALS if duals is not None else "there are no duals at this point"
        if asked:
            result = replace(result, message="; ".join(filter(None, [result.message, note])))
    if duals is not None and (form.problem_class.at_most_quadratic or suffixes["rc"] is not None):
        costs = reduced(form, numbers, x, duals)

    used = {id(variable) for variable in form.variables}
    every = chain(form.model.component_data_objects(pyo.Var), form.variables)
    shown = {id(v): v for v in every if v.fixed or id(v) in used}.values()
    names = names_of(chain(shown, form.rows))

    def named(owners: list[Any], values: Floats | None, suffix: str, sign: int) -> Any:
        if values is None:
            return None
        pairs = list(zip(owners, (sign * values + 0.0).tolist(), strict=True))
        if suffixes[suffix] is not None:
            suffixes[suffix].update(pairs)
        return {names[id(owner)]: value for owner, value in pairs}

    objective = form.sign * run.objective + 0.0
    return replace(
        result,
        y=x[form.outputs] if form.outputs else x,
        objective=objective,
        bound=objective if result.bound is None and run.status is Status.optimal else result.bound,
        values={names[id(variable)]: variable.value for variable in shown},
        slacks=named(form.rows, slacks(form, numbers, x), "slack", 1),
        duals=named(form.rows, duals, "dual", form.sign),
        reduced_costs=named(form.variables, costs, "rc", form.sign),
    )


def names_of(components: Iterable[Any]) -> dict[int, str]:
    """By their ids. Pyomo is slow to make names, as it finds the family's again for each member."""
    from pyomo.core.base.component_namer import index_repr

    names: dict[int, str] = {}
    for each in components:
        if id(family := each.parent_component()) not in names:
            names[id(family)] = family.name
        if each is not family:
            names[id(each)] = names[id(family)] + index_repr(each.index())
    return names


def _fault(form: StandardForm, numbers: LinearData, run: Run) -> str | None:
    from optmlm.solvers.compile.cross_check import mismatch, mismatch_anywhere

    if run.x is None or run.objective is None:
        proven = run.status in (Status.infeasible, Status.unbounded)
        return mismatch_anywhere(form, numbers) if proven else None
    objective = form.objective_at(numbers, run.x)
    size = 1 + abs(objective) + np.abs(numbers.cost) @ np.abs(run.x)
    if not abs(run.objective - objective) <= 1e-5 * size:  # a tie-break moves it a little
        stated, found = form.sign * run.objective, form.sign * objective
        return f"the solver gave the objective as {stated:.9g}, and at its point it is {found:.9g}"
    return mismatch(form, numbers, run.x)


def slacks(form: StandardForm, numbers: LinearData, x: Floats) -> Floats:
    """Each row's distance to its nearer side."""
    rows = form.activities(numbers, x)
    return np.maximum(np.minimum(rows - numbers.row_lower, numbers.row_upper - rows), 0)


def fixed_duals(form: StandardForm, numbers: LinearData, x: Floats) -> Floats | None:
    """Duals that prove `x` the best point with its integers as they are, if it is."""
    if not form.problem_class.at_most_quadratic or not len(x):
        return None
    if not form.problem_class.convex:  # these prove it only stationary
        centred = Centred(form.expanded())
        duals = multipliers(centred.numbers, (x - centred.origin) / centred.units)
        return centred.restored(Run(Status.optimal, duals=duals)).duals
    fixed = replace(with_integers_at(numbers, x), integers=np.zeros_like(numbers.integers))
    tolerances = Tolerances(fixed)
    duals = audit(tolerances, np.inf, 1, Deadline(None)).duals
    tolerance = 1e3 * tolerances.gap(fixed.objective(x), x)
    if duals is None or duality_gap(fixed, x, duals, 1e-6) > tolerance:
        return None
    return signed(fixed, duals)


def reduced(form: StandardForm, numbers: LinearData, x: Floats, duals: Floats) -> Floats | None:
    """The gradient of the Lagrangian, if Pyomo can take it. The model must hold `x`."""
    from pyomo.core.expr.calculus.derivatives import differentiate
    from pyomo.core.expr.calculus.diff_with_pyomo import DifferentiationException

    if form.problem_class.at_most_quadratic:
        numbers = numbers if form.problem_class.convex else form.expanded().about(x)
        slopes = numbers.gradient(x) if form.problem_class.convex else numbers.cost
        return reduced_costs(numbers, slopes, duals)
    costs = reduced_costs(numbers, numbers.gradient(x), duals)
    curved = sum(-float(duals[row]) * term for row, term in form.nonlinear_rows.items())
    curved += 0 if form.nonlinear_objective is None else form.nonlinear_objective
    try:
        return costs + np.array(differentiate(curved, wrt_list=form.variables), float)
    except (DifferentiationException, ArithmeticError):
        return None


def _emptied(form: StandardForm, name: str) -> Any:
    """The model's Suffix of that name, without what an earlier solve left in it."""
    import pyomo.environ as pyo

    suffix = getattr(form.model, name, None)
    if not isinstance(suffix, pyo.Suffix):
        return None
    suffix.clear()
    return suffix
