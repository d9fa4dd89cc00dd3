"""Solving a compiled Pyomo model, or plain numbers, with the solver that a config names."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.results import Model, ProblemClass, Result, Status, conflict_message
from optmlm.solvers.adapters.base import Adapter
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolveOptions, SolverConfig
from optmlm.solvers.conflict import conflict_in_model
from optmlm.solvers.registry import ADAPTERS, choose_for_model
from optmlm.solvers.reporting import to_result
from optmlm.solvers.run import Deadline, Run
from optmlm.solvers.session import Session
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


def solve_numbers(
    numbers: LinearData,
    config: SolverConfig,
    deadline: Deadline,
    *,
    start: Floats | None = None,
    stop_on_interrupt: bool = False,
    sign: int = 1,
    log: bool = False,
    heuristics: bool = True,
    branch_early: bool = False,
) -> Run:
    """Minimise, with the same checks as `solve`. The deadline stands for the config's time limit.

    `start` is a good point, NaN where it is open, for a search over integers to start from. A
    `sign` of -1 says that native options speak of the maximisation that `numbers` negate.
    Without `heuristics`, a solver only branches, which is quicker where few integers are open."""
    form = MatrixForm(numbers, start, sign)
    solver = choose_for_model(config, form.problem_class)
    if not len(numbers.cost):
        return _without_variables(form)
    request = SolveOptions(
        replace(config, name=solver.name, time_limit=deadline.seconds_left()),
        details=log,
        warm_start=start is not None,
        stop_on_interrupt=stop_on_interrupt,
        heuristics=heuristics and start is None,
        branch_early=branch_early,
    )
    return solver.open(form, request).solve(deadline)


def solve_form(form: StandardForm, request: SolveOptions) -> tuple[Result, Run]:
    """The result in the user's terms, and the run behind it in the form's."""
    solver, deadline = (
        choose_for_model(request.config, form.problem_class),
        Deadline(request.config.time_limit),
    )
    result, run = _solve_by(solver, form, request)
    local = ADAPTERS["ipopt"]
    gave_up = result.status is Status.failed and form.problem_class is ProblemClass.QCP
    if gave_up and request.config.name == "auto" and not solver.local and local.version():
        # As when the model is beyond a licence. A local optimum is better than none.
        config = replace(
            request.config, time_limit=deadline.seconds_left() or request.config.time_limit
        )
        found = _solve_by(local, form, replace(request, config=config))
        return found if found[0].objective is not None else (result, run)
    return result, run


def _solve_by(solver: Adapter, form: StandardForm, request: SolveOptions) -> tuple[Result, Run]:
    request = replace(request, config=request.config.named(solver.name))
    if solver.local and not form.problem_class.convex:
        started, deadline = perf_counter(), Deadline(request.config.time_limit)
        blocks = (b for b in form.model.block_data_objects(True) if isinstance(b, Multistart))
        runs = (block.multistart(form, solver, request, deadline) for block in blocks)
        run = next(filter(None, runs), None)
        if run and run.status is not Status.infeasible:  # else the plain solve names the conflict
            return to_result(form, form.numbers(), run, solver.name, perf_counter() - started), run
    session = solver.open(form, request)
    started, deadline = perf_counter(), Deadline(request.config.time_limit)
    if form.variables:
        run, intervals = solve_and_break_ties(session, deadline, bounded=False)
    else:
        run, intervals = _without_variables(form), None

    numbers = session.numbers if form.variables else form.numbers()
    result = to_result(form, numbers, run, solver.name, perf_counter() - started)
    if result.status is Status.infeasible and form.variables and request.find_conflict:
        result = _with_conflict(result, form, session, deadline)
        return replace(result, seconds=perf_counter() - started), run
    if result.status is Status.failed:
        return result, Run(Status.failed)
    return replace(result, interval=intervals), run


def _with_conflict(
    result: Result, form: StandardForm, session: Session, deadline: Deadline
) -> Result:
    try:
        conflict = conflict_in_model(form, session.numbers, deadline)
    except KeyboardInterrupt:
        if not session.request.stop_on_interrupt:
            raise
        return replace(result, message="infeasible; the search for a conflict was interrupted")
    message = conflict_message(conflict)
    if deadline.seconds_left() == 0:
        message += " (the time limit ended the search for a smallest conflict)"
    return replace(result, conflict=conflict, message=message)


def _without_variables(form: MatrixForm) -> Run:
    """Solvers disagree on an empty model, and some call it optimal without reading its rows."""
    numbers, x = form.numbers(), np.zeros(0)
    if broken := form.violation(numbers, x):
        return Run(Status.infeasible, message=f"{broken} does not hold")
    return Run(Status.optimal, x, form.objective_at(numbers, x))
