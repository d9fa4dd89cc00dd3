"""Blocks of tuning rows, and the distances within each, with the way back for a gradient."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.fitting.adaptive.transforms import Warps, hats_for
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.kernel import InputLogs

Parameters = dict[str, Floats]

TYPICAL_DIFFERENCE = {1: 1.13, 2: 2.0}
"""E|a − b| ** power, for standard normal a and b."""
SCATTERED_ROWS = 200
WHOLE_ROWS = 1000
"""Up to so many tuning rows form one block, and then the likelihood is exact."""


class TuningRows:
    """The tuning rows, and what all designs and targets compute from their inputs alone."""

    def __init__(
        self,
        sample: Sample,
        quantities: NDArray[np.bool_],
        origins: Indices,
        logs: InputLogs | None = None,
    ) -> None:
        self.logs, sample = logs, replace(sample, inputs=logs(sample.inputs)) if logs else sample
        self.hats = hats_for(sample.inputs, quantities)
        # On these rows a hat is an indicator, but for rounding.
        hats = self.hats.appended(sample.inputs)[:, len(origins) :].round()
        self.sample = replace(sample, inputs=np.hstack([sample.inputs, hats]))
        self.warps = warps = Warps(self.sample.inputs, np.pad(quantities, (0, hats.shape[1])))
        # One column's hats count as a column of their own.
        groups = np.unique(self.hats.columns, return_inverse=True)[1]
        self.origins = origins = np.r_[origins, origins.max() + 1 + groups]
        self.noise = sample.weights.mean() / sample.weights
        plain = warps.warped(warps.slopes(np.zeros(len(origins)), np.zeros(len(warps.columns))))
        self.size = float(plain.var(axis=0).sum()) or 1.0
        self.whole = self.block(np.arange(len(sample))) if len(sample) <= WHOLE_ROWS else None

    def block(self, members: Indices) -> "Block":
        return Block(members, self.sample.inputs[members], self.warps.binary)


class Block:
    """Some of the tuning rows. The likelihood looks at the pairs within a block, and no others."""

    def __init__(self, members: Indices, inputs: Floats, binary: NDArray[np.bool_]) -> None:
        self.members, self.inputs, self.binary = members, inputs, binary

    @cached_property
    def signs(self) -> np.ndarray:
        """sign(a_j − b_j), which no warp changes, by a, j and b."""
        ranks = np.ascontiguousarray(pd.DataFrame(self.inputs[:, ~self.binary]).rank(), np.float32)
        differences = ranks[:, :, None] - np.ascontiguousarray(ranks.T)
        return np.asarray(np.sign(differences, out=differences))

    def sums(self, points: Floats, power: int) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Σ_j |a_j − b_j| ** power for all pairs, and the way from a gradient in those to one in
        the points. In a column of two values, |δ| is δ² / span, which a product gives fast."""
        if power == 2:
            return squared_distances(
                points
            ), lambda slopes: 2 * weighted_differences(squareform(slopes), points)
        binary = self.binary
        flags = points[:, binary] - points[:, binary].min(axis=0)
        spans = np.maximum(flags.max(axis=0), 1e-100)
        sums = pdist(points[:, ~binary], "cityblock")
        if binary.any():
            sums += squared_distances(flags / np.sqrt(spans))

        def in_points(slopes: Floats) -> Floats:
            square, found = squareform(slopes), np.empty_like(points)
            found[:, binary] = weighted_differences(square, flags) / spans
            found[:, ~binary] = (self.signs @ square.astype(np.float32)[:, :, None])[:, :, 0]
            return found

        return sums, in_points


def scattered(rows: TuningRows) -> Block:
    """Scattered rows show the trend, and neighbours the detail."""
    return rows.block(np.random.default_rng(0).permutation(len(rows.sample))[:SCATTERED_ROWS])


def neighbourhoods(rows: TuningRows, places: Floats, size: int) -> list[Block]:
    """All rows, in blocks of at most `size` that lie close together at `places`."""
    parts = _split(places, np.arange(len(places)), -(-len(places) // size))
    return [rows.block(members) for members in parts]


def _split(places: Floats, members: Indices, n_parts: int) -> list[Indices]:
    """Each cut is across the members' principal axis."""
    if n_parts == 1:
        return [members]
    centred = places[members] - places[members].mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order, half = members[np.argsort(centred @ axis, kind="stable")], n_parts // 2
    low, high = np.split(order, [len(order) * half // n_parts])
    return _split(places, low, half) + _split(places, high, n_parts - half)


def squared_distances(points: Floats) -> Floats:
    norms, ones = np.einsum("ij,ij->i", points, points), np.ones(len(points))
    square = np.column_stack([points, norms, ones]) @ np.vstack([-2 * points.T, ones, norms])
    return np.asarray(np.maximum(squareform(square, checks=False), 0))


def weighted_differences(slopes: Floats, points: Floats) -> Floats:
    """Σ_b slopes_ab (point_a − point_b)."""
    return np.asarray(slopes.sum(axis=1)[:, None] * points - slopes @ points)


class PairDistances:
    """One metric's distances between all pairs, and its share of the gradient."""

    def __init__(
        self, rows: TuningRows, block: Block, power: int, given: Parameters, embedded: Floats
    ) -> None:
        self.power, self.rows = power, rows
        logs = given[f"weights{power}"] + given["column_weights"][rows.origins]
        own = np.exp(logs) / (rows.size * TYPICAL_DIFFERENCE[power])
        self.weights = np.append(own, np.ones(embedded.shape[1] - len(own)))
        self.exponent = given[f"exponent{power}"].item() or 1e-6
        self.softening = np.exp(given[f"softening{power}"]).item()
        self.amplitude = np.exp(given.get(f"amplitude{power}", 0.0)).item()
        self.points = embedded * self.weights ** (1 / power)
        self.sums, self.in_points = block.sums(self.points, power)
        self.sums += self.softening
        self.logs = np.log(self.sums)
        self.powers = np.exp(self.exponent * self.logs)
        self.floor = np.float64(self.softening) ** self.exponent
        self.pairs = (self.powers - self.floor) * (self.amplitude / self.exponent)

    def gradients(self, in_pairs: Floats) -> tuple[Parameters, Floats]:
        """In this part's own parameters, and in the embedded inputs."""
        weighted, at_floor = in_pairs * self.powers, self.floor * in_pairs.sum()
        in_amplitude = in_pairs @ self.pairs
        in_logs = self.amplitude * (weighted @ self.logs - at_floor * np.log(self.softening))
        in_sums = np.divide(weighted, self.sums, out=weighted)
        in_points = self.amplitude * self.in_points(in_sums)
        own = {
            "weights": (in_points * self.points).sum(axis=0)[: len(self.rows.origins)] / self.power,
            "exponent": (in_logs - in_amplitude) / self.exponent,
            "softening": self.amplitude * (self.softening * in_sums.sum() - at_floor),
            "amplitude": in_amplitude,
        }
        named = {f"{name}{self.power}": value for name, value in own.items()}
        return named, in_points * self.weights ** (1 / self.power)
