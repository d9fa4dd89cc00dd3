"""Solving an edited big-M model. Its box on y is our device, so it must not decide the answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from optmlm.arrays import Floats
from optmlm.formulations import Model
from optmlm.results import Result, Status
from optmlm.solvers import Request, SolverConfig, solve_model
from optmlm.solvers.registry import OUTSIDE_SOLVERS
from optmlm.solvers.session import Deadline, Probe
from optmlm.solvers.standard_form import StandardForm

ROUNDS = 3


def solve_in_a_sound_box(model: Model, big_m_rows: tuple[str, ...], request: Request) -> Result:
    """Widen y_min and y_max until no point outside them can be as good as the answer."""
    for _ in range(ROUNDS):
        result = solve_model(model, request)
        if result.status not in (Status.optimal, Status.infeasible):
            return result
        with _without(model, big_m_rows):
            needed = _room_needed(model, result.objective, Deadline(request.config.time_limit))
            if needed is None and result.status is Status.infeasible:
                relaxed = solve_model(model, Request(SolverConfig(), break_ties=False))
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
    form = StandardForm(model, model.y.values())
    session = OUTSIDE_SOLVERS["highs"].open(form, Request(SolverConfig(), details=False))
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
