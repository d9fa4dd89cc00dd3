"""IPOPT in this process, through CasADi."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from threading import RLock
from typing import Any

import casadi
import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.suffix import SuffixFinder
from scipy import sparse

from optmlm.errors import InputError
from optmlm.results import Status, StopReason
from optmlm.solvers.adapters.ipopt.expressions import Translator
from optmlm.solvers.adapters.ipopt.settings import options_for, proven
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.interrupts import kept_interrupts
from optmlm.solvers.run import Deadline, Run
from optmlm.solvers.session import Session

CLAIMS = {
    "Solve_Succeeded": Status.optimal,
    "Solved_To_Acceptable_Level": Status.optimal,
    "Feasible_Point_Found": Status.optimal,
    "Infeasible_Problem_Detected": Status.infeasible,
    "Diverging_Iterates": Status.unbounded,
    "Maximum_Iterations_Exceeded": Status.limit_reached,
    "Maximum_CpuTime_Exceeded": Status.limit_reached,
    "Maximum_WallTime_Exceeded": Status.limit_reached,
    "User_Requested_Stop": Status.limit_reached,
}

_streams = RLock()


@contextmanager
def _captured() -> Iterator[io.StringIO]:
    """CasADi prints through Python's streams, which all threads share."""
    with _streams, redirect_stdout(io.StringIO()) as log, redirect_stderr(log):
        yield log


def _nlpsol(problem: dict[str, Any], options: dict[str, Any], **more: Any) -> Any:
    # An empty name stops IPOPT from reading an ipopt.opt that lies in the working folder.
    ipopt = {"option_file_name": ""} | options
    return casadi.nlpsol("solver", "ipopt", problem, {"print_time": False, "ipopt": ipopt} | more)


def _trial(options: dict[str, Any]) -> str:
    x = casadi.SX.sym("x")
    with _captured() as log:
        solver = _nlpsol({"x": x, "f": x**2}, options)
        solver(x0=1)
    if solver.stats()["return_status"] == "Invalid_Option":
        raise RuntimeError(log.getvalue())
    return log.getvalue()


@cache
def option_manual() -> str:
    return _trial({"print_options_documentation": "yes", "print_advanced_options": "yes"})


def check_value(name: str, value: Any) -> None:
    try:
        _trial({name: value})
    except RuntimeError as error:
        raise InputError(f"Solver 'ipopt' refuses {value!r} for option {name!r}.") from error


def _claim(stats: dict[str, Any]) -> Status:
    if stats["return_status"] == "Search_Direction_Becomes_Too_Small":
        # A pure Newton step that is too small to take means convergence to the last digit.
        return Status.failed if stats["iterations"]["regularization_size"][-1] else Status.optimal
    return CLAIMS.get(stats["return_status"], Status.failed)


class _Timer(casadi.Callback):
    """Stops a run at its deadline. A solver's own limit is set for good when it is built."""

    def __init__(self) -> None:
        super().__init__()
        self.deadline = Deadline(None)
        self.construct("timer", {})

    def get_n_in(self) -> int:
        return int(casadi.nlpsol_n_out())

    def get_sparsity_in(self, position: int) -> Any:
        return casadi.Sparsity(0, 0)

    def eval(self, arguments: Any) -> list[int]:
        return [int(self.deadline.seconds_left() == 0)]


class CasadiSession(Session):
    """Only a running solve takes an interrupt at once: elsewhere CasADi loses it, or crashes."""

    @kept_interrupts(at_once=False)
    def __init__(self, form: MatrixForm, request: SolveOptions) -> None:
        super().__init__(form, request)
        self.retune({})
        self.timer = _Timer() if request.config.time_limit else None
        self.factors = np.ones(len(form.integers))
        self.parameters: list[Any] = []
        self.zeros: list[Any] = []
        if isinstance(form, StandardForm):
            scaling = SuffixFinder("scaling_factor", 1.0, form.model)
            self.factors = np.abs([scaling.find(variable) or 1.0 for variable in form.variables])
        self.nonlinear: Any = None
        if isinstance(form, StandardForm) and not form.problem_class.convex:
            self._translate()

    @kept_interrupts(at_once=False)
    def _translate(self) -> None:
        form = self.form
        assert isinstance(form, StandardForm)
        translator = Translator(form.variables)
        rows = casadi.SX(len(form.rows), 1)
        for index, term in form.nonlinear_rows.items():
            rows[index] = translator.walk_expression(term)
        goal = form.nonlinear_objective
        objective = casadi.SX(0 if goal is None else translator.walk_expression(goal))
        self.parameters, self.zeros = translator.parameters, translator.zeros
        inputs = [translator.x, casadi.vertcat(*translator.symbols)]
        self.nonlinear = casadi.Function("nonlinear", inputs, [objective, rows])
        self.compiled.clear()

    def retune(self, tuning: dict[str, Any]) -> None:
        """Change our defaults, and keep the translated model. The user's options prevail."""
        self.options = options_for(self.form, self.request, tuning)
        if not self.request.details:
            self.options.setdefault("print_level", 0)
        self.compiled: dict[bool, tuple[Any, Any]] = {}

    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        numbers = self.numbers.posed(probe)
        if self.timer is not None:
            self.timer.deadline = Deadline(seconds)
        if any(map(pyo.value, self.zeros)):
            self._translate()
        solver = self._solver_for(numbers.matrix, probe is not None)
        parameters = np.append(numbers.cost, [pyo.value(each) for each in self.parameters])
        lower, upper = numbers.lower * self.factors, numbers.upper * self.factors
        # IPOPT crashes where its own push off a bound is lost to rounding.
        start = np.clip(self.form.start() * self.factors, lower, upper)
        push = np.minimum(8 * np.spacing(np.abs(start)), (upper - lower) / 2)
        with kept_interrupts(at_once=True), _captured() as log:
            found = solver(
                x0=np.clip(start, lower + push, upper - push),
                p=parameters,
                lbx=lower,
                ubx=upper,
                lbg=numbers.row_lower,
                ubg=numbers.row_upper,
            )
        with kept_interrupts(at_once=False):
            stats = solver.stats()
            x, objective, multipliers = (found[key].full().ravel() for key in ("x", "f", "lam_g"))
        status = proven(_claim(stats), self.form)
        solved = status in (Status.optimal, Status.locally_optimal)
        claim = stats["return_status"].replace("User_Requested_Stop", "Maximum_WallTime_Exceeded")
        return Run(
            status,
            x=x / self.factors,
            objective=float(objective[0]) + numbers.offset,
            duals=-multipliers if solved else None,
            iterations=stats.get("iter_count"),
            message=claim.replace("_", " ").lower(),
            log=log.getvalue() if self.request.details else None,
            reason=StopReason.time_limit if "Time" in claim else StopReason.iteration_limit,
            approximate="Acceptable" in claim,
        )

    @kept_interrupts(at_once=False)
    def _solver_for(self, matrix: sparse.csr_array, probing: bool) -> Any:
        """Linear terms go in as one matrix: as scalar symbols, dense rows take long to build."""
        built_for, solver = self.compiled.get(probing, (None, None))
        if solver is not None and np.array_equal(built_for, matrix.data):
            return solver
        n_columns = matrix.shape[1]
        scaled = casadi.MX.sym("x", n_columns)
        x = scaled / self.factors if (self.factors != 1).any() else scaled
        p = casadi.MX.sym("p", n_columns + len(self.parameters))
        objective = casadi.dot(p[:n_columns], x)
        rows = casadi.mtimes(casadi.DM(sparse.csc_matrix(matrix)), x)
        if self.numbers.hessian is not None and not probing:
            objective += casadi.bilin(casadi.DM(sparse.csc_matrix(self.numbers.hessian)), x, x) / 2
        if (terms := self.numbers.products) is not None:
            places = terms.rows + 1, np.arange(len(terms.rows))
            weights = sparse.csc_matrix(
                (terms.weights, places), (matrix.shape[0] + 1, len(places[1]))
            )
            totals = casadi.DM(weights) @ (x[terms.left.tolist()] * x[terms.right.tolist()])
            objective, rows = objective + totals[0], rows + totals[1:, 0]
        if self.nonlinear is not None:
            extra_objective, extra_rows = self.nonlinear(x, p[n_columns:, 0])
            objective, rows = objective + extra_objective, rows + extra_rows
        problem = {"x": scaled, "p": p, "f": casadi.densify(objective), "g": casadi.densify(rows)}
        timed = {} if self.timer is None else {"iteration_callback": self.timer}
        with _captured():
            solver = _nlpsol(problem, self.options, **timed)
        self.compiled[probing] = matrix.data, solver
        return solver
