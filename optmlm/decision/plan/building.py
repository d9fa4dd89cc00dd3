"""A plan as a Pyomo model."""

from typing import Any

import pyomo.environ as pyo

from optmlm.decision.embedding import add_predictor
from optmlm.decision.plan.parts import Plan, Requirement, Term
from optmlm.errors import InputError
from optmlm.results import Model
from optmlm.surrogate import Surrogate


def build_plan(plan: Plan, surrogate: Surrogate) -> Model:
    """The plan's MILP, to edit, export or pass to `optimize`.

    Args:
        plan: From `read_plan`.
        surrogate: Fitted to the table that the plan was read against.

    Returns:
        A ConcreteModel, with `input[name]`, the block `predictor`, `require[name, side]` and
        `objective`.
    """
    if {each.name for each in surrogate.inputs_} != {*plan.numbers, *plan.texts, *plan.given}:
        raise InputError("The surrogate has other inputs than the plan. Give both the same table.")
    m, numbers = pyo.ConcreteModel("plan"), plan.numbers
    m.input = pyo.Var(
        list(numbers),
        domain=lambda _, name: pyo.Integers if numbers[name].integer else pyo.Reals,
        bounds=lambda _, name: (numbers[name].lower, numbers[name].upper),
    )

    listed = {name: each.values for name, each in numbers.items() if len(each.values) > 1}
    m.takes = pyo.Var([(name, v) for name in listed for v in listed[name]], domain=pyo.Binary)

    @m.Constraint(list(listed))
    def takes_one(m: Model, name: str) -> Any:
        return sum(m.takes[name, value] for value in listed[name]) == 1

    @m.Constraint(list(listed))
    def is_listed(m: Model, name: str) -> Any:
        return m.input[name] == sum(value * m.takes[name, value] for value in listed[name])

    block = add_predictor(m, surrogate, dict(m.input.items()) | plan.given, within=plan.within)
    known = {each.name: each.categories for each in surrogate.inputs_}

    @m.Constraint([name for name, values in plan.texts.items() if len(values) < len(known[name])])
    def is_allowed(m: Model, name: str) -> Any:
        return sum(block.choice[name, value] for value in plan.texts[name]) == 1

    by_name = {each.name: each for each in plan.requirements}

    @m.Constraint([(name, side) for name in by_name for side in by_name[name].sides])
    def require(m: Model, name: str, side: str) -> Any:
        body, limit = _cautious_sum(m, by_name[name], side), by_name[name].sides[side]
        return (None if side == "max" else limit, body, None if side == "min" else limit)

    total = sum(term.weight * _variable(m, term) for term in plan.objective)
    m.objective = pyo.Objective(expr=total, sense=getattr(pyo, plan.sense))
    return m


def _variable(m: Model, term: Term) -> Any:
    if term.value is not None:
        return m.predictor.choice[term.name, term.value]
    return m.input[term.name] if term.name in m.input else m.predictor.outputs[term.name]


def _cautious_sum(m: Model, requirement: Requirement, side: str) -> Any:
    """The risk, 1 − chance, is shared evenly among the targets and the sides. The requirement
    fails only if some target passes its quantile, so the chance holds however they are related."""
    if requirement.chance is None:
        return sum(term.weight * _variable(m, term) for term in requirement.terms)
    uncertain = [term for term in requirement.terms if term.name in m.predictor.outputs]
    risk = (1 - requirement.chance) / len(uncertain) / len(requirement.sides)

    def at_worst(term: Term) -> Any:
        if term not in uncertain:
            return _variable(m, term)
        high_is_bad = (term.weight > 0) == (side == "max")
        return m.predictor.quantile(1 - risk if high_is_bad else risk)[term.name]

    return sum(term.weight * at_worst(term) for term in requirement.terms)
