"""The leaves that can be reached once the known inputs are folded in, each as a box.

A split on a feature becomes a *cut* of the quantity that moves it: an input, or a sum of several.
Cuts lie between the points of a fine lattice, so that the cells on their two sides do not touch.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.readers.plain import Trees
from optmlm.errors import InputError

Mask = NDArray[np.bool_]
STEP, INSET = 3e-7, 1e-11
"""Of a quantity's range: the lattice's longest step, and how far a cell ends inside its last
lattice point, which may be the threshold itself."""
WIDEST = 1e4
"""Bounds may be this many times as far apart as the outermost thresholds."""


@dataclass(frozen=True, eq=False)
class Quantities:
    """For several cases, each feature as `constant` + its slope times its quantity."""

    trees: Trees
    constant: Floats
    """(cases, features)."""
    slopes: Floats
    of_feature: Indices
    """-1 where no quantity moves the feature."""
    lower: Floats
    upper: Floats
    """(cases, quantities)."""
    integers: Mask
    features_at: Callable[[Indices, Indices, Floats], Floats] | None = None
    """The model's own features, for cases in which one input each takes a value."""

    @cached_property
    def spans(self) -> Floats:
        """Over which each quantity's thresholds lie. It is ∞ where there are none."""
        spans = np.zeros(len(self.integers))
        for f in np.flatnonzero(self.of_feature >= 0):
            own = self.trees.threshold[(self.trees.feature == f) & (self.trees.subset < 0)]
            if len(own := np.unique(own[np.abs(own) < 1e30])):
                span = np.ptp(own) if len(own) > 2 else max(np.abs(own).max(), 1)
                q = self.of_feature[f]
                spans[q] = max(spans[q], span / abs(self.slopes[f]))
        return np.where(spans > 0, spans, np.inf)

    @cached_property
    def widths(self) -> Floats:
        """Of the bounds, unless those are generous: the lattice must still part the thresholds."""
        return np.asarray(np.minimum((self.upper - self.lower).max(axis=0), 10 * self.spans))

    def require_narrow(self, names: list[str]) -> None:
        """Past this, a solver's tolerances would pass for whole cells."""
        widths = (self.upper - self.lower).max(axis=0)
        for q in np.flatnonzero(widths > WIDEST * self.spans):
            raise InputError(
                f"The bounds of input {names[q]!r} are {widths[q]:.3g} apart, and the trees' "
                f"thresholds for it lie within {self.spans[q]:.3g}. Past those the prediction does "
                f"not change. Give it bounds at most {WIDEST * self.spans[q]:.0g} apart."
            )

    @cached_property
    def density(self) -> Floats:
        """Lattice points to the unit."""
        sizes = np.maximum(self.widths, 1e-7 * np.abs([self.lower, self.upper]).max(axis=(0, 1)))
        return np.where(
            self.integers, 1, 10 ** np.ceil(-np.log10(STEP * np.where(sizes, sizes, 1)))
        )

    def thresholds(self, cases: Indices, features: Indices, limits: Floats) -> Floats:
        """The greatest value of each quantity on the lower side of feature ≤ limit."""
        q, slopes, constant = (
            self.of_feature[features],
            self.slopes[features],
            self.constant[cases, features],
        )
        t = (limits - constant) / slopes
        t = np.where(slopes > 0, t, np.nextafter(t, -np.inf))
        if self.features_at is None or ((slopes == 1) & (constant == 0)).all():
            return t
        # On a bound or an integer, only the model's own rounding tells the side.
        marks = np.array(
            [
                self.lower[cases, q],
                self.upper[cases, q],
                np.where(self.integers[q], t.round(), np.inf),
            ]
        )
        near = np.abs(marks - t) <= 1e-12 * (np.abs(t) + self.widths[q])
        if (k := np.flatnonzero(near.any(axis=0))).size:
            mark = marks[near[:, k].argmax(axis=0), k]
            left = self.features_at(cases[k], q[k], mark)[range(len(k)), features[k]] <= limits[k]
            t[k] = np.where(left == (slopes[k] > 0), mark, np.nextafter(mark, -np.inf))
        return t

    def cut(self, q: Indices, thresholds: Floats) -> Floats:
        """The last lattice point at or below each threshold."""
        points = np.round(thresholds * self.density[q])
        return np.asarray(points - (points / self.density[q] > thresholds))

    def cell(self, cases: Indices | int, q: int, after: Floats, until: Floats) -> Floats:
        """The two ends of the cells between these cuts."""
        inset = 0 if self.integers[q] else INSET * self.widths[q] * (until - after > 1)
        ends = (after + 1) / self.density[q] + inset, until / self.density[q] - inset
        return np.asarray(np.clip(ends, self.lower[cases, q], self.upper[cases, q]))


@dataclass(frozen=True, eq=False)
class Options:
    """The values of the open categories, and the features that one category alone moves."""

    features: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """(options, features)."""
    owns: Mask = field(default_factory=lambda: np.empty((0, 0), bool))
    """Whether the option's category is what moves the feature."""
    allowed: Mask = field(default_factory=lambda: np.empty(0, bool))


@dataclass(frozen=True, eq=False)
class Leaves:
    cases: Indices
    trees: Indices
    nodes: Indices
    after: Floats
    until: Floats
    """(leaves, quantities): the cuts between which each lies, or ∓∞."""
    options: Mask
    """Those with which it can be reached."""

    def only(self, kept: Mask | Indices) -> "Leaves":
        return Leaves(*(each[kept] for each in vars(self).values()))


def reachable_leaves(
    trees: Trees, quantities: Quantities, options: Options, cases: Indices
) -> Leaves:
    count, n_trees = len(cases) * len(trees.roots), len(trees.roots)
    ends = np.full((count, len(quantities.integers)), np.inf)
    front = Leaves(
        cases.repeat(n_trees),
        np.tile(np.arange(n_trees), len(cases)),
        np.tile(trees.roots, len(cases)),
        -ends,
        ends,
        np.tile(options.allowed, (count, 1)),
    )
    moved = quantities.of_feature >= 0
    if len(options.allowed):
        moved |= options.owns.any(axis=0)
    found = []
    while len(front.nodes):
        nodes, going = front.nodes.copy(), np.arange(len(front.nodes))
        while len(going):  # through the splits that the known inputs decide
            features = trees.feature[nodes[going]]
            going = going[(features >= 0) & ~moved[features]]
            at = nodes[going]
            left = trees.goes_left(at, quantities.constant[front.cases[going], trees.feature[at]])
            nodes[going] = np.where(left, trees.left[at], trees.right[at])
        front.nodes[:] = nodes
        found.append(front.only(trees.feature[nodes] < 0))
        front = _children(trees, quantities, options, front.only(trees.feature[nodes] >= 0))
    return Leaves(*map(np.concatenate, zip(*(vars(each).values() for each in found), strict=True)))


def _children(trees: Trees, quantities: Quantities, options: Options, front: Leaves) -> Leaves:
    """Of the nodes whose splits the open inputs decide, where they can be reached."""
    count, features = len(front.nodes), trees.feature[front.nodes]
    both, reached = front.only(np.tile(np.arange(count), 2)), np.ones(2 * count, bool)
    both.nodes[:] = np.r_[trees.left[front.nodes], trees.right[front.nodes]]

    k = np.flatnonzero(quantities.of_feature[features] >= 0)
    cases, q = front.cases[k], quantities.of_feature[features[k]]
    t = quantities.thresholds(cases, features[k], trees.threshold[front.nodes[k]])
    rising = quantities.slopes[features[k]] > 0
    below, above = k + count * ~rising, k + count * rising
    reached[below], reached[above] = quantities.lower[cases, q] <= t, quantities.upper[cases, q] > t
    real = reached[below] & reached[above]
    below, above, q, cuts = below[real], above[real], q[real], quantities.cut(q[real], t[real])
    both.until[below, q] = np.minimum(both.until[below, q], cuts)
    both.after[above, q] = np.maximum(both.after[above, q], cuts)
    reached &= (both.after < both.until).all(axis=1)

    if (k := np.flatnonzero(quantities.of_feature[features] < 0)).size:
        own, values = options.owns[:, features[k]].T, options.features[:, features[k]].T
        left = trees.goes_left(front.nodes[k].repeat(own.shape[1]), values.ravel()).reshape(
            own.shape
        )
        for side, goes in ((k, left), (k + count, ~left)):
            both.options[side] &= goes | ~own
            reached[side] = (both.options[side] & own).any(axis=1)
    return both.only(reached)
