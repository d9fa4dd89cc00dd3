"""Released modules that now live elsewhere, and stay importable under their old names."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_SAME_NAME = {
    ("", "_utils."): "arrays files progress",
    ("graph.", "graph.methods."): "anneal balance baselines beta_rules mean_field warm_start",
    ("mlm.", "mlm.fitting."): "least_squares output_distances references selection tuning",
    ("mlm.", "mlm.prediction."): "batches quantiles solutions",
    ("solvers.", "solvers.adapters."): "by_name cbc glpk gurobi highs pyomo_session scip",
    ("solvers.", "solvers.compile."): "standard_form",
    ("solvers.", "problem.locating."): "builtin outside",
}
HOMES = {
    "optmlm.embedding": "optmlm.decision.smooth",
    "optmlm.graph.exact": "optmlm.graph.ground_state",
    "optmlm.graph.neighbours": "optmlm.graph.knn.neighbours",
    "optmlm.graph_datasets": "optmlm.datasets.points",
    "optmlm.solvers.base": "optmlm.solvers",  # a pickled problem names its Request
    "optmlm.solvers.ipopt": "optmlm.solvers.adapters.ipopt.adapter",
} | {
    f"optmlm.{old}{name}": f"optmlm.{new}{name}"
    for (old, new), names in _SAME_NAME.items()
    for name in names.split()
}


class MovedModules:
    """An import hook, which answers an old name with the very module at the new one."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in HOMES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(HOMES[module.__name__])
