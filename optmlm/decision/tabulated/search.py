"""The search as a whole, and the one branching that a solver cannot find by itself.

Where many rows nearly tie, a solver would try them one by one. But the relaxation is weak mostly
because a fraction of one row has made a leap, so the search first branches on how many rows leap.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from optmlm.decision.tabulated.branch import CHEAP_CELLS, Branch
from optmlm.decision.tabulated.goal import CLOSED_GAP, Goal
from optmlm.embedding.tabulation.asking import working_until
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.results import Status, StopReason
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.run import Deadline, Run, total_effort

MOST_MIXED = 2
"""With more rows that mix, one count tells little."""


def solve_tabulated(
    numbers: LinearData,
    tables: list[Tabulated],
    config: SolverConfig,
    deadline: Deadline,
    sign: int = 1,
    branch_early: bool = False,
) -> Run:
    """The answer's results are the models' own. Its duals are those of the relaxation."""
    goal, stop = Goal(numbers, tables, config, deadline, sign, branch_early), None
    root = Branch(goal, *_unshared(numbers, tables))
    branches = [root]
    try:
        with working_until(deadline):
            root.relax()
            while going := [
                each for each in branches if not each.exhausted and each.gap > goal.aim
            ]:
                (branch := min(going, key=lambda each: (each.tries > 0, each.bound))).step()
                cheap = root.n_cells <= CHEAP_CELLS
                due = branch is root and (root.tries, root.proofs) == (1 if cheap else 2, 0)
                if due and root.gap > (goal.aim if cheap else goal.allowed):
                    branches = _by_leaps(root) or branches
                    for each in branches * (root not in branches):
                        each.relax()
    except KeyboardInterrupt:
        stop = StopReason.interrupted
    except TimeoutError:
        stop = StopReason.time_limit
    if stop and goal.best is None:
        root.rescue()
    run = total_effort(_verdict(goal, branches, stop), goal.runs)
    if goal.best is None:
        return run
    duals = root.lp.duals[: len(numbers.row_lower)] if root.lp else None
    return replace(run, x=goal.best[: len(numbers.cost)], objective=goal.objective, duals=duals)


def _verdict(goal: Goal, branches: list[Branch], stop: StopReason | None) -> Run:
    bound = min(goal.objective, *(each.bound for each in branches))
    for each in branches:
        if each.verdict and goal.best is None:
            return each.verdict
    if bound == np.inf:
        return Run(Status.infeasible, message="infeasible")
    run, gap = Run(Status.optimal, bound=bound if bound > -np.inf else None), goal.gap(bound)
    if gap > goal.allowed:
        reason = stop or (goal.runs[-1].reason if goal.runs else None)
        if reason in (None, StopReason.gap_limit):
            return run.stopped(StopReason.unproven, "the cells could not close the gap")
        if reason is StopReason.time_limit and goal.patience:
            message = f"stopped after {goal.patience:g} s; give a time_limit to search for longer"
            return run.stopped(reason, message)
        return run.stopped(reason)
    return run.stopped(StopReason.gap_limit) if goal.config.rel_gap and gap > CLOSED_GAP else run


def _by_leaps(root: Branch) -> list[Branch]:
    """One branch with no more leaps than the relaxation has whole ones, and one with more. A row
    leaps where it crosses the highest ridge of cost between two of its valleys."""
    lp = root.lp
    mixed = [np.flatnonzero(each >= 0) for each in lp.reaches] if lp else []
    if lp is None or root.sampled or not 0 < sum(map(len, mixed)) <= MOST_MIXED:
        return []
    t, row = next((t, rows[0]) for t, rows in enumerate(mixed) if len(rows))
    table, priced = root.tables[t], lp.priced[t]
    cells, n_rows = table.cells, len(table.columns)
    extras = priced.costs.min(axis=0) - cells.by_cell(priced.best[1])
    extras = extras.clip(max=extras[np.isfinite(extras)].max())
    drop = (1 + extras.max()) * cells.rows  # so that no row's running minimum reaches into the next
    before = np.minimum.accumulate(extras - drop) + drop
    after = np.minimum.accumulate((extras + drop)[::-1])[::-1] - drop
    heights = extras - np.maximum(before, after)
    ridges = cells.least(-heights)
    if n_rows == 1 or len(cells.axes) != 1 or heights[ridges[row]] < 1e-3 * root.goal.least_size:
        return []
    alike = heights[ridges] >= heights[ridges[row]] / 4
    leaps = 1.0 * (np.arange(len(cells)) > cells.by_cell(ridges)) * cells.by_cell(alike)
    count = np.delete(leaps[cells.least(cells.distances(lp.points[t]))], row).sum()

    new, flags = len(root.numbers.cost) + np.arange(n_rows), np.zeros(n_rows)
    tables = root.tables.copy()
    tables[t] = table.with_input("leap", cells.with_input(leaps), new)
    total, branches = sparse.csr_array(np.ones((1, n_rows))), []
    for least, most in np.array([[[-np.inf], [count]], [[count + 1], [np.inf]]]):
        counted = LinearData(flags, 0.0, total, least, most, flags, flags + 1, flags > 0)
        branches.append(
            Branch(root.goal, root.numbers.extended(counted, new[:0]), tables, root.bound)
        )
    return branches


def _unshared(numbers: LinearData, tables: list[Tabulated]) -> tuple[LinearData, list[Tabulated]]:
    """With a copy of each column that several tabulations have."""
    seen, own = np.zeros(len(numbers.cost), bool), []
    for table in tables:
        columns, again = table.columns.copy(), seen[table.columns]
        seen[columns] = True
        if count := int(again.sum()):
            free, same = np.full(2 * count, np.inf), sparse.eye_array(count)
            rows = sparse.hstack([same, -same], format="csr"), np.zeros(count), np.zeros(count)
            copies = LinearData(np.zeros(2 * count), 0.0, *rows, -free, free, free < 0)
            numbers = numbers.extended(copies, columns[again])
            columns[again] = np.arange(len(numbers.cost))[-count:]
        own.append(replace(table, columns=columns))
    return numbers, own
