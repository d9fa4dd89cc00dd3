"""A solver that Pyomo runs for us, through its `SolverFactory`."""

import logging
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from io import StringIO
from threading import RLock
from typing import Any

import numpy as np

from optmlm.results import Status
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.session import Run, Session

CLAIMS = {
    "optimal": Status.optimal,
    "globallyOptimal": Status.optimal,
    "locallyOptimal": Status.locally_optimal,
    "infeasible": Status.infeasible,
    "unbounded": Status.unbounded,
    "maxTimeLimit": Status.limit_reached,
    "maxIterations": Status.limit_reached,
    "maxEvaluations": Status.limit_reached,
}

# Pyomo's output capture and its temporary files belong to the process, and deadlock if shared.
PYOMO_LOCK = RLock()


class PyomoSession(Session):
    factory_name: str

    @abstractmethod
    def options(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        """The solver's native options for one run."""

    def call(self, solver: Any, **arguments: Any) -> Any:
        return solver.solve(self.form.model, **arguments)

    def interpret(self, run: Run, results: Any) -> Run:
        """Correct Pyomo's reading of the outcome."""
        return run

    def keywords(self, seconds: float | None) -> dict[str, Any]:
        """More arguments for Pyomo's `solve`."""
        return {"suffixes": [] if self.form.integers.any() else ["dual"]}

    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        import pyomo.environ as pyo
        from pyomo.common.errors import ApplicationError, PyomoException
        from pyomo.common.log import LoggingIntercept
        from pyomo.common.tempfiles import TempfileManager

        from optmlm.solvers.compile.pyomo_internals import log_of, symbols_of

        if self.form.problem_class.linear:
            self.form.require_visible(self.numbers, 1e-12, 1e-9, self.factory_name)
        if self.form.problem_class.convex and self.form.amended(self.numbers):
            return self.on(self.numbers).run(probe, seconds)
        quiet = LoggingIntercept(StringIO(), "pyomo", logging.INFO)
        with PYOMO_LOCK, self._posed(probe), quiet, TempfileManager:  # a crash leaves no files
            solver = pyo.SolverFactory(self.factory_name)
            keywords = self.keywords(seconds)
            if probe is None and self.mip_start() and solver.warm_start_capable():
                keywords["warmstart"] = True
            try:
                results = self.call(
                    solver,
                    load_solutions=False,
                    options=self.options(probe is not None, seconds),
                    **keywords,
                )
            except (ApplicationError, PyomoException, RuntimeError, ValueError) as error:
                log = log_of(solver)
                last_words = " ".join((log or str(error)).strip().splitlines()[-2:])
                return Run(Status.failed, message=f"the solver stopped: {last_words}", log=log)
        claim = str(results.solver.termination_condition)
        run = Run(CLAIMS.get(claim, Status.failed), message=claim, log=log_of(solver))
        run = replace(run, undecided=claim == "infeasibleOrUnbounded")
        if len(results.solution):
            run = self._with_point(run, results.solution(0), symbols_of(results), probe)
        return self.interpret(run, results)

    def _with_point(self, run: Run, solution: Any, symbols: Any, probe: Probe | None) -> Run:
        """Read the point without loading it: the model keeps its values until we trust these."""
        x = np.clip(0.0, self.numbers.lower, self.numbers.upper)
        for column, variable in enumerate(self.form.variables):
            if id(variable) in symbols:
                x[column] = solution.variable.get(symbols[id(variable)], {}).get("Value", 0.0)
        if probe is not None:
            return replace(run, x=x, objective=probe.sign * x[probe.column])
        duals = [
            solution.constraint.get(symbols.get(id(row)), {}).get("Dual") for row in self.form.rows
        ]
        return replace(
            run,
            x=x,
            objective=self.form.objective_at(self.numbers, x),
            duals=None if None in duals else self.form.sign * np.array(duals, float),
        )

    @contextmanager
    def _posed(self, probe: Probe | None) -> Iterator[None]:
        """The model with the probe's rows and objective, for as long as the run lasts."""
        import pyomo.environ as pyo

        form, block = self.form, pyo.Block(concrete=True)
        with ExitStack() as undo:
            form.model.add_component("_optmlm_probe", block)
            undo.callback(form.model.del_component, block)
            for suffix in list(form.model.component_objects(pyo.Suffix, active=True)):
                if suffix.import_enabled():  # we fill these, and some solvers fail on them
                    undo.callback(setattr, suffix, "direction", suffix.direction)
                    suffix.direction &= pyo.Suffix.EXPORT
            if probe is not None:
                block.rows = pyo.ConstraintList()
                if self.numbers.cost.any() and np.isfinite(probe.cap):
                    block.rows.add(form.sign * form.objective.expr <= float(probe.cap))
                for column, value in probe.fixed.items():
                    if not form.variables[column].fixed:
                        block.rows.add(form.variables[column] == float(value))
                if form.objective is not None:
                    form.objective.deactivate()
                    undo.callback(form.objective.activate)
                block.goal = pyo.Objective(expr=probe.sign * form.variables[probe.column])
            elif form.objective is None:
                block.goal = pyo.Objective(expr=0)
            yield
