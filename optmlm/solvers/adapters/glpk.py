"""`glpk`: LPs and MILPs, by the `glpsol` executable."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from optmlm.errors import InputError, unknown
from optmlm.results import Status, StopReason
from optmlm.solvers.adapters.base import Adapter, ask, printed_bound, version_of
from optmlm.solvers.adapters.pyomo_session import PyomoSession
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.run import Deadline, Run, total_effort
from optmlm.solvers.session import Session

# Pyomo reads several of these outcomes as "other".
REASONS = {
    "TIME LIMIT EXCEEDED": StopReason.time_limit,
    "MIP GAP TOLERANCE REACHED": StopReason.gap_limit,
}
INFEASIBLE = re.compile("NO (PRIMAL |INTEGER )?FEASIBLE SOLUTION")


class Glpk(Adapter):
    name = "glpk"
    how_to_install = "Put 'glpsol' on the PATH: on Debian, apt install glpk-utils."

    def version(self) -> str | None:
        return version_of("glpsol", "--version")

    def check_options(self, options: Mapping[str, Any]) -> None:
        for name, value in options.items():
            known = re.findall(r"^ +(?:-\w+(?: \w+)?, )?--(\w+)", ask("glpsol", "--help"), re.M)
            if name not in known:
                raise unknown("option", name, known, " for solver 'glpk'")
            if name in ("min", "max"):
                raise InputError(f"Option {name!r} overrules the model. Set the objective's sense.")
            # A flag that takes no value is written name = "".
            if ask("glpsol", f"--{name}", *str(value).split(), "--version").count("\n") < 3:
                raise InputError(f"Solver 'glpk' refuses {value!r} for option {name!r}.")

    def open(self, form: MatrixForm, request: SolveOptions) -> Session:
        if request.config.abs_gap:
            raise InputError("Solver 'glpk' has no absolute gap. Use rel_gap.")
        return GlpkSession(form, request)


class GlpkSession(PyomoSession):
    factory_name = "glpk"

    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        """GLPK prunes within 1e-7 of the whole objective, so a large one is moved towards 0."""
        if probe is not None or self.request.config.rel_gap or not self.form.integers.any():
            return super().run(probe, seconds)
        deadline, offset = Deadline(seconds), self.numbers.offset
        run = self._shifted(offset, seconds) if abs(offset) > 1e3 else super().run(None, seconds)
        costs = np.abs(self.numbers.cost[self.form.integers])
        if run.status is not Status.optimal or run.objective is None:
            return run
        if abs(run.objective - offset) < 1e6 * costs[costs > 0].min(initial=np.inf):
            return run
        again = self._shifted(run.objective, deadline.seconds_left())
        return total_effort(again if again.status is Status.optimal else run, [run, again])

    def _shifted(self, by: float, seconds: float | None) -> Run:
        session = self.on(replace(self.numbers, offset=self.numbers.offset - by))
        assert isinstance(session, PyomoSession)
        session.rescaled = self.rescaled
        run = PyomoSession.run(session, None, seconds)
        objective, bound = (None if v is None else v + by for v in (run.objective, run.bound))
        return replace(run, objective=objective, bound=bound)

    def options(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        config = self.request.config
        options: dict[str, Any] = {"nointopt": "", "nopresol": ""}  # they bend rows by 1e-5
        if self.rescaled:
            options["noscale"] = ""  # its own scaling would undo ours, and drown the small costs
            options["mir"] = ""  # without these cuts, a few dozen fixed charges take it hours
        if seconds is not None:
            options["tmlim"] = math.ceil(seconds)
        if config.rel_gap and not probing:
            options["mipgap"] = config.rel_gap
        return options | self.users_options

    def interpret(self, run: Run, results: Any) -> Run:
        log = run.log or ""
        if counts := re.findall(r"^\+.*\((\d+); (\d+)\)$", log, re.MULTILINE):
            run = replace(run, nodes=sum(map(int, counts[-1])))  # open and closed
        for words, reason in REASONS.items():
            if words in log:
                bounds = re.findall(r"mip = .* >= +(-?\d\S*)", log)
                run = replace(run, bound=printed_bound(bounds[-1]) if bounds else None)
                return run.stopped(reason, words.lower())
        if found := INFEASIBLE.search(log):
            return replace(run, status=Status.infeasible, message=found[0].lower())
        if re.search("NO DUAL FEASIBLE|UNBOUNDED", log):
            return replace(run, status=Status.failed, undecided=True)
        return run
