"""A plan as a Pyomo model."""

from typing import Any

import pyomo.environ as pyo

from optmlm.decision.plan.parts import Plan, Requirement, Term
from optmlm.embedding import add_predictor
from optmlm.errors import InputError
from optmlm.results import Model
from optmlm.surrogate import Surrogate


def build_plan(plan: Plan, surrogate: Surrogate) -> Model:
    """Build a plan's MILP, to edit, export or pass to `optimize`.

    Args:
        plan: What `read_plan` returned.
        surrogate: A surrogate fitted to the table that the plan was read against.

    Returns:
        A ConcreteModel, with the variables `input[name]`, the block `predictor`, the constraints
            `require[name, side]`, and `objective`.

    Raises:
        InputError: If the surrogate has other inputs than the plan.

    Examples:
        >>> from sklearn.linear_model import LinearRegression
        >>> from optmlm import Surrogate, datasets
        >>> from optmlm.decision.plan import build_plan, read_plan
        >>> houses = datasets.houses(60)
        >>> X, y = houses[["area", "distance"]], houses.price
        >>> surrogate = Surrogate(LinearRegression(), random_state=0).fit(X, y)
        >>> m = build_plan(read_plan({"maximize": {"price": 1, "area": -2}}, X, y), surrogate)
        >>> print(m.objective.expr)
        predictor.outputs[price] - 2.0*input[area]
    """
    if {each.name for each in surrogate.inputs_} != {*plan.numbers, *plan.texts, *plan.given}:
        raise InputError("The surrogate has other inputs than the plan. Give both the same table.")
    m, numbers = pyo.ConcreteModel("plan"), plan.numbers
    m.input = pyo.Var(
        list(numbers),
        domain={n: pyo.Integers if each.integer else pyo.Reals for n, each in numbers.items()},
        bounds={name: (each.lower, each.upper) for name, each in numbers.items()},
    )

    listed = {name: each.values for name, each in numbers.items() if len(each.values) > 1}
    m.takes = pyo.Var([(name, v) for name in listed for v in listed[name]], domain=pyo.Binary)
    m.takes_one = _rows({n: sum(m.takes[n, v] for v in listed[n]) == 1 for n in listed})
    m.is_listed = _rows(
        {n: m.input[n] == sum(v * m.takes[n, v] for v in listed[n]) for n in listed}
    )

    block = add_predictor(m, surrogate, dict(m.input.items()) | plan.given, within=plan.within)
    known = {each.name: each.categories for each in surrogate.inputs_}
    fewer = {name: values for name, values in plan.texts.items() if len(values) < len(known[name])}
    m.is_allowed = _rows({n: sum(block.choice[n, v] for v in fewer[n]) == 1 for n in fewer})
    m.require = _rows({(r.name, s): _row(m, r, s) for r in plan.requirements for s in r.sides})

    total = sum(term.weight * _variable(m, term) for term in plan.objective)
    m.objective = pyo.Objective(expr=total, sense=getattr(pyo, plan.sense))
    return m


def _rows(by_index: dict[Any, Any]) -> Any:
    """Without a local rule, which would keep the model from being pickled."""
    return pyo.Constraint(list(by_index), rule=by_index)


def _row(m: Model, requirement: Requirement, side: str) -> Any:
    body, limit = _cautious_sum(m, requirement, side), requirement.sides[side]
    return (None if side == "max" else limit, body, None if side == "min" else limit)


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
