"""`glpk`: LPs and MILPs, by the `glpsol` executable."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from optmlm.errors import InputError, unknown
from optmlm.results import Status
from optmlm.solvers.adapters.base import Adapter
from optmlm.solvers.adapters.programs import ask, version_of
from optmlm.solvers.adapters.pyomo_session import PyomoSession
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.session import Run, Session

# Pyomo reads several of these outcomes as "other".
VERDICTS = {
    "TIME LIMIT EXCEEDED": Status.limit_reached,
    "MIP GAP TOLERANCE REACHED": Status.limit_reached,
    "NO PRIMAL FEASIBLE SOLUTION": Status.infeasible,
    "NO INTEGER FEASIBLE SOLUTION": Status.infeasible,
    "NO FEASIBLE SOLUTION": Status.infeasible,
}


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
            # A flag that takes no value is written name = "".
            if ask("glpsol", f"--{name}", *str(value).split(), "--version").count("\n") < 3:
                raise InputError(f"Solver 'glpk' refuses {value!r} for option {name!r}.")

    def open(self, form: StandardForm, request: SolveOptions) -> Session:
        if request.config.abs_gap:
            raise InputError("Solver 'glpk' has no absolute gap. Use rel_gap.")
        return GlpkSession(form, request)


class GlpkSession(PyomoSession):
    factory_name = "glpk"

    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        """GLPK prunes within 1e-7 of the whole objective, so a large constant must not reach it."""
        offset, exact = self.numbers.offset, not self.request.config.rel_gap
        if not (probe is None and exact and abs(offset) > 1e3 and self.form.integers.any()):
            return super().run(probe, seconds)
        run = self.on(replace(self.numbers, offset=0.0)).run(None, seconds)
        objective, bound = (None if v is None else v + offset for v in (run.objective, run.bound))
        return replace(run, objective=objective, bound=bound)

    def options(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        config = self.request.config
        options: dict[str, Any] = {"nointopt": "", "nopresol": ""}  # they bend rows by 1e-5
        if seconds is not None:
            options["tmlim"] = math.ceil(seconds)
        if config.rel_gap and not probing:
            options["mipgap"] = config.rel_gap
        return options | config.options_for("glpk")

    def interpret(self, run: Run, results: Any) -> Run:
        log = run.log or ""
        if counts := re.findall(r"^\+.*\((\d+); (\d+)\)$", log, re.MULTILINE):
            run = replace(run, nodes=sum(map(int, counts[-1])))  # open and closed
        for verdict, status in VERDICTS.items():
            if verdict in log:
                bounds = re.findall(r"mip = .* [<>]= +(-?\d\S*)", log)
                bound = self.form.sign * float(bounds[-1]) if bounds else None
                return replace(run, status=status, message=verdict.lower(), bound=bound)
        if re.search("NO DUAL FEASIBLE|UNBOUNDED", log):
            return replace(run, status=Status.failed, undecided=True)
        return run
