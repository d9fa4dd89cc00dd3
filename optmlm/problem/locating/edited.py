"""Solving a model that the user may have edited."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations import Formulation
from optmlm.problem.locating.duals import distance_duals
from optmlm.results import Model, Result, Status
from optmlm.solvers import SolveOptions, SolverConfig, solve
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.form_solving import form_of, solve_form
from optmlm.solvers.registry import ADAPTERS
from optmlm.solvers.run import Deadline

ROUNDS = 3


def solve_model(
    model: Model, request: SolveOptions, formulation: Formulation | None = None
) -> Result:
    """Solve a prediction's Pyomo model, which may have been edited, by an outside solver.

    Unlike `optmlm.solve`, it can break ties and find the range of the optima. With the
    formulation `lp`, the duals are those of the estimated distances."""
    form = form_of(model)
    result, run = solve_form(form, request)
    if formulation and formulation.distance_rows:
        return replace(result, duals=distance_duals(form, formulation, run))
    return result


def solve_in_a_sound_box(
    model: Model, big_m_rows: tuple[str, ...], request: SolveOptions
) -> Result:
    """The big-M box on y is our device, so it must not decide the answer. Widen it until no point
    outside can be as good."""
    for _ in range(ROUNDS):
        result = solve_model(model, request)
        if result.status not in (Status.optimal, Status.infeasible):
            return result
        with _without(model, big_m_rows):
            needed = _room_needed(model, result.objective, Deadline(request.config.time_limit))
            if needed is None and result.status is Status.infeasible:
                relaxed = solve(model)
                return replace(result, conflict=relaxed.conflict, message=relaxed.message)
        box = np.array([[model.y_min[s].value, model.y_max[s].value] for s in model.S])
        if needed is None or ((box[:, :1] <= needed) & (needed <= box[:, 1:])).all():
            return result
        if not np.isfinite(needed).all():
            break
        for s, sides in enumerate(np.hstack([box, needed])):
            margin = np.ptp(sides) / 16
            model.y_min[s], model.y_max[s] = sides.min() - margin, sides.max() + margin
    return replace(
        result,
        status=Status.limit_reached,
        bound=None,
        message="y is kept in the big-M box [y_min, y_max], and a better point may lie outside it",
    )


def _room_needed(model: Model, objective: float | None, deadline: Deadline) -> Floats | None:
    """In the relaxed model, each output's range over the points that are as good as `objective`,
    or without one, any feasible point. None if even the relaxed model is infeasible."""
    form = form_of(model)
    session = ADAPTERS["highs"].open(form, SolveOptions(SolverConfig(), details=False))
    first = session.solve(deadline)
    if first.status is Status.infeasible:
        return None
    if first.status is not Status.optimal or first.x is None:
        return np.full((len(form.outputs), 2), np.nan)
    if objective is None:
        return first.x[form.outputs, None]
    cap = form.sign * objective + 1e-7 * (1 + abs(objective))

    def end(column: int, sign: int) -> float:
        run = session.probe(Probe(column, sign, cap), deadline)
        return run.x[column] if run.x is not None and run.status is Status.optimal else np.nan

    return np.array([[end(column, +1), end(column, -1)] for column in form.outputs])


@contextmanager
def _without(model: Model, names: tuple[str, ...]) -> Iterator[None]:
    families = [model.component(name) for name in names if model.component(name) is not None]
    rows = [row for family in families for row in family.values() if row.active]
    for row in rows:
        row.deactivate()
    try:
        yield
    finally:
        for row in rows:
            row.activate()
