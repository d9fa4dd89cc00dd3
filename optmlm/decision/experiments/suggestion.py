"""From the runs so far to the next ones."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, is_whole
from optmlm.decision.experiments.acquisition import AMONG_CANDIDATES, IN_A_FREE_SPACE, Acquisition
from optmlm.decision.experiments.batch import Batch, Rules
from optmlm.decision.experiments.history import named_rows, read_history
from optmlm.decision.experiments.picking import from_pool, from_space
from optmlm.errors import InputError, LimitWarning, OptmlmWarning, SolveError
from optmlm.solvers import SolverConfig
from optmlm.solvers.registry import check_names

MOST_SUGGESTED, MOST_RUNS = 400, 3000
SAME = 1e-6
"""In ranges. A candidate that is so near to a run has been tried."""


def suggest(
    X: pd.DataFrame | None,
    y: Any,
    plan: Mapping[str, Any],
    n: int = 5,
    candidates: pd.DataFrame | None = None,
    rules: Rules | None = None,
    solver: str | SolverConfig = "auto",
    time_limit: float | None = None,
    random_state: Any = None,
) -> pd.DataFrame:
    """Choose the next experiments, within your rules.

    Each run is the one with the most expected improvement, given those before it, and weighed by
    its chance to meet the requirements on outcomes. Until three outcomes are known, the runs are
    spread over the space. No run is repeated.

    Args:
        X: The inputs of the runs so far, or None.
        y: Their outcomes, as a named Series or a DataFrame, or None. A run that is under way has
            NaN, and one that gave no result has "failed".
        plan: A dictionary as `read_plan` takes it. An input's limits and values may go beyond the
            runs, and are by default those of the runs and the candidates. A requirement on inputs
            holds in each run or, with `"over": "total"`, for the batch's sum.
        n: How many runs.
        candidates: A table to choose from. Without it, any run that the plan allows may be chosen.
        rules: A function `rules(m, runs)` that adds constraints, and perhaps variables, to the
            Pyomo model `m`. `runs[i]["heat"]` is a number's variable in run i, and
            `runs[i]["base", "oil"]` is a binary for one value of a text or of a list.
        solver: A MILP solver's name, or a `SolverConfig`. It is needed only for rules.
        time_limit: The seconds for finding a batch that keeps the rules, after the fit.
        random_state: A seed.

    Returns:
        A row for each run, with the candidates' index if there are any. After the inputs, each
            outcome has `predicted_NAME`, `NAME_lower90` and `NAME_upper90`. `chance_of_best` is the
            chance that the run meets the requirements and beats the best that has. These are NaN
            while too little is known.

    Raises:
        InputError: For a mistake in the plan or the tables, or for rules that no `n` new runs keep.
            The message names those that clash.
        SolveError: If the time runs out before any batch keeps the rules.

    Warns:
        LimitWarning: If it runs out later. The batch then keeps the rules, and may teach less.

    Examples:
        >>> import pandas as pd
        >>> from optmlm import suggest
        >>> X = pd.DataFrame({"heat": [20, 40, 60, 100, 120]})
        >>> y = pd.Series([5, 40, 75, 75, 40], name="yield")
        >>> plan = {"maximize": {"yield": 1}, "inputs": {"heat": list(range(20, 141, 20))}}
        >>> suggest(X, y, plan, n=1, random_state=0).heat.tolist()
        [80]
    """
    if not (is_whole(n) and 0 < n <= MOST_SUGGESTED):
        raise InputError(f"n must be a whole number from 1 to {MOST_SUGGESTED}, not {n!r}.")
    if not (rules is None or callable(rules)):
        raise InputError("rules must be a function, rules(m, runs), that adds constraints to m.")
    config = SolverConfig.of(solver)
    check_names(config := config if time_limit is None else replace(config, time_limit=time_limit))
    history = read_history(X, y, plan, candidates)
    if "within" in plan:
        message = "suggest does not keep to within, since experiments must explore. Remove it."
        warn(message, OptmlmWarning, stacklevel=2)
    if len(history.points) > MOST_RUNS:
        raise InputError(f"suggest takes {MOST_RUNS:,} runs. With more, use a plan and optimize.")
    space = history.space
    pool = (
        space.listed()
        if candidates is None
        else space.points(named_rows(candidates, "The candidates"))
    )
    leaning = IN_A_FREE_SPACE if pool is None else AMONG_CANDIDATES
    worth = Acquisition(history, np.random.default_rng(random_state), leaning)
    batch, before = Batch(history, n, rules, config), deepcopy(worth, {id(history): history})
    try:
        if pool is None:
            found: Any = from_space(worth, batch)
        else:
            untried = _untried(worth, pool, n)
            found = from_pool(worth, batch, pool[untried])
    except TimeoutError:
        if (found := batch.fallback) is None:
            raise SolveError("The time ran out before any batch kept the rules.") from None
        message = "The time ran out. These runs keep the rules, and are not the most promising."
        warn(message, LimitWarning, stacklevel=2)

    points = found if pool is None else pool[untried[found]]
    table = space.table(points) if candidates is None else candidates.iloc[untried[found]]
    spelt = {str(name): name for name in ([] if X is None else X)}
    table = (
        table.rename(columns=str).reindex(columns=list(space.plan.data[0])).rename(columns=spelt)
    )
    outlook = before.outlook(points).set_axis(table.index)
    while outlook.columns.isin(table.columns).any():
        outlook = outlook.add_prefix("suggested_")
    return pd.concat([table, outlook], axis=1)


def _untried(worth: Acquisition, pool: Floats, n: int) -> Any:
    """The places of the rows that the plan's inputs allow. Of equal rows, the first counts."""
    rows = np.sort(np.unique(pool, axis=0, return_index=True)[1])
    rows = rows[worth.space.allows(pool[rows]) & (worth.distances(pool[rows]) > SAME)]
    if len(rows) < n:
        raise InputError(
            f"{n} runs are asked for, and only {len(rows)} within the inputs' limits are untried."
        )
    return rows
