"""`gurobi`: linear and quadratic models, with or without integers, by gurobipy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import sleep
from typing import Any

import numpy as np
from scipy import sparse

from optmlm.errors import InputError, SolverUnavailableError, unknown
from optmlm.results import ProblemClass, Status, StopReason
from optmlm.solvers.adapters.base import Adapter, package_version
from optmlm.solvers.compile.linear_data import LinearData, Probe
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.run import Run
from optmlm.solvers.session import Session

DEFAULTS = {"FeasibilityTol": 1e-9, "OptimalityTol": 1e-9, "IntFeasTol": 1e-9, "BarConvTol": 1e-12}
STATUSES = {"OPTIMAL": Status.optimal, "INFEASIBLE": Status.infeasible, "CUTOFF": Status.infeasible}
REASONS = {
    "TIME_LIMIT": StopReason.time_limit,
    "MEM_LIMIT": StopReason.memory_limit,
    "USER_OBJ_LIMIT": StopReason.objective_limit,
}


class Gurobi(Adapter):
    name = "gurobi"
    solves = frozenset(kind for kind in ProblemClass if kind.at_most_quadratic)
    how_to_install = "Install optmlm's 'gurobi' extra (pip install gurobipy)."

    def version(self) -> str | None:
        return package_version("gurobipy")

    def check_options(self, options: Mapping[str, Any]) -> None:
        if not options:
            return
        from gurobipy import GRB, GurobiError

        names = [name for name in dir(GRB.Param) if not name.startswith("_")]
        with _empty_model() as model:
            for name, value in options.items():
                if str(name).lower().replace("_", "") not in map(str.lower, names):
                    raise unknown("option", name, names, " for solver 'gurobi'")
                try:
                    model.setParam(name, value)
                    # It moves a value that is out of range to the nearest that is not.
                    accepted = model.getParamInfo(name)[2] == value
                except (GurobiError, TypeError, ValueError):
                    accepted = False
                if not accepted:
                    raise InputError(f"Solver 'gurobi' refuses {value!r} for option {name!r}.")

    def open(self, form: MatrixForm, request: SolveOptions) -> Session:
        return GurobiSession(form, request)


@contextmanager
def _empty_model() -> Iterator[Any]:
    """In an environment of its own, since threads may not share one."""
    import gurobipy

    try:
        environment = gurobipy.Env(params={"OutputFlag": 0, "LogToConsole": 0})
    except gurobipy.GurobiError as error:
        raise SolverUnavailableError(f"Solver 'gurobi' cannot start: {error}") from error
    with environment, gurobipy.Model(env=environment) as model:
        yield model


def _optimise(model: Any, callback: Any) -> None:
    """In the background, since `optimize` takes Ctrl-C for itself."""
    from gurobipy import GRB

    model.optimizeAsync(callback)
    try:
        while model.Status == GRB.INPROGRESS:
            sleep(0.0005)
    finally:
        model.terminate()
        model.sync()


def _add_products(model: Any, x: list[Any], numbers: LinearData) -> None:
    """To the objective, and as the rows that have them."""
    from gurobipy import LinExpr, QuadExpr

    assert numbers.products is not None
    for row, terms in numbers.products.by_row().items():
        weights, left, right = zip(*terms, strict=True)
        body = QuadExpr()
        body.addTerms(weights, [x[i] for i in left], [x[j] for j in right])
        if row < 0:
            model.update()
            model.setObjective(model.getObjective() + body)
            continue
        entries = slice(*numbers.matrix.indptr[row : row + 2])
        body += LinExpr(
            numbers.matrix.data[entries], [x[j] for j in numbers.matrix.indices[entries]]
        )
        lower, upper = numbers.row_lower[row], numbers.row_upper[row]
        for sense, side in ({"=": lower} if lower == upper else {">": lower, "<": upper}).items():
            if np.isfinite(side):
                model.addQConstr(body, sense, side)


class GurobiSession(Session):
    is_global = True

    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        from gurobipy import GRB, GurobiError

        numbers, lines = self.numbers.posed(probe), []
        self.form.require_visible(self.numbers, 1e-13, DEFAULTS["OptimalityTol"], "Gurobi")
        # Gurobi has no two-sided rows, so each side of a range is a row of its own.
        linear = numbers.without_rows(numbers.quadratic_rows)
        equal = linear.row_lower == linear.row_upper
        below = np.flatnonzero(np.isfinite(linear.row_lower))
        above = np.flatnonzero(np.isfinite(linear.row_upper) & ~equal)

        def keep_log(model: Any, where: int) -> None:
            if where == GRB.Callback.MESSAGE:
                lines.append(model.cbGet(GRB.Callback.MSG_STRING))

        with _empty_model() as model:
            for name, value in self._parameters(probe is not None, seconds).items():
                model.setParam(name, value)
            kinds = np.where(self.form.integers, "I", "C")
            x = model.addMVar(len(kinds), numbers.lower, numbers.upper, vtype=kinds)
            half = None if numbers.hessian is None else numbers.hessian / 2
            model.setMObjective(half, numbers.cost, numbers.offset, x, x, x)
            model.addMConstr(
                sparse.vstack([numbers.matrix[below], numbers.matrix[above]], format="csr"),
                x,
                np.append(np.where(equal[below], "=", ">"), np.full(len(above), "<")),
                np.r_[numbers.row_lower[below], numbers.row_upper[above]],
            )
            if numbers.products is not None:
                _add_products(model, x.tolist(), numbers)
            if probe is None and (start := self.mip_start()) is not None:
                x.Start = np.nan_to_num(start, nan=GRB.UNDEFINED)
            try:
                _optimise(model, keep_log)
            except KeyboardInterrupt:
                self.salvaged = self._read(model, None, 0, "".join(lines))
                raise
            except GurobiError as error:
                return Run(Status.failed, message=str(error), log="".join(lines))
            return self._read(model, np.r_[below, above], len(numbers.row_lower), "".join(lines))

    def _parameters(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        config, (relative, absolute) = self.request.config, self.gaps(probing)
        limits = {
            "OutputFlag": int(self.request.details),
            "TimeLimit": np.inf if seconds is None else seconds,
            "Threads": config.threads or 0,
            "MIPGap": relative,
            "MIPGapAbs": absolute,
        }
        return DEFAULTS | limits | self.native_options(probing)

    def _read(self, model: Any, origins: Any, n_rows: int, log: str) -> Run:
        from gurobipy import GRB

        names = (name for name in dir(GRB.Status) if getattr(GRB.Status, name) == model.Status)
        outcome = next(names)
        fallback = Status.limit_reached if outcome.endswith("LIMIT") else Status.failed
        status, has_point = STATUSES.get(outcome, fallback), model.SolCount > 0
        priced = status is Status.optimal and not model.IsMIP and origins is not None
        priced = priced and self.numbers.products is None
        prices = [row.Pi for row in model.getConstrs()] if priced else None
        bounded = model.IsMIP or self.numbers.products is not None
        bound = getattr(model, "ObjBound", np.inf) if bounded else np.inf
        return Run(
            status,
            x=np.array(model.getAttr("X")) if has_point else None,
            objective=model.ObjVal if has_point else None,
            bound=bound if abs(bound) < GRB.INFINITY else None,
            duals=None if prices is None else np.bincount(origins, prices, n_rows).astype(float),
            iterations=int(model.IterCount),
            message=outcome.lower().replace("_", " "),
            log=log,
            undecided=outcome in ("UNBOUNDED", "INF_OR_UNBD"),
            nodes=int(model.NodeCount) if model.IsMIP else None,
            reason=REASONS.get(outcome, StopReason.iteration_limit),
        )
