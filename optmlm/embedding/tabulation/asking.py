"""Asking a model about many points: once for each distinct one, in batches, under a deadline."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import pandas as pd

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices, distinct
from optmlm.embedding.features import InputRows
from optmlm.errors import InputError
from optmlm.parallel import n_workers, run_tasks
from optmlm.solvers.run import Deadline

FIRST_BATCH, LARGEST_BATCH = 256, 100_000
SECONDS_A_BATCH = 0.25
"""So that a time limit and Ctrl-C are felt at once, however slow the model is."""

_deadline: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


@contextmanager
def working_until(deadline: Deadline | None) -> Iterator[None]:
    """Past the deadline, asking a model and writing rows raise TimeoutError."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def require_time() -> None:
    if (deadline := _deadline.get()) and deadline.seconds_left() == 0:
        raise TimeoutError


@dataclass(eq=False)
class Asker:
    function: Callable[[pd.DataFrame], Floats]
    inputs: InputRows
    n_jobs: int | None = None
    batch: int = FIRST_BATCH

    def __call__(self, points: Floats, rows: Indices) -> Floats:
        firsts, case = distinct(np.c_[self.inputs.alike[rows], points])
        values = self._ask(points[firsts], rows[firsts])[case]
        for k in np.flatnonzero(~np.isfinite(values).all(axis=1))[:1]:
            at = self.inputs.table(points[[k]], rows[[k]]).iloc[0].to_dict()
            raise InputError(
                f"The model gives no finite number{self.inputs.place(rows[k])} at {at}."
            )
        return values

    def _ask(self, points: Floats, rows: Indices) -> Floats:
        parts: list[Floats] = []
        done, workers = 0, n_workers(self.n_jobs)
        with progress.task("Asking the model", len(rows)) as advance:
            while done < len(rows):
                require_time()
                started, size = perf_counter(), min(self.batch * workers, len(rows) - done)
                shares = np.array_split(
                    done + np.arange(size), workers if size > FIRST_BATCH else 1
                )
                tables = [self.inputs.table(points[each], rows[each]) for each in shares]
                # Without workers, the model keeps its own threads.
                shared = len(tables) > 1
                parts += (
                    run_tasks(self.function, tables, self.n_jobs)
                    if shared
                    else map(self.function, tables)
                )
                if size == self.batch * workers:
                    growth = np.clip(SECONDS_A_BATCH * workers / (perf_counter() - started), 1, 16)
                    self.batch = min(int(self.batch * growth), LARGEST_BATCH)
                done += size
                advance(size)
        return np.vstack(parts)
