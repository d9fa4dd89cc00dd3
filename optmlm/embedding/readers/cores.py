"""Building networks and trees, and joining several into one."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.readers.plain import Network, Trees


def linear(weights: ArrayLike, biases: ArrayLike) -> Network:
    """`weights` has a row for each score, as scikit-learn keeps them."""
    matrix = np.array(weights, dtype=float, ndmin=2).T
    return Network([matrix], [np.zeros(matrix.shape[1]) + np.ravel(biases)])


def last_double(thresholds: ArrayLike, strict: bool = False) -> Floats:
    """The greatest double that, rounded to single precision, is at most each threshold, or
    below it if `strict`."""
    thresholds, down = np.asarray(thresholds, dtype=float), np.float32(-np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        single = thresholds.astype(np.float32)
        too_great = single >= thresholds if strict else single > thresholds
        single = np.where(too_great, np.nextafter(single, down), single)
        middle = (single.astype(float) + np.nextafter(single, -down)) / 2
        return np.where(middle.astype(np.float32) > single, np.nextafter(middle, -np.inf), middle)


class TreeBuilder:
    """Collects nodes, children first. Each method gives the new node's number."""

    def __init__(self) -> None:
        self.nodes: list[tuple[int, float, int, bool, int, int]] = []
        self.values: dict[int, ArrayLike] = {}
        self.subsets: list[tuple[list[int], bool]] = []

    def leaf(self, values: ArrayLike) -> int:
        self.values[len(self.nodes)] = values
        return self.split(-1, 0.0, False, -1, -1)

    def split(self, feature: int, threshold: float, missing_left: bool, *children: int) -> int:
        self.nodes.append((feature, threshold, -1, missing_left, children[0], children[1]))
        return len(self.nodes) - 1

    def among(
        self,
        feature: int,
        codes: Collection[int],
        go_left: bool,
        missing_left: bool,
        *children: int,
    ) -> int:
        """A split that sends these codes one way, and all others the other way."""
        self.nodes.append((feature, 0.0, len(self.subsets), missing_left, children[0], children[1]))
        self.subsets.append((list(codes), go_left))
        return len(self.nodes) - 1

    def trees(self, roots: Sequence[int], base: ArrayLike, strict: bool = False) -> Trees:
        base = np.array(base, dtype=float, ndmin=1)
        roots = roots or [self.leaf(0.0)]
        feature, threshold, subset, missing, left, right = map(
            np.array, zip(*self.nodes, strict=True)
        )
        values = np.zeros((len(feature), len(base)))
        for node, value in self.values.items():
            values[node] = value
        n_codes = max((max(codes, default=0) for codes, _ in self.subsets), default=-1) + 1
        subsets = np.zeros((len(self.subsets), n_codes + 1), dtype=bool)
        for row, (codes, go_left) in zip(subsets, self.subsets, strict=True):
            row[:], row[codes] = not go_left, go_left
        return Trees(
            np.array(roots), feature, threshold.astype(float), subset, subsets,
            missing.astype(bool), left, right, values, base, strict,
        )  # fmt: skip


def with_missing(trees: Trees, low: float, high: float, unsigned: Collection[int] = ()) -> Trees:
    """Trees in which the values above `low` and up to `high` go the way of a missing one.

    Such a value may leave its neighbours on both sides, and then their subtree is written twice.
    The `unsigned` features are never below those values, which saves that."""
    built = TreeBuilder()

    def copy(node: int, box: dict[int, tuple[float, float]]) -> int:
        j, left, right = trees.feature[node], trees.left[node], trees.right[node]
        if j < 0:
            return built.leaf(trees.values[node])
        threshold, missing_left = trees.threshold[node], trees.missing_left[node]
        if trees.subset[node] >= 0:
            goes = trees.subsets[trees.subset[node]]
            codes = np.flatnonzero(goes != goes[-1]).tolist()
            return built.among(
                j, codes, not goes[-1], missing_left, copy(left, box), copy(right, box)
            )
        start, stop = box.get(j, (low if j in unsigned else -np.inf, np.inf))
        ends = sorted({stop, *(end for end in (low, high, threshold) if start < end < stop)})
        sides = [missing_left if low < end <= high else end <= threshold for end in ends]
        pieces = [(ends[k], side) for k, side in enumerate(sides) if sides[k + 1 : k + 2] != [side]]

        def chain(start: float, pieces: list[tuple[float, Any]]) -> int:
            (end, side), *others = pieces
            first = copy(left if side else right, box | {j: (start, end)})
            return built.split(j, end, high <= end, first, chain(end, others)) if others else first

        return chain(start, pieces)

    return built.trees([copy(root, {}) for root in trees.roots], trees.base, trees.strict)


def mapped(core: Network | Trees, matrix: Floats, shift: Any = 0.0) -> Network | Trees:
    """The core whose scores are `scores @ matrix + shift`."""
    if isinstance(core, Trees):
        return replace(core, values=core.values @ matrix, base=core.base @ matrix + shift)
    weights, biases = core.weights[-1] @ matrix, core.biases[-1] @ matrix + shift
    return Network([*core.weights[:-1], weights], [*core.biases[:-1], biases])


def moved(core: Network | Trees, columns: Indices, width: int) -> Network | Trees:
    """The core that finds its features at these columns, among `width`."""
    if isinstance(core, Trees):
        return replace(core, feature=np.append(columns, -1)[core.feature])
    first = np.zeros((width, core.weights[0].shape[1]))
    np.add.at(first, columns, core.weights[0])
    return Network([first, *core.weights[1:]], core.biases)


def n_scores(core: Network | Trees) -> int:
    return len(core.base if isinstance(core, Trees) else core.biases[-1])


def summed(cores: Sequence[Any]) -> Network | Trees | None:
    """The sum of cores, if all are trees or all are networks of one depth."""
    if all(isinstance(core, Trees) for core in cores):
        return joined(cores)
    if any(isinstance(core, Trees) for core in cores) or len({len(c.weights) for c in cores}) > 1:
        return None
    first, *others = zip(*(core.weights for core in cores), strict=True)
    biases = [np.concatenate(each) for each in zip(*(core.biases for core in cores), strict=True)]
    side_by_side = Network([np.hstack(first), *(block_diag(*each) for each in others)], biases)
    return mapped(side_by_side, np.vstack([np.eye(n_scores(core)) for core in cores]))


def joined(parts: Sequence[Trees]) -> Trees:
    def gathered(name: str, sizes: Sequence[int] = ()) -> Any:
        arrays = [getattr(part, name) for part in parts]
        if sizes:
            starts = np.cumsum([0, *sizes[:-1]])
            arrays = [np.where(a < 0, -1, a + s) for a, s in zip(arrays, starts, strict=True)]
        return np.concatenate(arrays)

    nodes, width = [len(part.feature) for part in parts], max(p.subsets.shape[1] for p in parts)
    subsets = [p.subsets[:, np.arange(width).clip(max=p.subsets.shape[1] - 1)] for p in parts]
    return Trees(
        roots=gathered("roots", nodes),
        feature=gathered("feature"),
        threshold=gathered("threshold"),
        subset=gathered("subset", [len(each) for each in subsets]),
        subsets=np.vstack(subsets),
        missing_left=gathered("missing_left"),
        left=gathered("left", nodes),
        right=gathered("right", nodes),
        values=gathered("values"),
        base=np.sum([part.base for part in parts], axis=0),
        strict=all(part.strict for part in parts),
    )
