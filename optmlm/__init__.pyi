from . import datasets as datasets, errors as errors, graph as graph
from .config import load_config as load_config
from .decision import (
    add_predictor as add_predictor,
    optimize as optimize,
    pareto_front as pareto_front,
    suggest as suggest,
)
from .errors import InputError as InputError, OptmlmError as OptmlmError, SolveError as SolveError
from .evaluation import evaluate as evaluate
from .graph import PottsClassifier as PottsClassifier
from .mlm import MLMClassifier as MLMClassifier, MLMRegressor as MLMRegressor
from .persistence import load as load, save as save
from .positioning import locate as locate
from .problem import Problem as Problem, multilateration as multilateration
from .results import Result as Result, Status as Status, StopReason as StopReason
from .solvers import SolverConfig as SolverConfig, solve as solve
from .surrogate import Surrogate as Surrogate
from .version import __version__ as __version__
