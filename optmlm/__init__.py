"""Predictions as optimization problems that you can read, edit, export and solve."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from optmlm.version import __version__ as __version__

if TYPE_CHECKING:
    from optmlm.config import load_config as load_config
    from optmlm.embedding import add_predictor as add_predictor
    from optmlm.errors import InputError as InputError
    from optmlm.errors import OptmlmError as OptmlmError
    from optmlm.errors import SolveError as SolveError
    from optmlm.evaluation import evaluate as evaluate
    from optmlm.graph import PottsClassifier as PottsClassifier
    from optmlm.mlm import MLMClassifier as MLMClassifier
    from optmlm.mlm import MLMRegressor as MLMRegressor
    from optmlm.persistence import load as load
    from optmlm.persistence import save as save
    from optmlm.problem import Problem as Problem
    from optmlm.problem import multilateration as multilateration
    from optmlm.results import Result as Result
    from optmlm.results import Status as Status
    from optmlm.solvers import SolverConfig as SolverConfig
    from optmlm.solvers import solve as solve

# Names load on first use, so that the command line starts without scikit-learn or Pyomo.
_HOMES = {
    "InputError": "errors",
    "MLMClassifier": "mlm",
    "MLMRegressor": "mlm",
    "OptmlmError": "errors",
    "PottsClassifier": "graph",
    "Problem": "problem",
    "Result": "results",
    "SolveError": "errors",
    "SolverConfig": "solvers",
    "Status": "results",
    "add_predictor": "embedding",
    "evaluate": "evaluation",
    "load": "persistence",
    "load_config": "config",
    "multilateration": "problem",
    "save": "persistence",
    "solve": "solvers",
}
_MODULES = ("datasets", "errors", "graph")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"optmlm.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'optmlm' has no attribute {name!r}")
    return getattr(import_module(f"optmlm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
