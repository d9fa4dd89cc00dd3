"""Outside solvers behind one protocol, for any Pyomo model."""

from optmlm.solvers.config import SolveOptions, SolverConfig
from optmlm.solvers.solve import solve

__all__ = ["SolveOptions", "SolverConfig", "solve"]
