"""From a Pyomo model to its form, and from the form to a result in the user's terms."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from optmlm.results import Model, Result, Status, conflict_message
from optmlm.solvers.adapters.base import Adapter
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.conflict import conflict_in_model
from optmlm.solvers.registry import choose_for_model
from optmlm.solvers.sensitivity import with_point
from optmlm.solvers.session import Deadline, Run, Session, report
from optmlm.solvers.ties import solve_and_break_ties


class Multistart:
    """A Pyomo block that also inherits from this class can run a local solver on the whole model,
    from start points of its own."""

    def multistart(
        self, form: StandardForm, solver: Adapter, request: SolveOptions, deadline: Deadline
    ) -> Run | None:
        """The best run, or None if the block has no start points."""
        raise NotImplementedError


def form_of(model: Model, outputs: Any = None) -> StandardForm:
    from optmlm.solvers.compile.components import output_variables

    return StandardForm(model, output_variables(model, outputs))


def solve_form(form: StandardForm, request: SolveOptions) -> tuple[Result, Run]:
    """The result in the user's terms, and the run behind it in the form's."""
    solver = choose_for_model(request.config, form.problem_class)
    request = replace(request, config=request.config.named(solver.name))
    if solver.local and not form.problem_class.convex:
        started, deadline = perf_counter(), Deadline(request.config.time_limit)
        blocks = (b for b in form.model.block_data_objects(True) if isinstance(b, Multistart))
        runs = (block.multistart(form, solver, request, deadline) for block in blocks)
        run = next(filter(None, runs), None)
        if run and run.status is not Status.infeasible:  # else the plain solve names the conflict
            result = report(solver.name, run, perf_counter() - started)
            return with_point(result, form, form.numbers(), run), run
    session = solver.open(form, request)
    started, deadline = perf_counter(), Deadline(request.config.time_limit)
    if form.variables:
        run, intervals = solve_and_break_ties(session, deadline, bounded=False)
    else:
        run, intervals = _without_variables(form), None

    result = report(solver.name, run, perf_counter() - started)
    if run.status is Status.infeasible and form.variables and request.find_conflict:
        result = replace(
            _with_conflict(result, session, deadline), seconds=perf_counter() - started
        )
    if run.bound is not None:
        result = replace(result, bound=form.sign * run.bound)
    result = with_point(result, form, session.numbers if form.variables else form.numbers(), run)
    return replace(result, interval=intervals), run


def _with_conflict(result: Result, session: Session, deadline: Deadline) -> Result:
    try:
        conflict = conflict_in_model(session.form, session.numbers, deadline)
    except KeyboardInterrupt:
        if not session.request.stop_on_interrupt:
            raise
        return replace(result, message="infeasible; the search for a conflict was interrupted")
    message = conflict_message(conflict)
    if deadline.seconds_left() == 0:
        message += " (the time limit ended the search for a smallest conflict)"
    return replace(result, conflict=conflict, message=message)


def _without_variables(form: StandardForm) -> Run:
    """Solvers disagree on an empty model, and some call it optimal without reading its rows."""
    numbers, x = form.numbers(), np.zeros(0)
    if broken := form.violation(numbers, x):
        return Run(Status.infeasible, message=f"{broken} does not hold")
    return Run(Status.optimal, x, form.objective_at(numbers, x))
