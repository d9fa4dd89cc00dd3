"""The user's bounds and linear constraints on the targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations.base import Formulation, Model

SIDES = ("lower", "upper")


@dataclass(frozen=True, eq=False)
class Restrictions:
    """bounds[s, 0] ≤ y_s ≤ bounds[s, 1], and sides[i, 0] ≤ matrix[i]·y ≤ sides[i, 1]."""

    targets: Sequence[str]
    bounds: Floats
    matrix: Floats
    sides: Floats
    names: Sequence[str]

    @property
    def couple(self) -> bool:
        """Whether the outputs must be solved together."""
        return len(self.matrix) > 0

    @property
    def exist(self) -> bool:
        return self.couple or bool(np.isfinite(self.bounds).any())

    def within(self, bounds: Floats) -> "Restrictions":
        """With one query's own bounds as well."""
        return replace(self, bounds=intersection(self.bounds, bounds))

    def only(self, outputs: slice) -> "Restrictions":
        """For a group of outputs that no row ties to the others."""
        return Restrictions(
            self.targets[outputs],
            self.bounds[outputs],
            self.matrix[:, outputs],
            self.sides,
            self.names,
        )

    def scaled(self, centre: Floats, scale: float) -> "Restrictions":
        """For v = (y − centre) / scale, with the largest coefficient of each row 1."""
        matrix = self.matrix
        sizes = np.abs(matrix).max(axis=1, keepdims=True)
        sizes[sizes == 0] = 1
        return Restrictions(
            self.targets,
            (self.bounds - centre[:, None]) / scale,
            matrix / sizes,
            (self.sides - (matrix @ centre)[:, None]) / (scale * sizes),
            self.names,
        )

    def as_rows(self) -> tuple[list[str], Floats, Floats, Floats]:
        """Each one's name and coefficients, and the lower and the upper sides."""
        names = [f"{side} bound of {target!r}" for side in SIDES for target in self.targets]
        identity, free = np.eye(len(self.targets)), np.full(len(self.targets), np.inf)
        return (
            [*names, *self.names],
            np.vstack([identity, identity, self.matrix]),
            np.r_[self.bounds[:, 0], -free, self.sides[:, 0]],
            np.r_[free, self.bounds[:, 1], self.sides[:, 1]],
        )

    def free_directions(self) -> Floats:
        """An orthonormal basis of the moves that the equalities allow."""
        from scipy.linalg import null_space

        pinned = np.eye(len(self.targets))[self.bounds[:, 0] == self.bounds[:, 1]]
        equalities = np.vstack([pinned, self.matrix[self.sides[:, 0] == self.sides[:, 1]]])
        return np.asarray(null_space(equalities))

    def feasible_point(self, near: Floats) -> Floats | None:
        if not self.couple:
            return np.asarray(np.clip(near, *self.bounds.T))
        from scipy.optimize import milp

        _, rows, lower, upper = self.as_rows()
        shifted = np.hstack([rows, -rows]), lower - rows @ near, upper - rows @ near
        moves = milp(np.ones(2 * len(near)), constraints=shifted).x
        return None if moves is None else near + moves[: len(near)] - moves[len(near) :]

    def ranges(self) -> Floats:
        """(targets, 2): the least and the greatest value that each target can take."""
        from scipy.optimize import milp

        rows, found = self.as_rows()[1:], self.bounds.copy()
        for s, side in np.ndindex(found.shape):
            direction = (1 - 2 * side) * np.eye(len(found))[s]
            if (result := milp(direction, bounds=(-np.inf, np.inf), constraints=rows)).success:
                found[s, side] = result.x[s]
        return found

    def add_rows(self, m: Model) -> None:
        import pyomo.environ as pyo

        lower, upper = (np.flatnonzero(np.isfinite(side)).tolist() for side in self.bounds.T)
        m.y_lower = pyo.Param(lower, initialize=0.0, mutable=True)
        m.y_upper = pyo.Param(upper, initialize=0.0, mutable=True)

        @m.Constraint(lower)
        def lower_bound(m: Model, s: int) -> Model:
            return m.y[s] >= m.y_lower[s]

        @m.Constraint(upper)
        def upper_bound(m: Model, s: int) -> Model:
            return m.y[s] <= m.y_upper[s]

        @m.Constraint(range(len(self.matrix)))
        def target_constraint(m: Model, i: int) -> Model:
            body = sum(a * m.y[s] for s, a in enumerate(self.matrix[i].tolist()))
            low, high = (side if np.isfinite(side) else None for side in self.sides[i].tolist())
            return body == low if low is not None and low == high else (low, body, high)

    def update(
        self, m: Model, formulation: Formulation, anchors: Floats, distances: Floats
    ) -> None:
        """Set the bounds in a model with these rows, and widen any big-M box to cover them."""
        for side, values in zip((m.y_lower, m.y_upper), self.bounds.T.tolist(), strict=True):
            side.store_values({s: values[s] for s in side})
        if formulation.cover and (point := self.feasible_point(anchors.mean(axis=0))) is not None:
            formulation.cover(m, anchors, distances, point)


def intersection(bounds: Floats, others: Floats) -> Floats:
    lower, upper = np.maximum(bounds, others)[..., 0], np.minimum(bounds, others)[..., 1]
    return np.stack([lower, upper], axis=-1)
