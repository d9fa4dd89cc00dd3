from .choice import solver_for as solver_for
from .outside import SOLVERS as SOLVERS
from .problem import Multilateration as Multilateration, multilateration as multilateration
from .protocol import BatchResult as BatchResult, LocateOptions as LocateOptions
