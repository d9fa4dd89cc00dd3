"""What every formulation provides.

Shapes: K anchors, S outputs, Q queries. Anchors are (K, S). Outputs come in G groups, each with
its own K distances: one group of S where the formulation is joint, else S groups of one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.results import Model, ProblemClass


class Optima(NamedTuple):
    """For each query, the chosen optimum and the range of all optima. Each is (Q, S)."""

    y: Floats
    lowest: Floats
    highest: Floats


ClosedForm = Callable[[Floats, Floats | None], Optima]
"""Solves (Q, K) distances. For one output, it also takes (Q, 2) bounds."""


CACHED_DISTANCES = 32_000


def in_pieces(solve: ClosedForm) -> ClosedForm:
    """The same, a few queries at a time, so that its passes over them stay in the cache."""

    def solve_all(distances: Floats, bounds: Floats | None = None) -> Optima:
        step = max(CACHED_DISTANCES // distances.shape[1], 1)
        if len(distances) <= step:
            return solve(distances, bounds)
        pieces = (slice(start, start + step) for start in range(0, len(distances), step))
        found = (solve(distances[p], None if bounds is None else bounds[p]) for p in pieces)
        return Optima(*map(np.concatenate, zip(*found, strict=True)))

    return solve_all


class Algebra(NamedTuple):
    """A family of rows, or the objective, in symbols."""

    text: str
    latex: str


class Certificate(Protocol):
    def restart(self, y: Floats) -> Floats | None:
        """Without constraints: a better start, or None if `y` is the optimum to report."""

    def curvature(self, y: Floats, directions: Floats) -> float:
        """Under convex constraints that allow these directions, a local optimum is the only
        global one if this is positive, and one of them if it is zero."""

    def starts(self) -> Floats:
        """Points from which a local solver reaches different minima."""


@dataclass(frozen=True)
class Formulation:
    """One way to say which point fits its distances best: a Pyomo model and its exact solution.

    Attributes:
        name: The name by which users ask for it.
        title: Its name in the papers.
        problem_class: The class of its model.
        description: That class in words, for messages.
        joint: Whether distances are measured in the joint space of all outputs.
        degree: Scaling anchors and distances by s scales the objective by s ** degree.
        build: Makes the Pyomo model, from (K, S) anchors and (G, K) distances.
        update: Points a built model at new (G, K) distances to the same anchors.
        closed_form: From one group's anchors, centred on zero, makes an exact solver for the
            (Q, K) distances of Q queries.
        misfit: Gives each anchor's term of the objective, from the true and the estimated distance.
        algebra: The formulas that are printed, by the name of the model's component.
        certificate: For a non-convex problem, makes the test of a local optimum from the anchors
            and the distances.
        cover: Widens a model's big-M box, from its anchors, its distances and any feasible point.
        distance_rows: For an LP, the constraints whose upper side moves with d[s, k], and in which
            direction.
        big_m_rows: The constraints that hold only within the box y_min ≤ y ≤ y_max.
    """

    name: str
    title: str
    problem_class: ProblemClass
    description: str
    joint: bool
    degree: int
    build: Callable[[Floats, Floats], Model]
    update: Callable[[Model, Floats, Floats], None]
    closed_form: Callable[[Floats], ClosedForm]
    misfit: Callable[[Floats, Floats], Floats]
    algebra: Mapping[str, Algebra]
    certificate: Callable[[Floats, Floats], Certificate] | None = None
    cover: Callable[[Model, Floats, Floats, Floats], None] | None = None
    distance_rows: tuple[tuple[str, int], ...] = ()
    big_m_rows: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Formulation {self.name!r}: {self.title}, {self.description}>"

    def groups(self, n_outputs: int) -> list[slice]:
        """The outputs that are located together: all if it is joint, and else each alone."""
        if self.joint:
            return [slice(0, n_outputs)]
        return [slice(s, s + 1) for s in range(n_outputs)]

    def objective(self, anchors: Floats, distances: Floats, y: Floats) -> Floats:
        """Its Q values at (Q, S) points, for (Q, G, K) distances, without a model or a solver."""
        total = np.zeros(len(y))
        for g, group in enumerate(self.groups(anchors.shape[1])):
            lengths = np.linalg.norm(y[:, None, group] - anchors[:, group], axis=2)
            total += self.misfit(lengths, distances[:, g]).sum(axis=1)
        return total


def usual_spread(rising: Floats) -> float:
    """How wide sorted values would lie if every gap were the usual one, so far values do not
    count. 0 if they are all the same."""
    gaps = rising[1:] - rising[:-1]
    gaps = np.sort(gaps[gaps > 1e-13 * np.abs(rising[1:])])
    return float(gaps[(len(gaps) - 1) // 2] * len(gaps)) if len(gaps) else 0.0


def indexed(values: Floats) -> dict[Any, float]:
    """Python floats by index, for a Pyomo Param."""
    return dict(zip(_indices(values.shape), values.ravel().tolist(), strict=True))


@lru_cache(8)
def _indices(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    return list(product(*map(range, shape)))
