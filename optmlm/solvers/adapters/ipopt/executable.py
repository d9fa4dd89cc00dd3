"""IPOPT as an `ipopt` executable on the PATH."""

import re
from dataclasses import replace
from typing import Any

from optmlm.results import StopReason
from optmlm.solvers.adapters.ipopt.settings import options_for, proven
from optmlm.solvers.adapters.pyomo_session import PyomoSession
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.run import Run


class ExecutableSession(PyomoSession):
    factory_name = "ipopt"
    reads_suffixes = True
    reachable: float | None = None
    tuning: dict[str, Any] | None = None

    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        self.reachable = None
        run = super().run(probe, seconds)
        error = re.search(r"Overall NLP error\.+: +(\S+)", run.log or "")
        regularisations = re.findall(r"^ *\d+r? +(?:\S+ +){5}(\S+)", run.log or "", re.MULTILINE)
        if "becoming too small" not in run.message or not error or regularisations[-1:] != ["-"]:
            return run
        # A pure Newton step was too small to take, so it converged to the last digit. Pyomo drops
        # that point, so stop there on purpose.
        self.reachable = 2 * float(error[1])
        return super().run(probe, seconds)

    def retune(self, tuning: dict[str, Any]) -> None:
        self.tuning = tuning

    def options(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        options = options_for(self.form, self.request, self.tuning)
        if self.reachable:
            options |= {"tol": self.reachable, "dual_inf_tol": 1e20}
        return options if seconds is None else options | {"max_cpu_time": seconds}

    def interpret(self, run: Run, results: Any) -> Run:
        iterations = re.search(r"Number of Iterations\.+: (\d+)", run.log or "")
        last_line = re.search(r"EXIT: (.*?)\.?$", run.log or "", re.MULTILINE)
        message = last_line[1].lower() if last_line else run.message
        return replace(
            run,
            status=proven(run.status, self.form),
            iterations=int(iterations[1]) if iterations else None,
            message=message,
            reason=StopReason.time_limit if "time exceeded" in message else run.reason,
            approximate="acceptable" in message,
        )
