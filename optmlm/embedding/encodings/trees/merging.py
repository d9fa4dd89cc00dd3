"""Trees that split alike become one, whose leaves are the overlaps of theirs.

A tree's rows leave little slack within it, and much between it and the others. So each merger
tightens the MILP. It is made where it adds few leaves.
"""

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.embedding.encodings.trees.leaves import Leaves, Mask

GROWTH = 2
"""A tree may add this many times its own leaves to the one that it joins."""
MOST_LEAVES = 20_000
"""Each is compared with every other."""


def merged(leaves: Leaves, values: Floats, categories: list[slice]) -> tuple[Leaves, Floats]:
    """The leaves come and go tree by tree. A merged tree has the number of its first."""
    if not 0 < len(values) <= MOST_LEAVES:
        return leaves, values
    first, *later = np.split(np.arange(len(values)), np.flatnonzero(np.diff(leaves.trees)) + 1)
    done, totals = leaves.only(first), values[first]
    for own in later:
        tree, added = leaves.only(own), values[own]
        meet = _meet(tree, done, categories)
        growth = np.bincount(done.trees, meet.sum(axis=0) - 1)[done.trees]
        if growth.min() <= GROWTH * len(own):
            host = done.trees == done.trees[growth.argmin()]
            ours, theirs = np.nonzero(meet[:, host])
            tree = _overlaps(done.only(host).only(theirs), tree.only(ours))
            added = totals[host][theirs] + added[ours]
            done, totals = done.only(~host), totals[~host]
        parts = zip(vars(done).values(), vars(tree).values(), strict=True)
        done, totals = Leaves(*map(np.concatenate, parts)), np.concatenate([totals, added])
    order = np.argsort(done.trees, kind="stable")
    return done.only(order), totals[order]


def _meet(tree: Leaves, others: Leaves, categories: list[slice]) -> Mask:
    """Whether each of the tree's leaves overlaps each of the others."""
    meet = np.ones((len(tree.nodes), len(others.nodes)), bool)
    for q in np.flatnonzero(np.isfinite(tree.until).any(axis=0)):
        meet &= tree.after[:, q, None] < others.until[:, q].copy()
        meet &= tree.until[:, q, None] > others.after[:, q].copy()
    for own in categories:
        if (tree.options[:, own] != tree.options[0, own]).any():
            meet &= tree.options[:, own] @ others.options[:, own].T
    return meet


def _overlaps(first: Leaves, second: Leaves) -> Leaves:
    after, until = np.maximum(first.after, second.after), np.minimum(first.until, second.until)
    return Leaves(
        first.cases, first.trees, first.nodes, after, until, first.options & second.options
    )
