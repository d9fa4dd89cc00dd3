"""A solver that Pyomo runs for us, through its `SolverFactory`."""

import logging
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from io import StringIO
from threading import RLock
from typing import Any

import numpy as np

from optmlm.results import Model, Status, StopReason
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.run import Run
from optmlm.solvers.session import Session

CLAIMS = {
    "optimal": Status.optimal,
    "globallyOptimal": Status.optimal,
    "locallyOptimal": Status.locally_optimal,
    "infeasible": Status.infeasible,
    "unbounded": Status.unbounded,
}
REASONS = {
    "maxTimeLimit": StopReason.time_limit,
    "maxIterations": StopReason.iteration_limit,
    "maxEvaluations": StopReason.iteration_limit,
    "minFunctionValue": StopReason.objective_limit,
}

# Pyomo's output capture and its temporary files belong to the process, and deadlock if shared.
PYOMO_LOCK = RLock()


class PyomoSession(Session):
    factory_name: str
    reads_suffixes = False
    sense = 1
    """With -1, the solver is given a maximisation as one."""

    @abstractmethod
    def options(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        """The solver's native options for one run."""

    def call(self, solver: Any, model: Model, **arguments: Any) -> Any:
        return solver.solve(model, **arguments)

    def interpret(self, run: Run, results: Any) -> Run:
        """Correct Pyomo's reading of the outcome."""
        return run

    def keywords(self, seconds: float | None) -> dict[str, Any]:
        """More arguments for Pyomo's `solve`."""
        return {"suffixes": [] if self.form.integers.any() else ["dual"]}

    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        import pyomo.environ as pyo
        from pyomo.common.log import LoggingIntercept
        from pyomo.common.tempfiles import TempfileManager

        from optmlm.solvers.compile.pyomo_internals import log_of, symbols_of

        if self.form.problem_class.linear:
            self.form.require_visible(self.numbers, 1e-12, 1e-9, self.factory_name)
        quiet = LoggingIntercept(StringIO(), "pyomo", logging.INFO)
        with PYOMO_LOCK, quiet, TempfileManager, self._model(probe) as (model, variables, rows):
            solver = pyo.SolverFactory(self.factory_name)
            keywords = self.keywords(seconds)
            takes_a_start = getattr(solver, "warm_start_capable", lambda: False)
            if probe is None and self.mip_start() is not None and takes_a_start():
                keywords["warmstart"] = True
            try:
                results = self.call(
                    solver,
                    model,
                    load_solutions=False,
                    options=self.options(probe is not None, seconds),
                    **keywords,
                )
            except Exception as error:  # Pyomo's interfaces share no class of error
                log = log_of(solver)
                last_words = " ".join((log or str(error)).strip().splitlines()[-2:])
                return Run(Status.failed, message=f"the solver stopped: {last_words}", log=log)
        claim = str(results.solver.termination_condition)
        run = Run(CLAIMS.get(claim, Status.failed), message=claim, log=log_of(solver))
        run = run.stopped(REASONS[claim]) if claim in REASONS else run
        run = replace(run, undecided=claim == "infeasibleOrUnbounded")
        if not len(results.solution):
            return self.interpret(run, results)

        # The point is read without being loaded: the model keeps its values until we trust these.
        solution, symbols, numbers = results.solution(0), symbols_of(results), self.numbers
        x = np.clip(0.0, numbers.lower, numbers.upper)
        for column, variable in enumerate(variables):
            if id(variable) in symbols:
                x[column] = solution.variable.get(symbols[id(variable)], {}).get("Value", 0.0)
        if probe is not None:
            return self.interpret(
                replace(run, x=x, objective=probe.sign * x[probe.column]), results
            )
        duals = [
            solution.constraint.get(symbols[id(row)], {}).get("Dual") if id(row) in symbols else 0
            for row in rows
        ]
        sense = self.form.sign if model is self.form.model else self.sense
        prices = None if None in duals else sense * np.array(duals, float)
        run = replace(run, x=x, objective=self.form.objective_at(numbers, x), duals=prices)
        return self.interpret(run, results)

    @contextmanager
    def _model(self, probe: Probe | None) -> Iterator[tuple[Model, list[Any], list[Any]]]:
        """With its variables and rows. It holds just our numbers, unless the solver needs more."""
        import pyomo.environ as pyo

        from optmlm.solvers.compile.plain_model import plain_model

        form = self.form
        if isinstance(form, StandardForm) and probe is None:
            suffixes = list(form.model.component_objects(pyo.Suffix, active=True))
            hints = self.reads_suffixes and any(len(s) and s.export_enabled() for s in suffixes)
            if hints or not form.problem_class.convex:
                with plainly_named(form.model), _prepared(form, suffixes):
                    yield form.model, form.variables, form.rows
                return
        model = plain_model(self.numbers.posed(probe), self.sense, form.values())
        yield model, list(model.x.values()), list(model.rows.values())


@contextmanager
def plainly_named(model: Model) -> Iterator[None]:
    """Pyomo writes a model's name into its files as it is, and in the locale's encoding."""
    name = model.local_name
    try:
        if model.parent_block() is None:
            model.name = re.sub(r"[^A-Za-z0-9_]", "_", name)[:60] or "unknown"
        yield
    finally:
        if model.parent_block() is None:
            model.name = name


@contextmanager
def _prepared(form: StandardForm, suffixes: list[Any]) -> Iterator[None]:
    """The user's own model as every solver takes it, for as long as the run lasts."""
    import pyomo.environ as pyo

    with ExitStack() as undo:
        for suffix in suffixes:
            if suffix.import_enabled():  # we fill these, and some solvers fail on them
                undo.callback(setattr, suffix, "direction", suffix.direction)
                suffix.direction &= pyo.Suffix.EXPORT
        if form.objective is None:
            form.model.add_component("_optmlm_goal", goal := pyo.Objective(expr=0))
            undo.callback(form.model.del_component, goal)
        yield
