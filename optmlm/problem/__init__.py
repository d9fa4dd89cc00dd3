"""One optimization problem, to read, edit, write and solve."""

from optmlm.problem.locating import Multilateration, multilateration
from optmlm.problem.problem import Problem

__all__ = ["Multilateration", "Problem", "multilateration"]
