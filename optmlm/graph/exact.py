"""The Potts energy as an optimization problem, to print, write, constrain and solve."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from optmlm.arrays import Floats
from optmlm.errors import SolveError
from optmlm.formulations.base import Algebra, Model
from optmlm.formulations.multiway_cut import ALGEBRA, build_multiway_cut
from optmlm.formulations.restriction_input import read_bounds
from optmlm.graph.inputs import LabelledGraph, Labels, labelled_graph
from optmlm.problem import Problem
from optmlm.results import Result
from optmlm.solvers import SolverConfig, solve

WHOLE = 1e-6


def ground_state(
    graph: Any,
    labels: Labels = "label",
    *,
    relax: bool = False,
    class_sizes: Any = None,
    weight: str | None = "weight",
) -> "GroundState":
    """The labelling that cuts the least edge weight, as a MILP or, with `relax`, as an LP.

    `class_sizes` bounds each class's number of nodes: (least, most) for all, or by label.
    """
    checked = labelled_graph(graph, labels, weight)
    if isinstance(class_sizes, Mapping):
        class_sizes = {str(label): pair for label, pair in class_sizes.items()}
    sizes = read_bounds(class_sizes, [str(label) for label in checked.classes])[0]
    return GroundState(checked, sizes, relax)


class GroundState(Problem):
    """Its model has y[i, s], where i is a position in `nodes` and s one in `classes`."""

    def __init__(self, graph: LabelledGraph, sizes: Floats, relax: bool) -> None:
        self._graph, self._sizes, self._relax = graph, sizes, relax
        self.nodes, self.classes = graph.nodes, graph.classes

    def solve(self, solver: str | SolverConfig | None = None) -> Result:
        """`result.y` is y[i, s] row by row. Among equally cheap cuts, any one is returned."""
        config = SolverConfig.of(solver or "auto")
        if self._taken:
            return solve(self.model, config)
        unit = float(self._graph.weights.data.max(initial=0)) or 1.0
        config = replace(config, abs_gap=config.abs_gap and config.abs_gap / unit)
        result = solve(self._build(unit), config)
        objective, bound = (each and each * unit for each in (result.objective, result.bound))
        return replace(result, objective=objective, bound=bound)

    def labels(self, result: Result | None = None) -> pd.Series:
        """By node. Missing where the relaxation is fractional, or where nothing decides: at a node
        that no label reaches, unless sizes are bounded or the model may have been edited."""
        result = result or self.solve()
        if result.y is None:
            raise SolveError(f"There are no labels: {result.status} ({result.message}).")
        shares = result.y.reshape(len(self.nodes), len(self.classes))
        decided = shares.max(axis=1) >= 1 - WHOLE
        if not self._taken and not np.isfinite(self._sizes).any():
            decided &= np.isin(np.arange(len(shares)), self._graph.reachable)
        found = pd.Series(self.classes.take(shares.argmax(axis=1)), self.nodes, name="label")
        return found if decided.all() else found.astype(object).where(decided, None)

    def _build(self, unit: float = 1.0) -> Model:
        graph, edges = self._graph, sparse.triu(self._graph.weights, format="coo")
        ends = zip(edges.row.tolist(), edges.col.tolist(), strict=True)
        weights = dict(zip(ends, (edges.data / unit).tolist(), strict=True))
        given = {int(i): int(graph.given[i]) for i in graph.labelled}
        return build_multiway_cut(len(self.nodes), weights, given, self._sizes, self._relax)

    def _title(self) -> str:
        return f"Potts ground state, {len(self.nodes):,} nodes, {len(self.classes):,} classes"

    def _algebra(self) -> Mapping[str, Algebra]:
        return ALGEBRA

    def _header(self) -> list[str]:
        return [
            f"optmlm: {self._title()}.",
            "y(i_s) is 1 where node i, in the graph's order, is of class s, in sorted order.",
        ]
