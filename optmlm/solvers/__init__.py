"""Outside solvers behind one protocol, for any Pyomo model."""

from typing import Any

from optmlm.solvers.config import SolveOptions, SolverConfig
from optmlm.solvers.solve import solve

__all__ = ["SolveOptions", "SolverConfig", "solve"]


def __getattr__(name: str) -> Any:
    if name != "ADAPTERS":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from optmlm.solvers.registry import ADAPTERS

    return ADAPTERS
