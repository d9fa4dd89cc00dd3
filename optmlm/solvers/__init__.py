"""Outside solvers behind one protocol, for any Pyomo model."""

from pkgutil import resolve_name
from typing import Any

from optmlm.solvers.config import SolveOptions, SolverConfig
from optmlm.solvers.registry import ADAPTERS, check_names
from optmlm.solvers.solve import solve

_RELEASED_HERE = {
    "Locations": "protocol:BatchResult",
    "Locator": "protocol:Locator",
    "Request": "protocol:LocateOptions",
    "SOLVERS": "choice:SOLVERS",
    "Solver": "protocol:Solver",
    "choose_for_formulation": "choice:choose_for_formulation",
    "solve_model": "edited:solve_model",
}
__all__ = ["ADAPTERS", "SolveOptions", "SolverConfig", "check_names", "solve", *_RELEASED_HERE]


def __getattr__(name: str) -> Any:
    if name not in _RELEASED_HERE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"optmlm.problem.locating.{_RELEASED_HERE[name]}")
