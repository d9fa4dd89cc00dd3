"""Piecewise-linear functions of one quantity each, by the incremental formulation.

A quantity t with breakpoints b_0 < … < b_n gets a fill in [0, 1] for each segment, and a binary
for each inner breakpoint, which lets a segment start only once the one before it is full:

    t = b_0 + Σ (b_k − b_{k−1}) fill_k,        fill_{k+1} ≤ full_k ≤ fill_k.

Any function that is linear between the breakpoints is then linear in the fills. There is no big-M.
"""

from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.embedding.milp import Affine, Milp, sums

SHORTEST_SEGMENT = 1e-8


def breakpoints_between(ends: Floats, kinks: Floats) -> Floats:
    places = np.unique(np.r_[ends, kinks[(kinks > ends[0]) & (kinks < ends[1])]])
    return np.asarray(places[np.diff(places, prepend=-np.inf) > SHORTEST_SEGMENT])


def add_segments(milp: Milp, name: str, t: Affine, breakpoints: dict[Any, Floats]) -> Affine:
    """The fills of all the quantities in `t`, in turn. `breakpoints` has each one's, by label."""
    labels, places = list(breakpoints), list(breakpoints.values())
    owners = np.repeat(np.arange(len(places)), [len(each) - 1 for each in places])
    starts = np.concatenate([[], *(each[:-1] for each in places)])
    lengths = np.concatenate([[], *map(np.diff, places)])
    keys = [
        (*(label if isinstance(label, tuple) else [label]), k)
        for label, each in breakpoints.items()
        for k in range(len(each) - 1)
    ]
    inner = np.flatnonzero(np.diff(owners) == 0)
    inner_keys = [keys[k] for k in inner]

    def filled(x: Floats) -> Floats:
        return np.asarray(np.clip((t(x)[owners] - starts) / lengths, 0, 1))

    fill = milp.variables(f"{name}_fill", keys, len(keys), filled)
    full = milp.variables(
        f"{name}_full", inner_keys, len(inner), lambda x: fill(x)[inner + 1] > 0, binary=True
    )
    moving = np.unique(owners)
    position = sums(owners, len(t), fill * lengths) + np.array([each[0] for each in places])
    milp.equal(f"{name}_position", [labels[k] for k in moving], t[moving], position[moving])
    milp.at_most(f"{name}_is_full", inner_keys, full, fill[inner])
    milp.at_most(f"{name}_may_start", inner_keys, fill[inner + 1], full)
    return fill
