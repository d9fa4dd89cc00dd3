"""Any other solver that Pyomo's `SolverFactory` knows."""

import logging
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from typing import Any

import numpy as np

from optmlm.errors import InputError
from optmlm.results import Model, ProblemClass, Status, StopReason
from optmlm.solvers.adapters.base import Adapter
from optmlm.solvers.adapters.pyomo_session import PYOMO_LOCK, PyomoSession
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.native_options import TARGETS
from optmlm.solvers.run import Run
from optmlm.solvers.session import Session


def known_to_pyomo(name: str) -> bool:
    """Only its registered names: for any other, Pyomo would run a program of that name."""
    import pyomo.environ as pyo

    return name in pyo.SolverFactory and not name.startswith("_")


class ByName(Adapter):
    solves = frozenset(ProblemClass)
    how_to_install = "Pyomo knows the name, but finds no such solver."

    def __init__(self, name: str) -> None:
        self.name = name

    def version(self) -> str | None:
        import pyomo.environ as pyo
        from pyomo.common.log import LoggingIntercept

        # Gurobi prints when its licence is tried.
        quiet = LoggingIntercept(StringIO(), "pyomo", logging.INFO)
        with PYOMO_LOCK, quiet, redirect_stdout(StringIO()):
            available = pyo.SolverFactory(self.name).available(exception_flag=False)
        return "through Pyomo" if available else None

    def check_options(self, options: Mapping[str, Any]) -> None:
        """We cannot know them, so they go to the solver as they are."""

    def open(self, form: MatrixForm, request: SolveOptions) -> Session:
        for limit in ("rel_gap", "abs_gap", "threads"):
            if getattr(request.config, limit) is not None:
                raise InputError(
                    f"optmlm does not know how to pass {limit} to solver {self.name!r}. Use that "
                    "solver's own option."
                )
        return ByNameSession(form, request)


class ByNameSession(PyomoSession):
    reads_suffixes = True

    def __init__(self, form: MatrixForm, request: SolveOptions) -> None:
        super().__init__(form, request)
        self.factory_name = request.config.name
        self.sense = form.sign  # options that we do not know may speak of the objective

    def options(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        # Pyomo takes `timelimit` for these interfaces, and does not pass it on.
        timed = seconds is not None and self.factory_name in ("gurobi_direct", "gurobi_persistent")
        return ({"TimeLimit": seconds} if timed else {}) | self.native_options(probing, self.sense)

    def keywords(self, seconds: float | None) -> dict[str, Any]:
        return {} if seconds is None else {"timelimit": seconds}

    def call(self, solver: Any, model: Model, **arguments: Any) -> Any:
        from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

        if isinstance(solver, PersistentSolver):
            solver.set_instance(model)
        return super().call(solver, model, **arguments)

    def interpret(self, run: Run, results: Any) -> Run:
        if run.status is Status.optimal and not self.form.problem_class.convex:
            return replace(run, status=Status.locally_optimal)
        # Pyomo's Gurobi interfaces name some limits only in the solution's status.
        if run.status is Status.failed and any(
            s.status == "stoppedByLimit" for s in results.solution
        ):
            has_target = any(map(TARGETS.fullmatch, self.users_options))
            run = run.stopped(
                StopReason.objective_limit if has_target else StopReason.iteration_limit
            )
        sides = [results.problem.lower_bound, results.problem.upper_bound]
        if run.objective is None or not all(isinstance(side, float) for side in sides):
            return run
        # Its default gap may have stopped it short.
        gap = abs(sides[1] - sides[0])
        known = np.isfinite(gap) and self.form.integers.any()
        return replace(run, bound=run.objective - gap) if known else run
