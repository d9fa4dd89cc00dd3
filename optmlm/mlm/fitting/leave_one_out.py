"""Which training rows a fit leaves out, one at a time, to measure its own errors."""

from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Indices
from optmlm.mlm.fitting.least_squares import Sample

FEWEST_ROWS, MOST_ROWS = 1000, 2000
"""A tenth of the rows are checked, within these limits, so that a fit takes little longer."""


def calibration_rows(
    table: Sample, references: Indices, merge_copies: bool, random: np.random.RandomState
) -> tuple[Sample, Indices]:
    """The rows, and each one's place among the references or -1."""
    order = random.permutation(np.flatnonzero(table.weights))
    rows = order[: np.clip(len(order) // 10, FEWEST_ROWS, MOST_ROWS)]
    owners = _owners(table, rows) if merge_copies else np.arange(len(table))
    rows = rows[owners[rows] == rows]
    places = np.full(len(table), -1)
    places[owners[references][::-1]] = np.arange(len(references))[::-1]  # the first of its copies
    weights = np.bincount(owners, table.weights, len(table))
    return replace(table[rows], weights=weights[rows]), places[rows]


def _owners(table: Sample, rows: Indices) -> Indices:
    """For each row of the table, the one of `rows` that it is a copy of, or else itself.

    A copy would give away the target of the row that is left out. Rows with the same inputs are
    true repeats, and not copies, if any of their targets differ.
    """
    keys = table.keys
    known, firsts = np.unique(keys[rows], return_index=True)
    groups = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    twins = np.flatnonzero((known[groups] == keys) & (table.weights > 0))
    originals = rows[firsts[groups[twins]]]
    differing = (table.targets[twins] != table.targets[originals]).any(axis=1)
    differing |= (table.inputs[twins] != table.inputs[originals]).any(axis=1)
    copies, owners = ~np.isin(originals, originals[differing]), np.arange(len(table))
    owners[twins[copies]] = originals[copies]
    return owners
