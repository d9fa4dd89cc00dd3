"""Trees as a MILP. Each cut of an input has one binary, which all trees share, and each leaf that
can be reached has a share in [0, 1]. For each tree, and each cut k that it uses:

    Σ leaf = 1,        Σ_{leaves that end by k} leaf ≤ below_k,
                       Σ_{leaves that begin after k} leaf ≤ 1 − below_k.

This is Mišić's formulation, with the rows of Kim, Richard and Tawarmalani, which sum over the whole
tree and not over one split. A category's own binaries choose among its leaves in the same way.
Trees that split alike are merged first, so a tree here may stand for several of the model's.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import each_row
from optmlm.embedding.encodings.links import Bounded
from optmlm.embedding.encodings.own_model import (
    FeatureMap,
    OwnModelEncoding,
    reach,
    refusal,
    transformed,
)
from optmlm.embedding.encodings.tightening import tightened
from optmlm.embedding.encodings.trees.leaves import Leaves, Options, Quantities, reachable_leaves
from optmlm.embedding.encodings.trees.merging import merged
from optmlm.embedding.encodings.trees.steps import MOST_CELLS, steps
from optmlm.embedding.milp import Affine, Milp, dot, row_unit, sums
from optmlm.embedding.readers.plain import Trees
from optmlm.embedding.source import Source
from optmlm.embedding.tabulation.boxes import Boxes
from optmlm.embedding.tabulation.cells import Ask, Tabulation
from optmlm.embedding.tabulation.sampling import on_a_grid

LONGEST_ROWS = 16
"""Entries for each leaf and side, on average. Past that, running totals keep the rows short."""
MOST_HELD = 500_000
"""More cells along two axes are not kept, but made again whenever they are priced."""
MARGIN = 0.01
"""Of a quantity's range."""


class TreeEncoding(OwnModelEncoding):
    name, uses_limits = "trees", True

    @classmethod
    def takes(cls, source: Source, domain: Domain) -> bool:
        return isinstance(source.plain.core, Trees) and not refusal(source, domain)

    def add_scores(self, milp: Milp, x: Affine, domain: Domain) -> Bounded:
        found = [self._add_row(milp, own, domain, row) for row, own in each_row(milp, x, domain)]
        return Bounded.of_rows(found)

    def _add_row(
        self, milp: Milp, x: Affine, domain: Domain, row: int
    ) -> tuple[Affine, Floats, Floats]:
        quantities, options, weights, names = self._quantities(domain, row)
        leaves = reachable_leaves(self.core, quantities, options, np.zeros(1, np.intp))
        leaves = leaves.only(np.lexsort([leaves.nodes, leaves.trees]))
        values = self.core.values[leaves.nodes]
        lower, upper = _extremes(leaves, values)
        # A tree whose leaves all agree is a constant.
        varies = np.take((lower < upper).any(axis=1), leaves.trees)
        leaves, values = leaves.only(varies), (values - lower[leaves.trees])[varies]
        values[values < 1e-11 * values.max(axis=0, initial=0)] = 0  # leaves alike but for rounding
        t, n = dot(weights.T, x), len(domain.rows.numbers)
        categories = [slice(own.start - n, own.stop - n) for own in domain.rows.indicators.values()]
        leaves, values = merged(leaves, values, categories)

        cuts = [np.unique(each[np.isfinite(each)]) for each in leaves.until.T]
        leaf = _add_leaves(milp, leaves, t * quantities.density, x[n:])
        trees, of_leaf = np.unique(leaves.trees, return_inverse=True)
        milp.equal("one_leaf", trees.tolist(), sums(of_leaf, len(trees), leaf), 1)
        for q, name in enumerate(names):
            if len(cuts[q]):
                labels, below = _add_cuts(milp, name, t[[q]], quantities, q, cuts[q])
                for side, ends in (("left", leaves.until[:, q]), ("right", leaves.after[:, q])):
                    _add_side(milp, side, leaf, leaves.trees, ends, cuts[q], labels, below)
        for j, own in domain.rows.indicators.items():
            feature = self.space.features[j]
            allowed = leaves.options[:, own.start - n : own.stop - n]
            _add_options(milp, feature.name, feature.texts, leaf, leaves.trees, allowed, x[own])
        base = self.core.base + lower.sum(axis=0)
        least, most = (base + each.sum(axis=0) for each in _extremes(leaves, values))
        return dot(values.T, leaf) + base, least, most

    def _quantities(
        self, domain: Domain, row: int
    ) -> tuple[Quantities, Options, Floats, list[str]]:
        """The inputs, and then the features that several move. Also each one's weights and name."""
        rows, features = domain.rows, FeatureMap.probed(self.source, domain, row)
        n, moves = len(rows.numbers), features.slopes != 0
        owner = np.arange(len(moves))
        for own in rows.indicators.values():
            owner[own] = own.start
        movers = (owner[:, None] == owner).astype(int) @ moves > 0
        first = movers.argmax(axis=0) if len(moves) else np.zeros(moves.shape[1], np.intp)
        alone = (movers == (owner[:, None] == first)).all(axis=0) & moves.any(axis=0)
        mixed = np.flatnonzero(moves.any(axis=0) & ~alone)
        of_feature, slopes = (
            np.where(alone & (first < n), first, -1),
            features.slopes[:n].sum(axis=0),
        )
        of_feature[mixed], slopes[mixed] = n + np.arange(len(mixed)), 1
        constant = features.constant.copy()
        weights = np.c_[np.eye(len(moves), n), features.slopes[:, mixed]]
        integers = np.r_[domain.integers[row, :n], np.zeros(len(mixed), bool)]
        lower, upper = _ranges(domain, row, weights, integers)

        def features_at(_: Indices, q: Indices, values: Floats) -> Floats:
            points = np.tile(domain.origins([row]), (len(q), 1))
            points[q < n, q[q < n]] = values[q < n]
            found = transformed(self.source, rows, points, row)
            found[q >= n] = constant + values[q >= n, None]
            return found

        quantities = Quantities(
            self.core, constant[None], slopes, of_feature, lower, upper, integers, features_at
        )
        options = Options(features.at_options, (movers & alone)[n:], domain.upper[row, n:] > 0)
        names = rows.names[:n] + [f"feature {f}" for f in mixed]
        quantities.require_narrow(names)
        return quantities, options, weights, names

    def own_cells(self, ask: Ask, boxes: Boxes, domain: Domain) -> Tabulation | None:
        axes, rows = boxes.axes.inputs, domain.rows
        slopes = FeatureMap.probed(self.source, domain).slopes[axes]
        if not len(axes) or ((slopes != 0).sum(axis=0) > 1).any():
            return super().own_cells(ask, boxes, domain)
        distinct, alike = boxes.distinct(rows.alike)
        origins = distinct.lower.copy()
        origins[:, axes] = 0

        def features_at(cases: Indices, q: Indices, values: Floats) -> Floats:
            points = origins[cases]
            points[range(len(q)), axes[q]] = values
            return transformed(self.source, rows, points, distinct.rows[cases])

        quantities = Quantities(
            self.core,
            transformed(self.source, rows, origins, distinct.rows),
            slopes.sum(axis=0),
            np.where(slopes.any(axis=0), (slopes != 0).argmax(axis=0), -1),
            distinct.lower[:, axes],
            distinct.upper[:, axes],
            boxes.axes.integers,
            features_at,
        )
        quantities.require_narrow([rows.names[j] for j in axes])
        cases = np.arange(len(distinct))

        def tabulated(part: tuple[Indices, Floats, Floats]) -> Tabulation:
            """For the boxes of these cases, and for those that are like them."""
            own, ends, scores = part
            values = self.from_scores(scores)
            if "predicted" in self.in_use:  # only the library's own sums decide a tie
                best = np.sort(
                    np.c_[np.zeros((len(own), int(scores.shape[1] == 1))), scores], axis=1
                )
                if (tied := np.flatnonzero(best[:, -1] - best[:, -2] < 1e-6)).size:
                    points = distinct.ends(own[tied], ends[:, tied])[0]
                    values[tied] = ask(points, distinct.rows[own[tied]])
            counts = np.bincount(own, minlength=len(cases))[alike]
            box = np.arange(len(boxes)).repeat(counts)
            cell = np.arange(len(box)) + (own.searchsorted(alike, "right") - np.cumsum(counts))[box]
            ends = boxes.ends(box, ends[:, cell])
            return Tabulation.exact(ask, boxes.axes, boxes.rows[box], ends, values[cell, None])

        def every_cell() -> Iterator[Tabulation]:
            return map(tabulated, steps(self.core, quantities, cases))

        try:
            trial = [
                len(part[0]) for part in steps(self.core, quantities, cases[:: len(cases) // 2 + 1])
            ]
            if (count := np.mean(trial) * len(boxes)) > MOST_CELLS[len(axes)]:
                return None
            if len(axes) == 1 or count <= MOST_HELD:
                return Tabulation.joined(list(every_cell()))
        except OverflowError:
            return None
        return replace(on_a_grid(ask, boxes, 8).corners_only(), every_cell=every_cell)


def _ranges(domain: Domain, row: int, weights: Floats, integers: Any) -> tuple[Floats, Floats]:
    """Of the quantities, under the user's constraints. A margin keeps the LPs' rounding from
    deciding on which side of a threshold an end lies."""
    lower, upper = reach(domain, weights, [row])
    alone, margin = Milp(len(weights)), MARGIN * (upper - lower)
    t = dot(weights.T, alone.columns(np.arange(len(weights))))
    least, most = tightened(alone, t, lower[0], upper[0], domain, row, units=False)
    least, most = least - margin, most + margin
    least, most = np.where(integers, [np.floor(least), np.ceil(most)], [least, most])
    return np.maximum(least, lower), np.minimum(most, upper)


def _extremes(leaves: Leaves, values: Floats) -> list[Floats]:
    """Each tree's least values, and its greatest."""
    starts = np.flatnonzero(np.diff(leaves.trees, prepend=-1))
    return [each.reduceat(values, starts) for each in (np.minimum, np.maximum)]


def _members(groups: Indices, count: int) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups))
    )


def _add_leaves(milp: Milp, leaves: Leaves, lattice: Affine, choice: Affine) -> Affine:
    """Leaves of several trees that are the same box have one variable, under the first's name."""
    boxes = np.c_[leaves.after, leaves.until, leaves.options]
    _, first, alike = np.unique(boxes, axis=0, return_index=True, return_inverse=True)
    first, alike = np.unique(first[alike.ravel()], return_inverse=True)
    own = leaves.only(first)

    def reached(point: Floats) -> Any:
        at = np.round(lattice(point))
        inside = ((own.after < at) & (at <= own.until)).all(axis=1)
        return inside & (own.options | (choice(point) < 0.5)).all(axis=1)

    places = first - leaves.trees.searchsorted(own.trees)
    keys = zip(own.trees.tolist(), places.tolist(), strict=True)
    return milp.variables("leaf", keys, len(first), reached)[alike]


def _add_cuts(
    milp: Milp, name: str, t: Affine, quantities: Quantities, q: int, cuts: Floats
) -> tuple[list[Any], Affine]:
    """A binary for each cut, which is 1 where the quantity lies below it, and the cuts' labels."""
    density, unit = quantities.density[q], row_unit(quantities.widths[q])
    labels = [(name, float(f"{each:.12g}")) for each in cuts / density]
    below = milp.variables(
        "below", labels, len(cuts), lambda x: np.round(t(x) * density) <= cuts, binary=True
    )
    milp.at_most("in_order", labels[1:], below[:-1], below[1:])
    lower, upper = quantities.cell(0, q, np.r_[-np.inf, cuts], np.r_[cuts, np.inf])
    milp.at_most(
        "cell_begins", [name], (lower[-1] - dot(np.diff(lower)[None], below)) / unit, t / unit
    )
    milp.at_most(
        "cell_ends", [name], t / unit, (upper[-1] - dot(np.diff(upper)[None], below)) / unit
    )
    if t.matrix.nnz == 1 and t.matrix.data[0] == 1:
        milp.snaps.append(partial(_into_cell, int(t.matrix.indices[0]), below, lower, upper))
    return labels, below


def _into_cell(column: int, below: Affine, lower: Floats, upper: Floats, x: Floats) -> None:
    cell = int((below(x) < 0.5).sum())
    x[column] = np.clip(x[column], lower[cell], upper[cell])


def _add_side(
    milp: Milp,
    side: str,
    leaf: Affine,
    trees: Indices,
    ends: Floats,
    cuts: Floats,
    labels: list[Any],
    below: Affine,
) -> None:
    """`ends` has the cut at which each leaf ends or, for the right side, after which it begins."""
    bounded = np.flatnonzero(np.isfinite(ends))
    k = cuts.searchsorted(ends[bounded])
    # Each row sums its own leaves and those of the rows before it in its tree.
    rows, of_leaf = np.unique(
        trees[bounded] * len(cuts) + (k if side == "left" else len(cuts) - 1 - k),
        return_inverse=True,
    )
    tree, k = np.divmod(rows, len(cuts))
    k = k if side == "left" else len(cuts) - 1 - k
    own, every = sums(of_leaf, len(rows), leaf[bounded]), np.arange(len(rows))
    lengths = every - tree.searchsorted(tree) + 1

    def keys() -> Iterator[tuple[Any, ...]]:
        return ((int(each), *labels[cut]) for each, cut in zip(tree, k, strict=True))

    if (tree.searchsorted(tree, "right") - every)[of_leaf].sum() <= LONGEST_ROWS * len(bounded):
        earlier = np.arange(lengths.sum()) + (every + 1 - np.cumsum(lengths)).repeat(lengths)
        members = sparse.csr_array(
            (np.ones(len(earlier)), earlier, np.r_[0, np.cumsum(lengths)]), (len(rows),) * 2
        )
        total = dot(members, own)
    else:

        def running(x: Floats) -> Floats:
            totals = np.r_[0, np.cumsum(own(x))]
            return np.asarray(totals[1:] - totals[every + 1 - lengths])

        total = milp.variables(f"{side}_total", keys(), len(rows), running)
        milp.equal(f"{side}_adds_up", keys(), total, own + total[every - 1] * (lengths > 1))
    milp.at_most(side, keys(), total, below[k] if side == "left" else 1 - below[k])


def _add_options(
    milp: Milp,
    name: str,
    texts: list[str],
    leaf: Affine,
    trees: Indices,
    allowed: Any,
    choice: Affine,
) -> None:
    """For each set of values that a leaf has, the tree's leaves within it need one of them."""
    limited = np.flatnonzero((allowed != allowed.any(axis=0)).any(axis=1))
    sets = np.unique(np.c_[trees, allowed][limited], axis=0)
    if not len(sets):
        return
    tree, values = sets[:, 0], sets[:, 1:] > 0
    row, member = (
        _members(tree, trees.max() + 1).T @ _members(trees[limited], trees.max() + 1)
    ).nonzero()
    inside = (allowed[limited[member]] <= values[row]).all(axis=1)
    members = sparse.csr_array(
        (np.ones(inside.sum()), (row[inside], limited[member[inside]])), (len(sets), len(leaf))
    )
    keys = (
        (int(t), name, " or ".join(np.array(texts)[each]))
        for t, each in zip(tree, values, strict=True)
    )
    milp.at_most("among", keys, dot(members, leaf), dot(values.astype(float), choice))
