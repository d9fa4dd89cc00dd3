"""A search for each point's neighbours, along the links of an index that holds the point.

With few features, a search spends its time waiting for memory. This one asks for all of a point's
links before it measures any, and it starts at the point itself.
"""

from typing import Any

import numpy as np

from optmlm.graph.compiled.lanes import inlined, kernel, load, prefetch, total

REMEMBERED = 4096  # slots for the points that a search has met. One that is forgotten is met again.


@inlined
def _admit(beam: Any, size: int, point: int, squared: float) -> int:
    """Put a point in its place among the first `size`, and return that place, or `size`."""
    points, distances, is_open = beam
    place = size - 1
    while place and distances[place - 1] > squared:
        place -= 1
    for tie in range(place - 1, -1, -1):
        if distances[tie] < squared:
            break
        if points[tie] == point:
            return size
    for to in range(size - 1, place, -1):
        points[to], distances[to], is_open[to] = points[to - 1], distances[to - 1], is_open[to - 1]
    points[place], distances[place], is_open[place] = point, squared, True
    return place


@kernel
def nearest(
    first: int, last: int, queries: Any, points: Any, index: Any, size: int, out: Any, width: Any
) -> None:
    """A best-first search that keeps `size` points. −1 ends a point's links, and pads `out`."""
    starts, links, most_links = index
    beam = np.empty(size, np.int32), np.empty(size, np.float32), np.empty(size, np.bool_)
    found, distances, is_open = beam
    met, fresh = np.full(REMEMBERED, -1), np.empty(most_links, np.int32)
    for row in range(first, last):
        own, stamp = load(points, queries[row], width), row * len(points)
        found[:], distances[:], is_open[:] = -1, np.finfo(np.float32).max, False
        place = _admit(beam, size, queries[row], np.float32(0))
        while place < size:
            is_open[place], start, n_fresh = False, starts[np.uintp(found[place])], 0
            for link in range(np.uintp(start), np.uintp(start + most_links)):
                point = links[link]
                if point < 0:
                    break
                prefetch(points, point, width)
                slot, fresh[np.uintp(n_fresh)] = np.uintp(point) % np.uintp(REMEMBERED), point
                n_fresh += met[slot] != stamp + point
                met[slot] = stamp + point
            for turn in range(np.uintp(n_fresh)):
                point = fresh[turn]
                gap = load(points, point, width) - own
                squared = total(gap * gap)
                if squared < distances[size - 1]:
                    prefetch(links, starts[np.uintp(point)], (0,))
                    place = min(place, _admit(beam, size, point, squared))
            while place < size and not is_open[place]:
                place += 1
        for rank in range(out.shape[1]):  # assigning a slice would take seconds to compile
            out[row, rank] = found[rank]
