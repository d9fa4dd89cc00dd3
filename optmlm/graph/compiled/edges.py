"""Kernels on the edges alone. `starts`, `ends` and `entries` are the parts of a CSR array."""

from typing import Any

import numpy as np

from optmlm.graph.compiled.lanes import inlined, kernel, prefetch

AHEAD = 8  # rows


@inlined
def span(starts: Any, node: int) -> Any:
    """A node's edges. Numba tests a signed index for being negative at every use."""
    return range(np.uintp(starts[node]), np.uintp(starts[node + 1]))


@inlined
def foresee(nodes: Any, place: int, last: int, starts: Any, ends: Any) -> None:
    """Fetch the edges of a node that comes a little later."""
    if place + 2 * AHEAD < last:
        prefetch(starts, nodes[place + 2 * AHEAD], (0,))
        first = starts[nodes[place + AHEAD]]
        prefetch(ends, first, (0,))
        prefetch(ends, first + 15, (0,))


@kernel
def breadth_first(starts: Any, ends: Any) -> tuple[Any, Any]:
    """The nodes in the order of a search, and each node's component."""
    n_nodes = len(starts) - 1
    order, components = np.empty(n_nodes + 1, ends.dtype), np.empty(n_nodes, ends.dtype)
    is_new = np.ones(n_nodes, np.uint8)
    done = found = n_components = 0
    for root in range(n_nodes):
        if not is_new[root]:
            continue
        order[found], is_new[root] = root, 0
        found += 1
        while done < found:
            foresee(order, done, found, starts, ends)
            components[order[done]] = n_components
            for edge in span(starts, order[done]):
                end = np.uintp(ends[edge])
                order[np.uintp(found)] = end
                found += is_new[end]
                is_new[end] = 0
            done += 1
        n_components += 1
    return order[:n_nodes], components


@kernel
def renumber(first: int, last: int, order: Any, places: Any, old: Any, new: Any) -> None:
    """Fill in the ends and entries of `new`, whose rows are those of `old` in that order."""
    (starts, ends, entries), (new_starts, new_ends, new_entries) = old, new
    for row in range(first, last):
        foresee(order, row, last, starts, ends)
        foresee(order, row, last, starts, entries)
        place = np.uintp(new_starts[row])
        for edge in span(starts, order[row]):
            new_ends[place], new_entries[place] = places[np.uintp(ends[edge])], entries[edge]
            place += np.uintp(1)


@kernel
def sharpen(
    first: int, last: int, matrix: Any, unit: float, floor: float, hub: int, out: Any
) -> None:
    """(w³ + floor·w)(1 + shared neighbours)^1.5, where w is an entry over `unit`."""
    starts, ends, entries = matrix
    paths = np.zeros(len(starts) - 1, np.int32)
    for node in range(first, last):
        for edge in span(starts, node):
            paths[np.uintp(ends[edge])] = 1
        for edge in span(starts, node):
            foresee(ends, np.intp(edge), len(ends), starts, ends)
            if starts[ends[edge] + 1] - starts[ends[edge]] <= hub:
                for onward in span(starts, ends[edge]):
                    paths[np.uintp(ends[onward])] += 1
        for edge in span(starts, node):
            weight, shared = entries[edge] / unit, paths[np.uintp(ends[edge])]
            out[edge] = max((weight * weight + floor) * weight * shared * np.sqrt(shared), 1e-30)
