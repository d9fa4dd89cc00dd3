"""One tag's position from measured ranges, under a robust, a squared or an absolute loss."""

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations.base import Algebra, Model, indexed

LONG, SHORT = 3.0, 4.5
"""How many σ too long or too short a range may be before the robust loss sets it aside. A
reflection only ever lengthens a range, so a short one needs more evidence."""


def build_ranging(
    anchors: Floats, ranges: Floats, sigma: Floats, loss: str, bounds: Floats, start: Floats
) -> Model:
    """Minimise Σ loss(e_k), where e_k = (d_k − ‖y − t_k‖) / σ_k. It is not convex.

    A lost range is NaN, and its index is not in K. All variables start at their best for `start`.
    """
    import pyomo.environ as pyo

    heard = np.flatnonzero(~np.isnan(ranges)).tolist()
    places = {key: value for key, value in indexed(anchors.T).items() if key[1] in heard}
    m = pyo.ConcreteModel("positioning")
    m.S = pyo.RangeSet(0, anchors.shape[1] - 1, doc="coordinates")
    m.K = pyo.Set(initialize=heard, doc="anchors that were heard")
    m.t = pyo.Param(m.S, m.K, initialize=places, doc="anchors' positions")
    m.d = pyo.Param(m.K, initialize=lambda _, k: ranges.item(k), mutable=True, doc="ranges")
    m.sigma = pyo.Param(m.K, initialize=lambda _, k: sigma.item(k), mutable=True, doc="noise")

    m.y = pyo.Var(
        m.S,
        bounds=lambda _, s: tuple(bounds[s].tolist()),
        initialize=lambda _, s: start.item(s),
        doc="the position; e[k] = (d[k] - |y - t[k]|) / sigma[k]",
    )

    @m.Expression(m.K)
    def e(m: Model, k: int) -> Model:
        return (m.d[k] - pyo.sqrt(sum((m.y[s] - m.t[s, k]) ** 2 for s in m.S))) / m.sigma[k]

    {"robust": _add_robust, "squared": _add_squared, "absolute": _add_absolute}[loss](m)
    return m


def _add_squared(m: Model) -> None:
    import pyomo.environ as pyo

    m.squared_misfit = pyo.Objective(expr=sum(m.e[k] ** 2 for k in m.K))


def _add_absolute(m: Model) -> None:
    import pyomo.environ as pyo

    m.w = pyo.Var(m.K, initialize=lambda m, k: abs(m.e[k]()), doc="misfit of each range")
    m.absolute_misfit = pyo.Objective(expr=sum(m.w[k] for k in m.K))

    @m.Constraint(m.K)
    def misfit_above(m: Model, k: int) -> Model:
        return m.w[k] >= m.e[k]

    @m.Constraint(m.K)
    def misfit_below(m: Model, k: int) -> Model:
        return m.w[k] >= -m.e[k]


def _add_robust(m: Model) -> None:
    """A range is kept at the price e², or set aside at a fixed one. The objective is linear in
    that choice, so it needs no binaries. Calling a short range long costs its shortfall too."""
    import pyomo.environ as pyo

    def choice(chosen: Model, doc: str) -> Model:
        return pyo.Var(m.K, bounds=(0, 1), initialize=lambda m, k: int(chosen(m.e[k]())), doc=doc)

    m.kept = choice(lambda e: -SHORT <= e <= LONG, "1 where the range counts")
    m.long = choice(lambda e: e > LONG, "1 where it is set aside as too long")
    m.short = choice(lambda e: e < -SHORT, "1 where it is set aside as too short")
    m.shortfall = pyo.Var(
        m.K,
        bounds=(0, None),
        initialize=lambda m, k: max(-m.e[k](), 0),
        doc="how far the range is too short",
    )

    m.robust_misfit = pyo.Objective(
        expr=sum(
            m.kept[k] * m.e[k] ** 2
            + m.long[k] * (LONG**2 + m.shortfall[k] ** 2)
            + m.short[k] * SHORT**2
            for k in m.K
        )
    )

    @m.Constraint(m.K)
    def one_choice(m: Model, k: int) -> Model:
        return m.kept[k] + m.long[k] + m.short[k] == 1

    @m.Constraint(m.K)
    def shortfall_above(m: Model, k: int) -> Model:
        return m.shortfall[k] >= -m.e[k]


_E_LATEX = r"e_k = (d_k - \lVert y - t_k \rVert) / \sigma_k"
ALGEBRA = {
    "squared_misfit": Algebra("sum over k of e[k]^2", rf"\sum_k e_k^2,\ {_E_LATEX}"),
    "absolute_misfit": Algebra("sum over k of w[k]", rf"\sum_k w_k,\ {_E_LATEX}"),
    "misfit_above": Algebra("w[k] >= e[k]", r"w_k \ge e_k"),
    "misfit_below": Algebra("w[k] >= -e[k]", r"w_k \ge -e_k"),
    "robust_misfit": Algebra(
        f"sum over k of kept[k] e[k]^2 + long[k] ({LONG**2:g} + shortfall[k]^2) + "
        f"{SHORT**2:g} short[k]",
        rf"\sum_k \mathit{{kept}}_k e_k^2 + \mathit{{long}}_k ({LONG**2:g} + "
        rf"\mathit{{shortfall}}_k^2) + {SHORT**2:g}\,\mathit{{short}}_k,\ {_E_LATEX}",
    ),
    "one_choice": Algebra(
        "kept[k] + long[k] + short[k] == 1",
        r"\mathit{kept}_k + \mathit{long}_k + \mathit{short}_k = 1",
    ),
    "shortfall_above": Algebra("shortfall[k] >= -e[k]", r"\mathit{shortfall}_k \ge -e_k"),
}
