"""What an outside solver declares about itself, and how to ask its program or package."""

import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from shutil import which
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


def ask(program: str, *arguments: str) -> str:
    command = [program, *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.stdout


@cache
def installed_version(name: str) -> str:
    return version(name)


def package_version(name: str) -> str | None:
    return None if find_spec(name) is None else f"{name} {installed_version(name)}"


def version_of(program: str, flag: str) -> str | None:
    path = which(program)
    return None if path is None else _version_at(path, flag)


@cache
def _version_at(path: str, flag: str) -> str:
    number = re.search(r"\d+(\.\d+)+", ask(path, flag))
    return number[0] if number else "unknown version"


def printed_bound(text: str) -> float:
    """A lower bound from a log, less what its last digit may have been rounded up by."""
    return float(text) - 10.0 ** int(Decimal(text).as_tuple().exponent) / 2
