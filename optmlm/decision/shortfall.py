"""Which of the user's own rows and bounds clash, and how much of each demand could be met."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import is_fixed
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.decision.outcome import Shortfall
from optmlm.decision.outline import Outline, least
from optmlm.decision.piecewise.block import SurrogateBlock
from optmlm.results import conflict_message
from optmlm.solvers.session import Deadline

INFEASIBLE = 2
MOST_SHORTFALLS = 4


@dataclass(frozen=True)
class Diagnosis:
    conflict: tuple[str, ...]
    shortfalls: tuple[Shortfall, ...]
    points: list[Floats]
    """Where each shortfall is least."""
    message: str


def diagnose(outline: Outline, deadline: Deadline) -> Diagnosis:
    """The blocks always hold, so that none of their own rows is ever named."""
    demands = _Demands(outline, deadline)
    predictions_matter = not demands.narrow_to_inputs()
    conflict = demands.smallest_conflict()
    on_results = [k for k in conflict if demands.on_results[k]]
    reached = [demands.nearest(k, conflict) for k in (on_results or conflict)[:MOST_SHORTFALLS]]
    shortfalls, points = (
        [each[0] for each in reached if each],
        [each[1] for each in reached if each and predictions_matter],
    )
    names = tuple(demands.names[k] for k in conflict)
    names = names or tuple(_given_values([place.block for place in outline.places]))
    message = conflict_message(names)
    if regions := {place.block.within for place in outline.places} - {None}:
        message += f" (within={', '.join(map(repr, sorted(regions, key=str)))})"
    message = ". ".join([message, *map(str, shortfalls)])
    if deadline.seconds_left() == 0:
        message += ". The time limit ended the search for a smallest conflict"
    return Diagnosis(names, tuple(shortfalls), points, message)


def _given_values(blocks: list[SurrogateBlock]) -> list[str]:
    """What is left to blame where no row or bound is: values outside the data, or else all."""
    given, outside = [], []
    for block in blocks:
        for feature, term in zip(block.fitted.training.inputs, block.terms, strict=True):
            subject = f"input {feature.name!r} of {block.name}"
            if isinstance(term, dict):
                allowed = [text for text, on in term.items() if not _is_fixed_at(on, 0)]
                if len(allowed) < len(term):
                    given.append(f"{subject} is {' or '.join(allowed) or 'allowed no value'}")
            elif (feature.is_number or feature.categories) and is_fixed(term):
                given.append(f"{subject} is fixed at {(value := pyo.value(term)):.6g}")
                lower, upper = feature.lower, feature.upper
                if block.within and feature.is_number and not lower <= value <= upper:
                    outside.append(f"{given[-1]}, outside the data's {lower:.6g} to {upper:.6g}")
        own = [v for part in (block.inputs, block.choice, block.outputs) for v in part.values()]
        given += [f"{each.name} is fixed at {each.value:.6g}" for each in own if each.fixed]
    return outside or given


def _is_fixed_at(term: Any, value: float) -> bool:
    return term is not None and is_fixed(term) and pyo.value(term) == value


class _Demands:
    """The user's rows, then the bounds of the variables that the user can reach, as rows."""

    def __init__(self, outline: Outline, deadline: Deadline) -> None:
        self.outline, self.deadline = outline, deadline
        form, numbers = outline.form, outline.numbers
        inner = {
            id(variable)
            for place in outline.places
            for variable in place.block.component_data_objects(pyo.Var)
        }
        self.loose = np.array([id(variable) not in inner for variable in form.variables])
        self.loose[np.concatenate([np.r_[p.numbers, p.results] for p in outline.places])] = True
        self.loose &= ~np.array([v.is_binary() or v.fixed for v in form.variables])
        bounded = np.isfinite(numbers.lower) | np.isfinite(numbers.upper)
        rows, columns = np.flatnonzero(outline.is_users), np.flatnonzero(self.loose & bounded)
        self.owners = [form.rows[row] for row in rows] + [form.variables[c] for c in columns]
        self.names = [form.rows[row].name for row in rows]
        self.names += [f"bounds of {form.variables[column].name}" for column in columns]
        identity = sparse.eye_array(len(form.variables), format="csr")
        self.matrix = sparse.vstack([numbers.matrix[rows], identity[columns]], format="csr")
        self.lower = np.r_[numbers.row_lower[rows], numbers.lower[columns]]
        self.upper = np.r_[numbers.row_upper[rows], numbers.upper[columns]]
        results = np.concatenate([place.results for place in outline.places])
        self.on_results = abs(self.matrix[:, results]).sum(axis=1) > 0
        self.n_rows, self.all, self.held = (
            len(rows),
            list(range(len(self.names))),
            ~outline.is_users,
        )

    def narrow_to_inputs(self) -> bool:
        """Leave the predictions out, if the rest clashes anyway. The pieces end where the user's
        bounds do, and would else stand in for those bounds unnamed."""
        held, self.held = self.held, self.held & ~self.outline.is_piece
        others = np.flatnonzero(~self.on_results).tolist()
        clash = self._least(np.zeros(self.matrix.shape[1]), others).status == INFEASIBLE
        self.all, self.held = (others, self.held) if clash else (self.all, held)
        return bool(clash)

    def smallest_conflict(self) -> list[int]:
        """Drop runs of demands while the rest stay infeasible, in ever shorter runs."""
        kept, nothing = self.all, np.zeros(self.matrix.shape[1])
        runs = [[k for k in kept if k < self.n_rows], [k for k in kept if k >= self.n_rows]]
        while runs and self.deadline.seconds_left() != 0:
            run = runs.pop()
            rest = sorted(set(kept) - set(run))
            if run and self._least(nothing, rest).status == INFEASIBLE:
                kept = rest
            elif len(run) > 1:
                runs += [run[: len(run) // 2], run[len(run) // 2 :]]
        return kept

    def nearest(self, demand: int, conflict: list[int]) -> tuple[Shortfall, Floats] | None:
        """Under all the other demands, or if those clash too, under the rest of the conflict."""
        body, owner = self.matrix[[demand]].toarray()[0], self.owners[demand]
        sides = [(1, self.lower[demand], owner.lb), (-1, self.upper[demand], owner.ub)]
        for others in (self.all, conflict):
            for sign, side, asked in sides:
                if not np.isfinite(side):
                    continue
                cost = self.outline.visible(-sign * body)
                found = self._least(cost, [k for k in others if k != demand])
                if found.success and sign * (lack := side - body @ found.x) > 0:
                    return Shortfall(self.names[demand], float(asked), float(asked - lack)), found.x
        return None

    def _least(self, cost: Floats, demands: list[int]) -> Any:
        numbers, inner = self.outline.numbers, self.held
        rows = (
            sparse.vstack([numbers.matrix[inner], self.matrix[demands]]),
            np.r_[numbers.row_lower[inner], self.lower[demands]],
            np.r_[numbers.row_upper[inner], self.upper[demands]],
        )
        lower = np.where(self.loose, -np.inf, numbers.lower)
        upper = np.where(self.loose, np.inf, numbers.upper)
        return least(cost, (lower, upper), rows, self.outline.form.integers, self.deadline)
