"""An outside solver's solution, under the user's names and checked like any other."""

import re
from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm._utils.files import FilePath
from optmlm.errors import InputError, SolverUnavailableError
from optmlm.problem.export import SOLVERS_COLUMNS, column_names, column_orders
from optmlm.problem.solution_files import SolutionFile, read_solution_file
from optmlm.results import Result, Status
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolverConfig
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.reporting import fixed_duals, to_result
from optmlm.solvers.run import Deadline, Run
from optmlm.solvers.verify.audit import ObjectiveBounds, audit
from optmlm.solvers.verify.conditions import Tolerances, excess, rounded, violations
from optmlm.solvers.verify.quick_checks import SPATIAL_GAP
from optmlm.solvers.verify.verifier import AUDIT_NODES

SECONDS_TO_CHECK = 10


def read_solution(form: StandardForm, path: FilePath) -> Result:
    if not form.problem_class.at_most_quadratic:
        raise InputError(
            f"Solutions are read for .lp and .mps files, which cannot hold an {form.problem_class}."
        )
    file, tolerances = read_solution_file(path), Tolerances(form.expanded())
    if re.search("infeasible|unbounded|empty|undefined|no integer solution", file.status):
        run = _without_point(file, tolerances)
    else:
        runs = [_checked(form, tolerances, file, x) for x in _points(form, file, path)]
        run = min(runs, key=lambda run: list(Status).index(run.status))
    return to_result(form, tolerances.numbers, run, file.solver)


def _points(form: StandardForm, file: SolutionFile, path: FilePath) -> list[Floats]:
    """One point or, where the file has no names, one for each format that it may answer."""
    names, numbers = column_names(form), form.expanded()
    readings = [file.values]
    if file.numbered:
        orders = [order for order in column_orders(form) if len(order) == len(file.values)]
        readings = [dict(zip(order, file.values.values(), strict=True)) for order in orders]
    advice = "Is it the solution of another model, or of this one before an edit?"
    if not readings:
        raise InputError(f"{path} has {len(file.values)} columns, for {len(names)} here. {advice}")
    if strangers := sorted(readings[0].keys() - {*names, *SOLVERS_COLUMNS}):
        raise InputError(f"{path} names {strangers[0]!r}, which is no variable here. {advice}")
    if not file.values and (not file.sparse or file.objective is None):
        raise InputError(f"{path} holds no values. Its status is {file.status!r}.")
    counts = np.bincount(numbers.matrix.indices, numbers.matrix.data != 0, len(names))
    written = (counts > 0) | (numbers.cost != 0)
    if numbers.products is not None:
        written[np.r_[numbers.products.left, numbers.products.right]] = True
    absent = [n for n, used in zip(names, written, strict=True) if used and n not in readings[0]]
    if absent and not file.sparse:
        raise InputError(f"{path} has no value for {absent[0]!r}. {advice}")
    defaults = np.where(written, 0.0, np.clip(0.0, numbers.lower, numbers.upper))
    return [np.array(list(map(values.get, names, defaults)), float) for values in readings]


def _checked(form: StandardForm, tolerances: Tolerances, file: SolutionFile, given: Floats) -> Run:
    numbers, precision = tolerances.numbers, max(file.precision, 1e-6)  # solvers' usual tolerance
    x = rounded(numbers, given)
    moved = np.abs(x - given) > np.where(numbers.integers, 1e-4, precision * (1 + np.abs(x)))
    if moved.any():
        name, value = form.variables[moved.argmax()].name, given[moved.argmax()]
        return Run(Status.failed, message=f"the file has {name} = {value:g}, outside its domain")
    if not tolerances.holds(x, precision):
        return _violation(form, tolerances, x)

    objective = numbers.objective(x)
    slack = file.precision * np.abs(numbers.gradient(x) * x) @ ~numbers.integers
    slack += tolerances.gap(objective, x)
    # Some solvers hold the squares in a row, which has their usual tolerance.
    slack += (1e-7 if numbers.is_linear else 1e-6) * tolerances.least_cost
    if numbers.products is not None:
        slack += SPATIAL_GAP * min(abs(objective), abs(objective - numbers.offset))
    # An .mps file negates a maximisation, and solvers print its objective either way.
    stated = objective if file.objective is None else file.objective
    believed = abs(abs(stated) - abs(objective)) <= slack + precision * (1 + abs(objective))
    found = _solved_here(tolerances, x)
    run = Run(Status.limit_reached, x, objective, found.bound if found.bound > -np.inf else None)
    too_good = objective < found.bound - slack - precision * abs(objective)
    if too_good and not tolerances.holds(x):
        return _violation(form, tolerances, x)
    if objective - found.bound <= slack:
        duals = None if numbers.integers.any() else fixed_duals(form, numbers, x)
        return replace(run, status=Status.optimal, bound=objective, duals=duals)
    if not believed and found.best >= objective - slack:
        message = f"the file's point is feasible, but its objective is not the stated {stated:g}"
        return replace(run, message=message)
    if found.best < objective - slack:
        return replace(run, message="the file's point is feasible, and a better one exists")
    return replace(run, message="the file's point is feasible, and not shown to be optimal")


def _violation(form: StandardForm, tolerances: Tolerances, x: Floats) -> Run:
    row = int(excess(tolerances.numbers, x, tolerances.units).argmax())
    name, by = form.rows[row].name, violations(tolerances.numbers, x)[row]
    return Run(Status.failed, message=f"the file's point violates {name} by {by:.3g}")


def _without_point(file: SolutionFile, tolerances: Tolerances) -> Run:
    found = _solved_here(tolerances, None)
    if found.bound == found.best and np.isinf(found.best):
        status = Status.infeasible if found.best > 0 else Status.unbounded
        return Run(status, message=str(status))
    return Run(Status.failed, message=f"the file says {file.status!r}, which was not confirmed")


def _solved_here(tolerances: Tolerances, x: Floats | None) -> ObjectiveBounds:
    """A file's word proves nothing: it may answer the model as it was before an edit, or have
    stopped within a gap."""
    numbers, deadline = tolerances.numbers, Deadline(SECONDS_TO_CHECK)
    best = numbers.objective(x) if x is not None and tolerances.holds(x) else np.inf
    if numbers.hessian is not None:  # HiGHS takes no MIQP
        return audit(tolerances, best, AUDIT_NODES, deadline)
    try:
        run = solve_numbers(numbers, SolverConfig(), deadline, start=x)
    except SolverUnavailableError:  # HiGHS takes no products
        return ObjectiveBounds(best=best)
    if run.status is Status.unbounded:
        return ObjectiveBounds(-np.inf, -np.inf)
    if run.status is Status.infeasible and x is None:
        return ObjectiveBounds(np.inf, np.inf)
    bound = run.objective if run.status is Status.optimal else run.bound
    best = best if run.objective is None else min(best, run.objective)
    return ObjectiveBounds(-np.inf if bound is None else bound, best)
