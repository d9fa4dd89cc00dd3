"""`nlp`: the original Minimal Learning Machine's multilateration (the LPMLM paper's Eq. 4)."""

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations.base import Algebra, Formulation, Optima, indexed
from optmlm.results import Model, ProblemClass

ROUNDING = 1e-12
STATIONARY = 1e-8
"""A local solver's point is stationary if its gradient is this small, relative to the data."""


def build_nlp(anchors: Floats, distances: Floats) -> Model:
    """MLM: minimise Σ (‖y − t_k‖² − d_k²)². It is not convex."""
    import pyomo.environ as pyo

    m = pyo.ConcreteModel("mlm")
    m.S = pyo.RangeSet(0, anchors.shape[1] - 1, doc="outputs")
    m.K = pyo.RangeSet(0, anchors.shape[0] - 1, doc="reference points")
    m.t = pyo.Param(m.S, m.K, initialize=indexed(anchors.T), doc="reference outputs")
    m.d = pyo.Param(m.K, initialize=0.0, mutable=True, doc="estimated distances")

    m.y = pyo.Var(m.S, doc="the prediction")
    update_nlp(m, anchors, distances)

    @m.Expression(m.K)
    def squared_distance(m: Model, k: int) -> Model:
        return sum((m.y[s] - m.t[s, k]) ** 2 for s in m.S)

    m.total_misfit = pyo.Objective(
        expr=sum((m.squared_distance[k] - m.d[k] ** 2) ** 2 for k in m.K)
    )
    return m


def update_nlp(m: Model, anchors: Floats, distances: Floats) -> None:
    m.d.store_values(dict(enumerate(distances[0].tolist())), check=False)
    # Start from the centroid, never from an earlier query's answer.
    m.y.set_values(dict(enumerate(anchors.mean(axis=0).tolist())))


class Quartic:
    """The objective in the principal axes of the anchors, where its global minimum is cheap.

    With u_k = t_k − t̄, v = y − t̄, c_k = ‖u_k‖² − d_k², A = (2/K) UᵀU + mean(c) I and g = Uᵀc/K,
    v is a global minimiser exactly when (‖v‖² I + A) v = g and μ = ‖v‖² + λ_min(A) ≥ 0.
    In A's eigenvectors that reads v_i = g_i / (μ + gap_i), with gap_i = λ_i − λ_min.
    """

    def __init__(self, anchors: Floats) -> None:
        self.centre = anchors.mean(axis=0)
        offsets = anchors - self.centre
        spreads, self.axes = np.linalg.eigh(2 * offsets.T @ offsets / len(anchors))
        self.least_spread = spreads[0]
        self.thinnest = spreads - spreads[0] <= ROUNDING * spreads[-1]
        self.gaps = np.where(self.thinnest, 0, spreads - spreads[0])
        self.weights = np.column_stack([np.ones(len(anchors)), offsets @ self.axes]) / len(anchors)
        self.anchor_moments = (offsets**2).sum(axis=1) @ self.weights
        thickness, width = np.abs(offsets @ self.axes[:, 0]).max(), np.abs(offsets).max()
        self.noise = ROUNDING * (thickness + width / 100)

        # Mirror solutions differ only along the thinnest axes. The tie-break takes the lowest
        # first output that they can move.
        thin_axes = self.axes * self.thinnest
        self.mirror_reach = np.linalg.norm(thin_axes, axis=1)
        first = np.argmax(self.mirror_reach > 1e-6)
        self.downwards = -thin_axes[first] / self.mirror_reach[first]

    def coefficients(self, distances: Floats) -> tuple[Floats, Floats, Floats]:
        """λ_min(A), g and the size of the data, for each query."""
        moments = np.square(distances) @ self.weights
        size = np.sqrt(self.anchor_moments[0] + moments[:, :1])
        c = self.anchor_moments - moments
        g = c[:, 1:]
        # Rounding must not choose between mirror solutions.
        g[self.thinnest & (np.abs(g) <= self.noise * size**2)] = 0
        return c[:, :1] + self.least_spread, g, size

    def __call__(self, distances: Floats, bounds: Floats | None = None) -> Optima:
        least, g, size = self.coefficients(distances)
        shift = self._secular_root(least, g)
        v = _ratio(g, shift + self.gaps)
        # The hard case: at μ = 0 the optima form a sphere in the thinnest axes.
        shortfall = -least - (v**2).sum(axis=1, keepdims=True)
        radius = np.sqrt(np.where(shift == 0, np.maximum(shortfall, 0), 0))
        middle = self.centre + v @ self.axes.T
        y, reach = middle + radius * (self.axes @ self.downwards), radius * self.mirror_reach
        if bounds is None:
            return Optima(y, middle - reach, middle + reach)
        wells = _bounded_wells(y - self.centre, least, g, size, bounds - self.centre)
        lowest, highest = (self.centre + well for well in wells)
        return Optima(lowest, lowest, highest)

    def _secular_root(self, least: Floats, g: Floats) -> Floats:
        """The μ ≥ 0 with ‖v(μ)‖² + λ_min = μ, or 0 if there is none.

        The difference of the two sides is convex and falling, so Newton's method from a lower
        bound rises to the root and never passes it.
        """
        longest = np.sqrt(np.maximum(-least, 0) + np.cbrt(np.abs(g).sum(1, keepdims=True)) ** 2)
        shift = (_ratio(np.abs(g), longest) - self.gaps).max(axis=1, keepdims=True)
        shift = np.maximum(shift, least)
        while True:
            squares = _ratio(g, shift + self.gaps) ** 2
            excess = squares.sum(axis=1, keepdims=True) + least - shift
            slope = 1 + 2 * _ratio(squares, shift + self.gaps).sum(axis=1, keepdims=True)
            step = excess / slope
            rising = step > 4 * np.finfo(float).eps * shift
            if not rising.any():
                return shift
            shift = np.where(rising, shift + step, shift)


def _bounded_wells(
    v: Floats, a: Floats, g: Floats, size: Floats, bounds: Floats
) -> tuple[Floats, Floats]:
    """For one output, the lowest and highest optimum within bounds. The slope is v³ + av − g, so
    besides the global minimum v there is at most one other, and the answer is one of them, clipped.
    """
    spread = -3 * v**2 - 4 * a
    other = np.where(spread > 0, -(v + np.sign(v) * np.sqrt(np.maximum(spread, 0))) / 2, v)
    wells = np.clip(np.sort(np.hstack([v, other])), bounds[:, :1], bounds[:, 1:])
    values = wells**4 / 4 + a * wells**2 / 2 - g * wells
    advantage = (values[:, 1:] - values[:, :1]) / np.where(size > 0, size**4, 1)
    low, high = wells[:, :1], wells[:, 1:]
    return np.where(advantage >= -ROUNDING, low, high), np.where(advantage > ROUNDING, low, high)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, where 0 / 0 is 0."""
    return top / np.where(bottom == 0, 1, bottom)


class GlobalTest:
    """`Quartic`'s conditions, as a test of a local solver's point for one query."""

    def __init__(self, anchors: Floats, distances: Floats) -> None:
        self.quartic = Quartic(anchors)
        least, g, size = self.quartic.coefficients(distances[None])
        self.least, self.g, self.size = least.item(), g[0], size.item() or 1.0

    def restart(self, y: Floats) -> Floats | None:
        """`y` with its part in the thinnest axes turned to the better side and, at a saddle,
        lengthened. None if that changes nothing and `y` is stationary."""
        quartic = self.quartic
        v = (y - quartic.centre) @ quartic.axes
        thick, thin, pull = v * ~quartic.thinnest, v * quartic.thinnest, self.g * quartic.thinnest
        side = pull / np.linalg.norm(pull) if pull.any() else quartic.downwards
        better = thick + side * np.sqrt(max(thin @ thin, -self.least - thick @ thick))
        gradient = (v @ v + self.least + quartic.gaps) * v - self.g
        stationary = np.linalg.norm(gradient) <= STATIONARY * self.size**3
        if stationary and np.linalg.norm(better - v) <= 1e-6 * self.size:
            return None
        return quartic.centre + quartic.axes @ better

    def curvature(self, y: Floats, directions: Floats) -> float:
        """A move δ from v adds the gradient's share, a square, and 2K δᵀ(‖v‖² I + A) δ."""
        quartic = self.quartic
        moves, v = quartic.axes.T @ directions, y - quartic.centre
        gap = np.linalg.eigvalsh(moves.T * quartic.gaps @ moves).min(initial=np.inf)
        return float((v @ v + self.least + gap) / self.size**2)

    def starts(self) -> Floats:
        steps = 2 * self.size * self.quartic.axes.T
        return self.quartic.centre + np.vstack([-steps, steps])


def misfit_nlp(lengths: Floats, distances: Floats) -> Floats:
    return (lengths**2 - distances**2) ** 2


FORMULATION = Formulation(
    name="nlp",
    title="MLM",
    problem_class=ProblemClass.NLP,
    description="a non-convex NLP",
    joint=True,
    degree=4,
    build=build_nlp,
    update=update_nlp,
    closed_form=Quartic,
    misfit=misfit_nlp,
    algebra={
        "total_misfit": Algebra(
            "sum over k of (sum over s of (y[s] - t[s,k])^2 - d[k]^2)^2",
            r"\sum_k \left( \lVert y - t_k \rVert^2 - d_k^2 \right)^2",
        )
    },
    certificate=GlobalTest,
)
