"""`lp`: the LPMLM linear program, as Pereira and Souza Júnior print it."""

import numpy as np

from optmlm.arrays import Floats
from optmlm.formulations.base import ClosedForm, Formulation, Model, Optima, ProblemClass, indexed


def build_lp(anchors: Floats, distances: Floats) -> Model:
    """LPMLM: minimise Σ w_k subject to z_k ≥ |y − t_k| and w_k ≥ |z_k − d_k|, for each output.

    Nothing holds z_k down to |y − t_k|, so the value is Σ max(0, |y − t_k| − d_k): a relaxation
    of Σ ||y − t_k| − d_k|.
    """
    import pyomo.environ as pyo

    m = pyo.ConcreteModel("lpmlm")
    m.S = pyo.RangeSet(0, anchors.shape[1] - 1, doc="outputs")
    m.K = pyo.RangeSet(0, anchors.shape[0] - 1, doc="reference points")
    m.t = pyo.Param(m.S, m.K, initialize=indexed(anchors.T), doc="reference outputs")
    m.d = pyo.Param(
        m.S, m.K, initialize=indexed(distances), mutable=True, doc="estimated distances"
    )

    m.w = pyo.Var(m.S, m.K, doc="misfit at each reference")
    m.z = pyo.Var(m.S, m.K, doc="bound on the distance to each reference")
    m.y = pyo.Var(m.S, doc="the prediction")

    m.total_misfit = pyo.Objective(expr=pyo.quicksum(m.w.values()))

    @m.Constraint(m.S, m.K)
    def distance_above(m: Model, s: int, k: int) -> Model:
        return m.z[s, k] >= m.y[s] - m.t[s, k]

    @m.Constraint(m.S, m.K)
    def distance_below(m: Model, s: int, k: int) -> Model:
        return m.z[s, k] >= -m.y[s] + m.t[s, k]

    @m.Constraint(m.S, m.K)
    def misfit_over(m: Model, s: int, k: int) -> Model:
        return m.w[s, k] >= m.z[s, k] - m.d[s, k]

    @m.Constraint(m.S, m.K)
    def misfit_under(m: Model, s: int, k: int) -> Model:
        return m.w[s, k] >= -m.z[s, k] + m.d[s, k]

    return m


def update_lp(m: Model, anchors: Floats, distances: Floats) -> None:
    m.d.store_values(indexed(distances), check=False)


def interval_ends(t: Floats, distances: Floats) -> Floats:
    """The 2K numbers t_k ± max(d_k, 0) of each query."""
    n_anchors = len(t)
    ends = np.empty((len(distances), 2 * n_anchors))
    reach = np.maximum(distances, 0, out=ends[:, n_anchors:])
    np.subtract(t, reach, out=ends[:, :n_anchors])
    reach += t
    return ends


def closed_form_lp(anchors: Floats) -> ClosedForm:
    """The slope starts at −K and rises by 1 at each interval end, so the optima fill the gap
    between the K-th and the (K+1)-th smallest end. The tie-break is its midpoint."""
    t = anchors[:, 0]

    def solve(distances: Floats) -> Optima:
        ends = interval_ends(t, distances)
        ends.partition(len(t), axis=1)
        lowest = ends[:, : len(t)].max(axis=1, keepdims=True)
        highest = ends[:, [len(t)]]
        return Optima((lowest + highest) / 2, lowest, highest)

    return solve


def misfit_lp(lengths: Floats, distances: Floats) -> Floats:
    return np.maximum(lengths - distances, 0)


FORMULATION = Formulation(
    name="lp",
    problem_class=ProblemClass.LP,
    description="an LP",
    joint=False,
    degree=1,
    build=build_lp,
    update=update_lp,
    closed_form=closed_form_lp,
    misfit=misfit_lp,
)
