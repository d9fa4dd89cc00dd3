"""What an outside solver declares about itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from optmlm.results import ProblemClass
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.session import Session


class Adapter(ABC):
    name: str
    solves = frozenset({ProblemClass.LP, ProblemClass.MILP})
    local = False
    """Whether it descends from a start to a local optimum. Its sessions can then `retune`."""
    how_to_install: str

    @abstractmethod
    def version(self) -> str | None:
        """None if the solver is not installed."""

    @abstractmethod
    def check_options(self, options: Mapping[str, Any]) -> None:
        """Raise InputError for a native option that the solver would not honour."""

    @abstractmethod
    def open(self, form: MatrixForm, request: SolveOptions) -> Session: ...
