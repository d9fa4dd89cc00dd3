"""IPOPT as an `ipopt` executable on the PATH."""

import re
from dataclasses import replace
from typing import Any

from optmlm.results import Status
from optmlm.solvers.ipopt import options_for, proven
from optmlm.solvers.pyomo_session import PyomoSession
from optmlm.solvers.session import Run


class ExecutableSession(PyomoSession):
    factory_name = "ipopt"

    def options(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        options = options_for(self.form, self.request)
        return options if seconds is None else options | {"max_cpu_time": seconds}

    def interpret(self, run: Run, results: Any) -> Run:
        iterations = re.search(r"Number of Iterations\.+: (\d+)", run.log or "")
        last_line = re.search(r"EXIT: (.*?)\.?$", run.log or "", re.MULTILINE)
        at_last_digit = last_line is not None and "becoming too small" in last_line[1].lower()
        return replace(
            run,
            status=proven(Status.optimal if at_last_digit else run.status, self.form),
            iterations=int(iterations[1]) if iterations else None,
            message=last_line[1].lower() if last_line else run.message,
        )
