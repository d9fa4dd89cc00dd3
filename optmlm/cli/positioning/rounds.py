"""From a log with a line for each range to rounds, each of which gives one fix.

A log is a table with the user's columns for the tag and the time, and those that are named here.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.cli.io.tables import read_ahead

ANCHOR, SECONDS, RANGE, SIGMA = range(4)
"""Numbers, so that they are no user's names. SECONDS is NaN where a log has no time."""
FEWEST_LINES = 20_000
"""Enough to show how often a tag ranges."""


def rounds_of(
    chunks: Iterable[pd.DataFrame], keys: list[str], clock: list[str], window: float | None
) -> Iterator[tuple[pd.DataFrame, Indices]]:
    """Parts of the log, and each line's round, counted in the order of the lines.

    A first reading notes when each chunk starts. Lines then wait in memory only while a later
    chunk may add to their round, which in a log in time order is not for long.
    """
    starts: list[float] = []
    waiting: list[pd.DataFrame] = []
    read = read_ahead(chunks, lambda chunk: starts.append(np.min(chunk[SECONDS].to_numpy())))
    for n, chunk in enumerate(read, 1):
        waiting.append(chunk)
        horizon = np.min(starts[n:], initial=np.inf)
        n_past = sum((each[SECONDS].to_numpy() < horizon).sum() for each in waiting)
        if n < len(starts) and n_past < max(FEWEST_LINES, sum(map(len, waiting)) / 2):
            continue
        log = pd.concat(waiting)
        past = log if n == len(starts) else log[log[SECONDS] < horizon]
        if past[SECONDS].notna().any():  # else the clock's cells are labels like any other
            keys = [name for name in keys if name not in clock]
        tags = (
            past.groupby(keys, sort=False).ngroup().to_numpy() if keys else np.zeros(len(past), int)
        )
        times = np.nan_to_num(past[SECONDS].to_numpy())
        rounds = _rounds(tags, times, past[ANCHOR].to_numpy(), window)
        if n < len(starts):  # a tag's last round may go on, unless it ended long ago
            last = pd.Series(rounds).groupby(tags).transform("max").to_numpy()
            done = ~np.isin(rounds, rounds[(rounds == last) & (times >= np.median(times))])
            past, rounds = past[done], rounds[done]
        waiting = [log.drop(past.index)]
        yield past, pd.factorize(rounds)[0]


def _rounds(tags: Indices, times: Floats, anchors: Indices, window: float | None) -> Indices:
    """A round ends when an anchor comes again, after a pause, or when its window is over."""
    order = np.lexsort((times, tags))
    tags, times, anchors = tags[order], times[order], anchors[order]
    new_tag = np.diff(tags, prepend=-1) != 0
    new_stamp = new_tag | (np.diff(times, prepend=np.nan) != 0)
    stamps, firsts = new_stamp.cumsum() - 1, np.flatnonzero(new_stamp)
    if window is None and np.mean(np.bincount(stamps) >= 3) >= 0.75:
        window = 0  # the device stamps whole rounds
    if window == 0 or (new_stamp == new_tag).all():
        return stamps[order.argsort()]
    if window is None:
        again = pd.Series(times).groupby([tags, anchors]).diff()
        period = again.groupby(tags).transform("median").fillna(again.median()).fillna(np.inf)
        windows = period.to_numpy()[firsts]
    else:
        windows = np.full(len(firsts), window)
    pauses = np.diff(times[firsts], prepend=np.nan) > (0.55 * windows if window is None else np.inf)
    heard = np.bitwise_or.reduceat(1 << anchors.astype(object), firsts)
    opens, start, taken = (new_tag[firsts] | pauses).tolist(), 0.0, 0
    for i, (time, span, bits) in enumerate(
        zip(times[firsts].tolist(), windows.tolist(), heard, strict=True)
    ):
        if opens[i] or taken & bits or time - start >= span:
            opens[i], start, taken = True, time, 0
        taken |= bits
    return np.cumsum(opens)[stamps][order.argsort()]
