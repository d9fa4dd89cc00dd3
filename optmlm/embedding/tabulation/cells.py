"""A function of one or two numbers for each row, as boxes with its exact values at their corners.

Within a cell the function is taken to be a mixture of the corners, give or take the cell's error.
So a row's choice is one cell and a mixture in it, and the LP relaxation is the corners' hull.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats, Indices, distinct

Ask = Callable[[Floats, Indices], Floats]
"""The results at points, each for its row."""
Mask = NDArray[np.bool_]

FINEST = 2.0**-20
"""No cell is cut below this share of its axis."""


@dataclass(frozen=True, eq=False)
class Axes:
    """The inputs along which a cell may extend. It is flat in the others."""

    inputs: Indices
    widths: Floats
    integers: Mask

    def __len__(self) -> int:
        return len(self.inputs)

    def stencil(self, places: int = 2) -> Indices:
        """Each combination of places along the axes: (places ** axes, axes)."""
        return np.array(list(product(range(places), repeat=len(self))), np.intp)

    def spanned(self, stops: Floats) -> Floats:
        """(boxes, combinations, inputs), from the stops (places, boxes, inputs) of each box."""
        stencil = self.stencil(len(stops))
        points = np.repeat(stops[0][:, None], len(stencil), axis=1)
        for places, j in zip(stencil.T, self.inputs, strict=True):
            points[:, :, j] = stops[places, :, j].T
        return points

    def weights(self, shares: Floats) -> Floats:
        """Of the corners, at these shares (..., axes) of the way along a box."""
        ahead = shares[..., None, :]
        return np.asarray(np.where(self.stencil(), ahead, 1 - ahead).prod(axis=-1))

    def divisible(self, lower: Floats, upper: Floats) -> Mask:
        shortest = np.where(self.integers, 1, FINEST * self.widths)
        return np.asarray((upper - lower)[..., self.inputs] > shortest)


@dataclass(frozen=True, eq=False)
class Tabulation:
    ask: Ask
    axes: Axes
    rows: Indices
    """Of each cell, rising. Every row has a cell."""
    corners: Floats
    """(cells, corners, the inputs and then the results). The first corner is the lowest."""
    errors: Floats
    """(cells, results): the estimate of how far the function may lie from the mixtures."""
    every_cell: Callable[[], Iterator["Tabulation"]] | None = None
    """If the cells here are only a sample: all of them, exact, for some rows at a time."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        rows, corners, errors = (
            np.concatenate([getattr(each, name) for each in parts])
            for name in ("rows", "corners", "errors")
        )
        table = replace(parts[0], rows=rows, corners=corners, errors=errors)
        return table if (np.diff(rows) >= 0).all() else table.only(np.argsort(rows, kind="stable"))

    @classmethod
    def exact(
        cls, ask: Ask, axes: Axes, rows: Indices, ends: Floats, values: Floats | None = None
    ) -> Self:
        """For a function that is linear in each box. `ends` is (2, cells, inputs)."""
        points = axes.spanned(ends)
        values = _asked(ask, points, rows) if values is None else values
        values = np.broadcast_to(values, (*points.shape[:2], values.shape[2]))
        corners = np.concatenate([points, values], axis=2)
        return cls(ask, axes, rows, corners, np.zeros((len(rows), values.shape[2])))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_inputs(self) -> int:
        return int(self.corners.shape[2] - self.errors.shape[1])

    @property
    def lower(self) -> Floats:
        return self.corners[:, 0, : self.n_inputs]

    @property
    def upper(self) -> Floats:
        return self.corners[:, -1, : self.n_inputs]

    @cached_property
    def starts(self) -> Indices:
        """Each row's first cell."""
        return np.flatnonzero(np.diff(self.rows, prepend=-1))

    @cached_property
    def _counts(self) -> Indices:
        return np.diff(self.starts, append=len(self))

    @cached_property
    def ranges(self) -> Floats:
        """How much each input and result varies over all rows, or else its size."""
        columns = np.moveaxis(self.corners[:: max(len(self) // 20_000, 1) | 1], 2, 0)
        return np.array([np.ptp(each) or np.abs(each).max() or 1.0 for each in columns])

    @cached_property
    def unresolved(self) -> Mask:
        """Which cells' errors are as large as their rises, so that their shape is unknown."""
        values = self.corners[:, :, self.n_inputs :]
        rises = np.abs(values[:, 1:] - values[:, :1]).max(axis=1, initial=0)
        return np.asarray((self.errors > 0.4 * rises).any(axis=1))

    @property
    def twisted(self) -> Mask:
        """Which cells' corners lie in no plane, so that their mixtures are more than a function."""
        signs = (-1.0) ** self.axes.stencil().sum(axis=1) * (len(self.axes) > 1)
        return np.asarray((np.abs(signs @ self.corners) > 1e-9 * self.ranges).any(axis=1))

    def by_cell(self, by_row: NDArray[Any]) -> NDArray[Any]:
        return by_row.repeat(self._counts, axis=0)

    def weighed(self, weights: Floats) -> tuple[Floats, Floats]:
        """With each row's weights on its inputs and results: the sums at the corners, as
        (corners, cells), and each cell's error in that."""
        sums, errors = np.zeros(self.corners.shape[1::-1]), np.zeros(len(self))
        for j in np.flatnonzero(weights.any(axis=0)):
            own = weights[0, j] if np.ptp(weights[:, j]) == 0 else self.by_cell(weights[:, j])
            sums += self.corners[:, :, j].T * own
            if j >= self.n_inputs:
                errors += self.errors[:, j - self.n_inputs] * np.abs(own)
        return sums, errors

    def only(self, cells: Mask | Indices) -> Self:
        kept = self.rows[cells], self.corners[cells], self.errors[cells]
        return replace(self, rows=kept[0], corners=kept[1], errors=kept[2])

    def corners_only(self) -> Self:
        """With each distinct corner as a cell of its own."""
        _, count, width = self.corners.shape
        rows, points = self.rows.repeat(count), self.corners.reshape(-1, width)
        kept, _ = distinct(np.c_[rows, points])
        corners, errors = (
            points[kept, None].repeat(count, 1),
            np.zeros((len(kept), self.errors.shape[1])),
        )
        return replace(self, rows=rows[kept], corners=corners, errors=errors)

    def with_cheapest(self, prices: Floats, count: int) -> tuple[Self, Floats]:
        """For a sample: with each row's `count` cheapest cells, and each row's least cost."""
        assert self.every_cell is not None
        parts, least = [self], np.full(len(prices), np.inf)
        for part in self.every_cell():
            rows, kept = part.rows[part.starts], []
            costs = part.weighed(prices[rows])[0].min(axis=0)
            np.minimum.at(least, rows, np.minimum.reduceat(costs, part.starts))
            for start, own in zip(part.starts, np.split(costs, part.starts[1:]), strict=True):
                kept.append(start + np.argpartition(own, min(count, len(own) - 1))[:count])
            parts.append(cast(Self, part.only(np.sort(np.concatenate(kept)))))
        return self.joined(parts), least

    def least(self, by_cell: Floats) -> Indices:
        """For each row, its first cell with the least of these numbers."""
        lowest = np.minimum.reduceat(by_cell, self.starts)
        hits = np.flatnonzero(by_cell == self.by_cell(lowest))
        return hits[np.searchsorted(hits, self.starts)]

    def distances(self, points: Floats) -> Floats:
        """From each cell to the point of its row, in the inputs' ranges."""
        own = points[self.rows, : self.n_inputs]
        outside = np.maximum(self.lower - own, own - self.upper).clip(0)
        return np.asarray(outside @ (1 / self.ranges[: self.n_inputs]))

    def shares(self, points: Floats) -> Floats:
        """How far along each cell's axes its point lies."""
        lower, upper = self.lower[:, self.axes.inputs], self.upper[:, self.axes.inputs]
        along = (points[:, self.axes.inputs] - lower) / np.where(upper > lower, upper - lower, 1)
        return np.asarray(along.clip(0, 1))

    def mixtures(self, points: Floats) -> Floats:
        """Of each cell's corners, at its point."""
        return np.asarray((self.axes.weights(self.shares(points))[:, None] @ self.corners)[:, 0])

    def divided(self, cells: Mask, at: Floats | None = None) -> Self:
        """With these cells cut along each axis, in the middle or at their rows' points.

        What the model says at the new corners shows the old cell's error, and so the new ones'.
        """
        axes, n = self.axes, self.n_inputs
        cells = cells.copy()
        cells[cells] = axes.divisible(self.lower[cells], self.upper[cells]).any(axis=1)
        if not cells.any():
            return self
        old = self.only(cells)
        middle = (old.lower + old.upper) / 2 if at is None else at[old.rows, :n]
        middle = middle.clip(old.lower, old.upper)
        along = np.where(axes.integers, np.floor(middle[:, axes.inputs]), middle[:, axes.inputs])
        cut = axes.divisible(old.lower, old.upper) & (along > old.lower[:, axes.inputs])
        cut &= along < old.upper[:, axes.inputs]
        middle[:, axes.inputs] = np.where(cut, along, old.upper[:, axes.inputs])

        stencil, shares = axes.stencil(3), old.shares(middle)
        points, new = axes.spanned(np.stack([old.lower, middle, old.upper])), (stencil == 1).any(1)
        places = np.where(stencil == 1, shares[:, None], stencil / 2)
        values = axes.weights(places) @ old.corners[:, :, n:]
        asked = _asked(self.ask, points[:, new], old.rows)
        missed = np.abs(asked - values[:, new]).max(axis=1)
        values[:, new] = asked
        rises = np.ptp(values, axis=1)
        errors = np.maximum(error_after_halving(missed, rises), old.errors / 8 * (rises > 0))
        errors = errors if at is None else np.maximum(errors, old.errors)

        children = (axes.stencil()[:, None] + axes.stencil()) @ 3 ** np.arange(len(axes))[::-1]
        parent, child = np.nonzero(((axes.stencil() == 0) | cut[:, None]).all(axis=2))
        corners = np.concatenate([points, values], axis=2)[parent[:, None], children[child]]
        # One good middle may be luck, where a steep rise happens to be centred on it.
        steep = (old.errors > rises / 2)[parent] * 0.45 * np.ptp(corners[:, :, n:], axis=1)
        errors = np.maximum(errors[parent], steep)
        last = ~axes.divisible(corners[:, 0, :n], corners[:, -1, :n]).any(axis=1, keepdims=True)
        slight = errors < 1e-13 * self.ranges[n:]
        errors = np.where(last | slight, 0, errors)

        copies = np.ones(len(self), np.intp)
        copies[cells] = np.bincount(parent)
        finer, fresh = self.only(np.arange(len(self)).repeat(copies)), cells.repeat(copies)
        finer.corners[fresh], finer.errors[fresh] = corners, errors
        return finer

    def within(self, tolerance: float, most_cells: int) -> Self:
        """With errors below this share of the results' ranges, as far as the cells allow."""
        table = self
        while len(table) < most_cells:
            coarse = (table.errors > tolerance * self.ranges[self.n_inputs :]).any(axis=1)
            if len(table) == len(table := table.divided(np.asarray(coarse))):
                break
        return table

    def with_input(self, by_cell: Floats) -> Self:
        """With one more input, in which each cell is flat, and which the function ignores."""
        corners, ask = np.insert(self.corners, self.n_inputs, by_cell[:, None], axis=2), self.ask
        return replace(self, ask=lambda points, rows: ask(points[:, :-1], rows), corners=corners)

    def with_unit_axis(self) -> Self:
        """With one more input, which the function ignores, and which spans 0 to 1 in each cell."""
        table, axes = self.with_input(np.zeros(len(self))), self.axes
        corners = table.corners.repeat(2, axis=1)
        corners[:, 1::2, self.n_inputs] = 1
        more = map(np.append, vars(axes).values(), (self.n_inputs, 1.0, False))
        return replace(table, axes=Axes(*more), corners=corners)

    def with_results(self, more: Ask, errors: Floats | None = None) -> Self:
        """With more results, which are functions of a row's inputs and results."""
        ask, n, rest = self.ask, self.n_inputs, self.every_cell

        def with_them(points: Floats, rows: Indices) -> Floats:
            both = np.hstack([points, ask(points, rows)])
            return np.hstack([both[:, n:], more(both, rows)])

        def all_with_them() -> Iterator[Tabulation]:
            return (part.with_results(more) for part in (rest() if rest else ()))

        values = _asked(more, self.corners, self.rows)
        errors = np.zeros_like(values[:, 0]) if errors is None else errors
        corners, errors = np.dstack([self.corners, values]), np.hstack([self.errors, errors])
        return replace(
            self, ask=with_them, corners=corners, errors=errors, every_cell=rest and all_with_them
        )

    def with_products(self, left: Indices, right: Indices) -> Self:
        """With more results, each the product of two of the inputs and results."""
        a, b = self.corners[:, :, left], self.corners[:, :, right]
        known = np.pad(self.errors, [(0, 0), (self.n_inputs, 0)])
        errors = (np.abs(a).max(axis=1) + known[:, left]) * known[:, right]
        errors += np.abs(b).max(axis=1) * known[:, left]
        # Along an axis, a product of two linear functions sags by a quarter of their rises.
        for ends in self.axes.stencil().T.astype(bool):
            rises = [np.abs(each[:, ends] - each[:, ~ends]).max(axis=1) for each in (a, b)]
            errors += rises[0] * rises[1] / 4
        return self.with_results(lambda both, _: both[:, left] * both[:, right], errors)


def error_after_halving(missed: Floats, rises: Floats) -> Floats:
    """From how far a function is from its chord in the middle, and how much it varies in all.
    Halving quarters a smooth function's error and leaves a jump's, and both are then doubled."""
    return missed * np.where(missed > rises / 4, 2, 0.5)


def _asked(ask: Ask, points: Floats, rows: Indices) -> Floats:
    """For points (cells, some, inputs)."""
    n_cells, some, n_inputs = points.shape
    values = ask(points.reshape(n_cells * some, n_inputs), rows.repeat(some))
    return values.reshape(n_cells, some, values.shape[1])
