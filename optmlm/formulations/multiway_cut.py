"""The ground state of the Potts model with its labels clamped: a minimum multiway cut."""

from collections.abc import Mapping

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations.base import Algebra, Model


def build_multiway_cut(
    n_nodes: int,
    weights: Mapping[tuple[int, int], float],
    given: Mapping[int, int],
    sizes: Floats,
    relax: bool,
) -> Model:
    """Minimise Σ W_ij [s_i ≠ s_j], which is the Potts energy plus a constant.

    y[i, s] says that node i is of class s. `sizes` holds each class's least and greatest size.
    """
    import pyomo.environ as pyo

    m = pyo.ConcreteModel("potts_ground_state")
    m.N = pyo.RangeSet(0, n_nodes - 1, doc="nodes")
    m.S = pyo.RangeSet(0, len(sizes) - 1, doc="classes")
    m.E = pyo.Set(dimen=2, initialize=list(weights), doc="edges")
    m.W = pyo.Param(m.E, initialize=dict(weights), doc="edge weights")

    share = pyo.UnitInterval if relax else pyo.Binary
    m.y = pyo.Var(m.N, m.S, within=share, doc="1 where the node is of the class")
    m.cut = pyo.Var(m.E, m.S, bounds=(0, 1), doc="1 where the class ends at the edge")

    m.cut_weight = pyo.Objective(expr=pyo.quicksum(m.W[i, j] * m.cut[i, j, s] for i, j, s in m.cut))

    @m.Constraint(m.N)
    def one_class(m: Model, i: int) -> Model:
        return sum(m.y[i, s] for s in m.S) == 1

    @m.Constraint(m.E, m.S)
    def cut_if_apart(m: Model, i: int, j: int, s: int) -> Model:
        return m.cut[i, j, s] >= m.y[i, s] - m.y[j, s]

    @m.Constraint(list(given))
    def clamped(m: Model, i: int) -> Model:
        return m.y[i, given[i]] == 1

    @m.Constraint(np.flatnonzero(np.isfinite(sizes).any(axis=1)).tolist())
    def class_size(m: Model, s: int) -> Model:
        least, most = (side if np.isfinite(side) else None for side in sizes[s].tolist())
        return (least, sum(m.y[i, s] for i in m.N), most)

    return m


ALGEBRA = {
    "cut_weight": Algebra("sum of W[i,j] cut[i,j,s]", r"\sum_{ij,s} W_{ij}\,\mathit{cut}_{ij,s}"),
    "one_class": Algebra("sum over s of y[i,s] == 1", r"\sum_s y_{i,s} = 1"),
    "cut_if_apart": Algebra(
        "cut[i,j,s] >= y[i,s] - y[j,s]", r"\mathit{cut}_{ij,s} \ge y_{i,s} - y_{j,s}"
    ),
    "clamped": Algebra("y[i,label[i]] == 1", r"y_{i,\ell_i} = 1"),
    "class_size": Algebra(
        "least[s] <= sum over i of y[i,s] <= most[s]", r"l_s \le \sum_i y_{i,s} \le u_s"
    ),
}
