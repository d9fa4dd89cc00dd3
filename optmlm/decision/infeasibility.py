"""Which of the user's own rows and bounds clash, and how much of each demand could be met."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import is_fixed
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.decision.compiled import CompiledModel, Stacked
from optmlm.decision.outcome import Shortfall
from optmlm.embedding.block import PredictorBlock
from optmlm.embedding.bounds import domains_in
from optmlm.results import Status, StopReason, conflict_message
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.conflict import smallest_conflict
from optmlm.solvers.run import Deadline, Run

MOST_SHORTFALLS = 4


@dataclass(frozen=True)
class Diagnosis:
    conflict: tuple[str, ...]
    shortfalls: tuple[Shortfall, ...]
    points: list[Floats]
    """Where each shortfall is least."""
    message: str


def diagnose(compiled: CompiledModel, deadline: Deadline) -> Diagnosis:
    """The blocks always hold, so that none of their own rows is ever named."""
    demands, blocks = _Demands(compiled, deadline), [each.block for each in compiled.blocks]
    predictions_matter = not demands.narrow_to_inputs()
    conflict = sorted(smallest_conflict(demands.all, demands.clash, deadline))
    on_results = [k for k in conflict if demands.on_results[k]]
    reached = [demands.nearest(k, conflict) for k in (on_results or conflict)[:MOST_SHORTFALLS]]
    shortfalls, points = (
        [each[0] for each in reached if each],
        [each[1] for each in reached if each and predictions_matter],
    )
    names = tuple(demands.names[k] for k in conflict)
    names = names or tuple(_given_values(blocks))
    message = conflict_message(names)
    if regions := {block.within for block in blocks} - {None}:
        message += f" (within={', '.join(map(repr, sorted(regions, key=str)))})"
    message = ". ".join([message, *map(str, shortfalls)])
    if deadline.seconds_left() == 0:
        message += ". The time limit ended the search for a smallest conflict"
    return Diagnosis(names, tuple(shortfalls), points, message)


def _given_values(blocks: list[PredictorBlock]) -> list[str]:
    """What is left to blame where no row or bound is: values outside the data, or else all."""
    given, outside = [], []
    for block in blocks:
        rows = block.rows
        for j, terms in block.terms.items() if rows.index is None else ():
            feature, [term] = rows.space.features[j], terms
            subject = f"input {feature.name!r} of {block.name}"
            if isinstance(term, dict):
                allowed = [text for text, on in term.items() if not _is_fixed_at(on, 0)]
                if len(allowed) < len(term):
                    given.append(f"{subject} is {' or '.join(allowed) or 'allowed no value'}")
            elif is_fixed(term):
                given.append(f"{subject} is fixed at {(value := pyo.value(term)):.6g}")
                if block.within and j in rows.numbers:
                    lower, upper = (side[rows.numbers.index(j)] for side in rows.extent)
                    if not lower <= value <= upper:
                        outside.append(
                            f"{given[-1]}, outside the data's {lower:.6g} to {upper:.6g}"
                        )
        own = [*block.given.values(), *block.choice.values(), *block.results]
        given += [f"{each.name} is fixed at {each.value:.6g}" for each in own if each.fixed]
    return outside or given


def _is_fixed_at(term: Any, value: float) -> bool:
    return term is not None and is_fixed(term) and pyo.value(term) == value


class _Demands:
    """The user's rows, then the bounds of the variables that the user can reach, as rows."""

    def __init__(self, compiled: CompiledModel, deadline: Deadline) -> None:
        form, self.deadline = compiled.form, deadline
        numbers = replace(compiled.numbers, products=None, hessian=None)
        regions = {id(each.block.component("region")) for each in compiled.blocks}
        loose = [id(v.parent_block()) not in regions for v in form.variables]
        loose &= ~np.array([v.is_binary() or v.fixed for v in form.variables])
        for each in compiled.blocks:  # thousands of bounds would explain nothing
            loose[each.inputs] &= each.block.rows.index is None
        bounded = np.isfinite(numbers.lower) | np.isfinite(numbers.upper)
        rows, columns = np.flatnonzero(compiled.is_users), np.flatnonzero(loose & bounded)
        self.owners = [form.rows[row] for row in rows] + [form.variables[c] for c in columns]
        self.names = [form.rows[row].name for row in rows]
        self.names += [f"bounds of {form.variables[column].name}" for column in columns]
        identity = sparse.eye_array(len(form.variables), format="csr")
        self.matrix = sparse.vstack([numbers.matrix[rows], identity[columns]], format="csr")
        self.lower = np.r_[numbers.row_lower[rows], numbers.lower[columns]]
        self.upper = np.r_[numbers.row_upper[rows], numbers.upper[columns]]
        results = np.concatenate([each.results.ravel() for each in compiled.blocks])
        self.on_results = abs(self.matrix[:, results]).sum(axis=1) > 0
        self.all = list(range(len(self.names)))

        inner = numbers.with_rows(np.flatnonzero(~compiled.is_users))
        self.without_encodings = replace(
            inner,
            lower=np.where(loose, -np.inf, numbers.lower),
            upper=np.where(loose, np.inf, numbers.upper),
        )
        # Encodings that ended where the user's rows do would stand in for those rows, unnamed.
        blocks = [(each.block, each.inputs) for each in compiled.blocks]
        nested = domains_in(self.without_encodings, blocks), domains_in(inner, blocks)
        domains = [
            loosest.bounded_by(by_bounds.bounded_by(by_rows).with_data())
            if loosest.unbounded.any()
            else loosest
            for loosest, by_bounds, by_rows in zip(*nested, compiled.domains(numbers), strict=True)
        ]
        self.held = compiled.stacked(self.without_encodings, domains)

    def narrow_to_inputs(self) -> bool:
        """Leave the predictions out, if the rest clashes anyway."""
        held, self.held = self.held, Stacked(self.without_encodings, [], [])
        clash = self.clash(others := np.flatnonzero(~self.on_results).tolist())
        self.all, self.held = (others, self.held) if clash else (self.all, held)
        return clash

    def clash(self, demands: list[int]) -> bool:
        return self._minimum(np.zeros(self.matrix.shape[1]), demands).status is Status.infeasible

    def nearest(self, demand: int, conflict: list[int]) -> tuple[Shortfall, Floats] | None:
        """Under all the other demands, or if those clash too, under the rest of the conflict."""
        body, owner = self.matrix[[demand]].toarray()[0], self.owners[demand]
        sides = [(1, self.lower[demand], owner.lb), (-1, self.upper[demand], owner.ub)]
        for others in (self.all, conflict):
            for sign, side, asked in sides:
                if not np.isfinite(side):
                    continue
                found = self._minimum(-sign * body, [k for k in others if k != demand])
                if found.status is Status.optimal and found.x is not None:
                    x = found.x[: len(body)]
                    if sign * (lack := side - body @ x) > 0:
                        return Shortfall(self.names[demand], float(asked), float(asked - lack)), x
        return None

    def _minimum(self, cost: Floats, demands: list[int]) -> Run:
        n, free = len(cost), np.full(len(cost), np.inf)
        rows = self.matrix[demands], self.lower[demands], self.upper[demands]
        asked = LinearData(cost, 0.0, *rows, -free, free, np.zeros(n, bool))
        held = self.held.numbers
        aimless = replace(held, cost=np.zeros_like(held.cost), offset=0.0)
        stacked = replace(self.held, numbers=aimless.extended(asked, np.arange(n)))
        run = stacked.solve(SolverConfig("highs"), self.deadline)
        if run.reason is StopReason.interrupted:
            raise KeyboardInterrupt
        return run
