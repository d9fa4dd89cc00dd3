"""Numba kernels for the loops over a large graph. A small graph never loads or compiles them.

Each has a counterpart in NumPy or SciPy, which serves small graphs and `NUMBA_DISABLE_JIT=1`.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import lazy_loader
import numpy as np

from optmlm.parallel import run_tasks

__getattr__, __dir__, _ = lazy_loader.attach(__name__, ["descent", "edges", "states", "walks"])

MANY_NODES, MANY_ENTRIES, MOST_COLUMNS = 50_000, 1_000_000, 64
TASK_ROWS = 50_000


def suits(n_nodes: int, n_entries: int, n_columns: int = 1) -> bool:
    """Whether the seconds of compiling are soon repaid. An edge is two stored entries."""
    if n_nodes < MANY_NODES or n_entries < MANY_ENTRIES or n_columns > MOST_COLUMNS:
        return False
    import numba

    return not vars(numba.config)["DISABLE_JIT"]


def width_of(values: Any) -> tuple[int, ...]:
    return (0,) * int(values.shape[1])


def by_rows(kernel: Callable[..., Any], n_rows: int, *arguments: Any) -> Any:
    """The outcomes of `kernel(first, last, *arguments)` on ranges of rows, which share the cores.
    The ranges do not depend on the cores, so neither does a sum of the outcomes."""
    if n_rows <= TASK_ROWS:
        return np.array([kernel(0, n_rows, *arguments)])
    n_tasks = 2 * -(-n_rows // (2 * TASK_ROWS))
    cuts = [n_rows * task // n_tasks for task in range(n_tasks + 1)]
    return np.array(list(run_tasks(lambda rows: kernel(*rows, *arguments), pairwise(cuts), 1)))
