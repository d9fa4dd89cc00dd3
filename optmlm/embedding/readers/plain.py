"""A fitted model as plain data, whichever library made it:

table ──transform──▶ features ──core──▶ scores ──link──▶ predictions or probabilities
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, softmax

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.features import Feature


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers with a ReLU between each two. A linear model has one layer."""

    weights: list[Floats]
    """Each is (inputs, outputs)."""
    biases: list[Floats]

    def __call__(self, features: Floats) -> Floats:
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            features = np.maximum(features @ weights + biases, 0)
        return np.asarray(features @ self.weights[-1] + self.biases[-1])


@dataclass(frozen=True, eq=False)
class Trees:
    """`base`, plus the values of the leaf that each tree reaches. The arrays are by node."""

    roots: Indices
    feature: Indices
    """-1 at a leaf."""
    threshold: Floats
    """The greatest double that goes left, whatever precision and comparison the library uses."""
    subset: Indices
    """For a split on a category's code, its row of `subsets`. Else -1."""
    subsets: NDArray[np.bool_]
    """Which codes go left. The last column is for any other code."""
    missing_left: NDArray[np.bool_]
    left: Indices
    right: Indices
    values: Floats
    """(nodes, scores)."""
    base: Floats
    strict: bool = False
    """Whether the library sends its own threshold to the right, as with x < t."""

    def goes_left(self, nodes: Indices, values: Floats) -> NDArray[np.bool_]:
        missing = np.isnan(values)
        left = np.where(missing, self.missing_left[nodes], values <= self.threshold[nodes])
        if len(self.subsets):
            coded, other = (self.subset[nodes] >= 0) & ~missing, self.subsets.shape[1] - 1
            codes = np.where((values[coded] >= 0) & (values[coded] < other), values[coded], other)
            left[coded] = self.subsets[self.subset[nodes[coded]], codes.astype(int)]
        return left

    def __call__(self, features: Floats) -> Floats:
        rows = np.arange(len(features)).repeat(len(self.roots))
        nodes = np.tile(self.roots, len(features))
        going = np.flatnonzero(self.feature[nodes] >= 0)
        while len(going):
            at = nodes[going]
            left = self.goes_left(at, features[rows[going], self.feature[at]])
            nodes[going] = np.where(left, self.left[at], self.right[at])
            going = going[self.feature[nodes[going]] >= 0]
        leaves = self.values[nodes].reshape(len(features), len(self.roots), -1)
        return np.asarray(leaves.sum(axis=1) + self.base)


@dataclass(frozen=True)
class Link:
    """From scores s to predictions: s itself, exp(factor s), 1 / (1 + exp(−factor s)) for each
    score, or the softmax of factor s. A classifier with the identity has probabilities for scores,
    as a forest has. With "none" it has scores, and no probabilities that can be written."""

    kind: Literal["identity", "exp", "logistic", "softmax", "none"] = "identity"
    factor: float = 1.0

    def __call__(self, scores: Floats) -> Floats:
        if self.kind == "softmax":
            return np.asarray(softmax(self.factor * scores, axis=1))
        if self.kind in ("exp", "logistic"):
            return np.asarray((np.exp if self.kind == "exp" else expit)(self.factor * scores))
        return scores


@dataclass(frozen=True, eq=False)
class PlainModel:
    name: str
    """Of the last step's class."""
    features: list[Feature] | None
    """The columns that the model takes, if it tells."""
    ask: Callable[[pd.DataFrame], Floats]
    """The library's own predictions, or a classifier's probabilities: (rows, outputs)."""
    refusal: Callable[[Collection[int]], str | None]
    """Why the model cannot be written exactly if these columns are open, by the step's name.
    Otherwise each row's features are affine in those numbers and those categories' indicators."""
    transform: Callable[[pd.DataFrame], Floats] | None = None
    core: Network | Trees | None = None
    """A classifier of two classes has one score, for the second, unless its link is the identity
    or the softmax. It predicts the second class where that score is above 0, and otherwise the
    first class with the greatest score."""
    link: Link = Link()
    classes: list[Any] | None = None
    classify: Callable[[pd.DataFrame], Indices] | None = None
    """The position of the class that the library's own `predict` gives."""


def agrees(plain: PlainModel, table: pd.DataFrame) -> bool:
    """Whether the core and the link give the library's own answers for these rows, to within
    what a long sum in single precision can lose. False if there is no core."""
    if plain.core is None or plain.transform is None:
        return False
    ours, kind = plain.link(plain.core(plain.transform(table))), plain.link.kind
    if plain.classify and ours.shape[1] == 1 and kind in ("logistic", "none"):
        ours = np.hstack([(kind == "logistic") - ours, ours])
    if plain.classify and kind == "none":
        ours, theirs = ours.max(axis=1), ours[np.arange(len(ours)), plain.classify(table)]
    else:
        theirs = plain.ask(table)
    size = 1.0 if plain.classify else np.abs(theirs).max(axis=0, initial=1e-7)
    if isinstance(plain.core, Trees) and kind == "identity":  # large terms may sum to nothing
        size = size + np.abs(plain.core.base) + np.abs(plain.core.values).max(axis=0)
    tolerance = size * (1e-5 if kind == "identity" else 1e-4)
    return ours.shape == theirs.shape and bool((np.abs(ours - theirs) <= tolerance).all())
