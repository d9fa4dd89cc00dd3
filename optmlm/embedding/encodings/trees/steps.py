"""With one or two open numbers, an ensemble is a step function, whose cells are found exactly."""

from collections.abc import Iterator

import numpy as np

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.encodings.trees.leaves import Leaves, Options, Quantities, reachable_leaves
from optmlm.embedding.readers.plain import Trees
from optmlm.embedding.tabulation.asking import require_time

PATHS_AT_ONCE = 200_000
MOST_CELLS = {1: 20_000_000, 2: 30_000_000}
"""By the number of axes."""


def steps(
    trees: Trees, quantities: Quantities, cases: Indices
) -> Iterator[tuple[Indices, Floats, Floats]]:
    """For some of these cases at a time: each cell's case, its ends (2, cells, quantities) and its
    scores. Raises OverflowError if a case has too many."""
    done, size = 0, 1
    with progress.task("Folding the trees", len(cases)) as advance:
        while done < len(cases):
            require_time()
            some = cases[done : done + size]
            leaves = reachable_leaves(trees, quantities, Options(), some)
            own, ends, scores, work = _cells(trees, quantities, leaves)
            yield own, ends, scores + trees.base
            done, size = done + size, int(np.clip(PATHS_AT_ONCE * size // work, 1, 8 * size + 56))
            advance(len(some))


def _cells(
    trees: Trees, quantities: Quantities, leaves: Leaves
) -> tuple[Indices, Floats, Floats, int]:
    """Slabs along the first axis, and within each slab along the second. Also the work it took."""
    n_axes, (cases, owners) = leaves.after.shape[1], np.unique(leaves.cases, return_inverse=True)
    which, ends = np.arange(len(owners)), np.empty((2, len(cases), 0))
    for q in range(n_axes):
        after, until = leaves.after[which, q], leaves.until[which, q]
        slabs, cuts, begin, end = _slabs(owners, len(cases), after, until)
        tops = np.where(np.diff(slabs, append=-1) == 0, np.roll(cuts, -1), np.inf)
        cases = cases[slabs]
        ends = np.dstack([ends[:, slabs], quantities.cell(cases, q, cuts, tops)])
        if q < n_axes - 1:
            if (lengths := end - begin).sum() > 100 * PATHS_AT_ONCE:
                raise OverflowError
            which = which.repeat(lengths)
            owners = np.arange(len(which)) + (end - np.cumsum(lengths)).repeat(lengths)
    # A leaf's value comes in where it begins, and goes out where it ends.
    count, values = len(cases) + 1, trees.values[leaves.nodes[which]].T
    changes = [np.bincount(begin, each, count) - np.bincount(end, each, count) for each in values]
    return cases, ends, np.cumsum(changes, axis=1).T[:-1], len(which)


def _slabs(
    owners: Indices, n_owners: int, after: Floats, until: Floats
) -> tuple[Indices, Floats, Indices, Indices]:
    """Each owner's line, cut wherever one of its leaves begins: each slab's owner and lower cut,
    and for each leaf its first slab and the one after its last."""
    cuts = np.unique(np.r_[-np.inf, after[np.isfinite(after)]])
    keys = owners * len(cuts) + np.searchsorted(cuts, after)
    slabs = np.unique(np.r_[np.arange(n_owners) * len(cuts), keys[np.isfinite(after)]])
    ends = owners * len(cuts) + np.searchsorted(cuts, until)
    return (
        slabs // len(cuts),
        cuts[slabs % len(cuts)],
        slabs.searchsorted(keys),
        slabs.searchsorted(ends),
    )
