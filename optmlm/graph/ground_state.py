"""The Potts energy as an optimization problem, to print, write, constrain and solve."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.errors import SolveError, unknown
from optmlm.formulations.base import Algebra, Model
from optmlm.formulations.multiway_cut import ALGEBRA, build_multiway_cut
from optmlm.formulations.restriction_input import read_bounds
from optmlm.graph.inputs import LabelledGraph, Labels, labelled_graph
from optmlm.problem import Problem
from optmlm.results import Result, Status, StopReason
from optmlm.solvers import SolverConfig, solve
from optmlm.solvers.run import Deadline

WHOLE = 1e-6
SPAN = 100


def ground_state(
    graph: Any,
    labels: Labels = "label",
    *,
    relax: bool = False,
    class_sizes: Any = None,
    weight: str | None = "weight",
) -> "GroundState":
    """State the labelling that cuts the least edge weight as an optimization problem.

    Args:
        graph: A networkx graph, or a sparse matrix of weights.
        labels: A node attribute's name, or a mapping {node: label}.
        relax: Whether to state the LP relaxation in place of the MILP.
        class_sizes: Bounds on each class's number of nodes: (least, most) for all, or by label.
        weight: The edge attribute that holds the weight, which is 1 where it is absent.

    Returns:
        The problem, to print, write, edit or solve.

    Examples:
        >>> import networkx as nx
        >>> from optmlm.graph import ground_state
        >>> chain = nx.Graph()
        >>> chain.add_weighted_edges_from([("a", "b", 3), ("b", "c", 1), ("c", "d", 2)])
        >>> problem = ground_state(chain, {"a": "left", "d": "right"})
        >>> problem.labels().to_dict()
        {'a': 'left', 'b': 'left', 'c': 'right', 'd': 'right'}
    """
    checked = labelled_graph(graph, labels, weight)
    names = [str(label) for label in checked.classes]
    if isinstance(class_sizes, Mapping):
        class_sizes = {str(label): pair for label, pair in class_sizes.items()}
        if strangers := sorted(class_sizes.keys() - names):
            raise unknown("class", strangers[0], names, " among the class sizes")
    return GroundState(checked, read_bounds(class_sizes, names)[0], relax)


class GroundState(Problem):
    """The problem that `ground_state` returns. In its model, y[i, s] puts node i in class s.

    Args:
        graph: The checked graph, with its labels.
        sizes: The least and the most nodes of each class.
        relax: Whether y may be fractional.

    Attributes:
        nodes: The nodes, in the order of i.
        classes: The classes, in the order of s.

    Examples:
        >>> import networkx as nx
        >>> from optmlm.graph import ground_state
        >>> chain = nx.Graph()
        >>> chain.add_weighted_edges_from([("a", "b", 3), ("b", "c", 1), ("c", "d", 2)])
        >>> problem = ground_state(chain, {"a": "left", "d": "right"})
        >>> problem.solve().objective
        1.0
    """

    def __init__(self, graph: LabelledGraph, sizes: Floats, relax: bool) -> None:
        self._graph, self._sizes, self._relax = graph, sizes, relax
        self.nodes, self.classes = graph.nodes, graph.classes
        self._edges = sparse.triu(graph.weights, format="coo")

    def solve(self, solver: str | SolverConfig | None = None) -> Result:
        """Find a cheapest cut. Among equally cheap ones, any one is returned.

        Args:
            solver: A solver's name or its settings. None chooses one.

        Returns:
            The result, whose `y` is y[i, s] row by row, and whose objective is the weight cut.
        """
        config = SolverConfig.of(solver or "auto")
        if self.taken:
            return solve(self.model, config)
        unit, deadline = float(self._edges.data.max(initial=0)) or 1.0, Deadline(config.time_limit)
        while True:
            result = self._solve_in(unit, config)
            # Tolerances hide weights far below the unit, so a light cut is solved for again.
            if result.status is not Status.optimal or not 0 < result.objective < unit / SPAN:
                return result
            if (seconds := deadline.seconds_left()) == 0:
                return replace(
                    result,
                    status=Status.limit_reached,
                    message="time limit reached",
                    reason=StopReason.time_limit,
                )
            unit, config = result.objective, replace(config, time_limit=seconds)

    def _solve_in(self, unit: float, config: SolverConfig) -> Any:
        config = replace(config, abs_gap=config.abs_gap and config.abs_gap / unit)
        # No optimum cuts an edge that is far heavier than a cut we have seen.
        result = solve(self._build(np.minimum(self._edges.data, SPAN**2 * unit) / unit), config)
        # The costs were capped and scaled, so its prices are not the user's.
        result = replace(
            result, bound=result.bound and result.bound * unit, duals=None, reduced_costs=None
        )
        if result.y is None:
            return result
        shares, edges = result.y.reshape(len(self.nodes), -1), self._edges
        apart = np.abs(shares[edges.row] - shares[edges.col]).sum(axis=1) / 2
        return replace(result, objective=float(edges.data @ np.where(apart > WHOLE, apart, 0)))

    def labels(self, result: Result | None = None) -> pd.Series:
        """Read each node's label from a result.

        Args:
            result: What `solve` returned. Without it, the problem is solved now.

        Returns:
            The labels by node. One is missing where the relaxation is fractional, or where nothing
                decides: at a node that no label reaches, unless sizes are bounded or the model may
                have been edited.
        """
        result = result or self.solve()
        if result.y is None:
            raise SolveError(f"There are no labels: {result.status} ({result.message}).")
        shares = result.y.reshape(len(self.nodes), len(self.classes))
        decided = shares.max(axis=1) >= 1 - WHOLE
        if not self.taken and not np.isfinite(self._sizes).any():
            decided &= np.isin(np.arange(len(shares)), self._graph.reachable)
        found = pd.Series(self.classes.take(shares.argmax(axis=1)), self.nodes, name="label")
        return found if decided.all() else found.astype(object).where(decided, None)

    def _build(self, costs: Floats | None = None) -> Model:
        graph, edges = self._graph, self._edges
        ends = zip(edges.row.tolist(), edges.col.tolist(), strict=True)
        weights = dict(zip(ends, (edges.data if costs is None else costs).tolist(), strict=True))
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
            "Both count from 0. `optmlm transduce` lists the nodes in that order.",
        ]
