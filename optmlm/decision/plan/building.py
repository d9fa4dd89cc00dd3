"""A plan as a Pyomo model."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyomo.environ as pyo

from optmlm.decision.plan.parts import Factor, Plan, Requirement, Term, sign_of
from optmlm.decision.plan.rows import row_in_words
from optmlm.embedding import add_predictor
from optmlm.errors import InputError, unknown
from optmlm.mlm import MLMRegressor
from optmlm.preprocessing.categories import codes_among
from optmlm.results import Model
from optmlm.surrogate import Surrogate


def build_plan(plan: Plan, surrogate: Any, *, n_jobs: int | None = None) -> Model:
    """Build a plan's Pyomo model, to edit, export or pass to `optimize`.

    Args:
        plan: What `read_plan` returned.
        surrogate: A `Surrogate`, or any other model that `add_predictor` takes, fitted to the table
            that the plan was read against.
        n_jobs: Worker processes, as in joblib, for asking the model about many rows.

    Returns:
        A ConcreteModel, with the variables `input[name]`, the block `predictor`, the constraints
            `require[name, side]`, and `objective`. With rows, the variables are `input[row, name]`,
            and a constraint's index ends with its row or group, if it has one. What is chosen
            from a list is in the block's `choice`.

    Raises:
        InputError: If the model has other inputs than the plan, or cannot be embedded.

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
    X, y = plan.data
    if set(map(str, getattr(surrogate, "feature_names_in_", X))) != set(X):
        raise InputError("The model has other inputs than the plan. Give both the same table.")
    m = pyo.ConcreteModel("plan")
    cells = _add_inputs(m, plan, surrogate)
    inputs: Any = {name: own for name, [own, *_] in cells.items()}
    if plan.rows is not None:
        columns = {name: plan.known[name] for name in X if name not in cells}
        inputs = pd.DataFrame(columns | cells, plan.known.index)[list(X)]
    block = add_predictor(m, surrogate, inputs, within=plan.within, data=(X, y), n_jobs=n_jobs)
    if (block.encoded.offered.outputs is None) != bool(plan.classes):
        raise InputError(
            "The plan names a class, so it needs a classifier."
            if plan.classes
            else f'The model is a classifier. Name a class, as "{y.columns[0]} = {y.iloc[0, 0]}".'
        )
    # A single decision's choices are narrowed by constraints, which a conflict can name.
    fewer = {name: values for name, values in plan.texts.items() if name not in cells}
    fewer = {n: values for n, values in fewer.items() if len(values) < len(_options(block, n))}
    sums = _Sums(m, plan, cells)
    allowed = {n: sum(sums.of(Factor(n, v), True)[0] for v in fewer[n]) == 1 for n in fewer}
    m.is_allowed = _constraints(allowed)
    m.require = _constraints(dict(each for r in plan.requirements for each in sums.required(r)))
    total = pyo.quicksum(sums.by_row(plan.objective))
    m.objective = pyo.Objective(expr=total, sense=getattr(pyo, plan.sense))
    if plan.rival:
        m.rival = pyo.Objective(expr=pyo.quicksum(sums.by_row(plan.rival)), sense=pyo.maximize)
    return m


class Scope(NamedTuple):
    """The rows that one of a requirement's constraints adds up."""

    key: tuple[Any, ...]
    rows: list[int]
    where: str | None


def scopes_of(plan: Plan, requirement: Requirement) -> list[Scope]:
    index, over = plan.known.index, requirement.over
    if requirement.groups:
        groups = pd.Series(range(len(index))).groupby(list(requirement.groups), sort=False)
        return [Scope((g,), rows.tolist(), f"{over} {g}") for g, rows in groups.indices.items()]
    if plan.rows is None or over == "total":
        return [Scope((), list(range(len(index))), None)]
    return [Scope(label, [r], row_in_words(index, r)) for r, label in enumerate(plan.labels)]


def _add_inputs(m: Model, plan: Plan, model: Any) -> dict[str, list[Any]]:
    """Declare the variables. Returns each row's cell for the inputs that the rows do not have."""
    labels, in_table = plan.labels, plan.rows is not None
    cells = {name: [value] * len(labels) for name, value in plan.given.items()}
    for name, values in plan.texts.items():
        if in_table or (isinstance(model, MLMRegressor) and len(values) == 1):
            cells[name] = [list(values) if len(values) > 1 else values[0]] * len(labels)
    bounds, domains, menus = {}, {}, {}
    for name, each in plan.numbers.items():
        ends = np.transpose(each.ends(plan.known)).tolist()
        listed = [[v for v in each.values if low <= v <= high] for low, high in ends]
        if in_table and len(each.values) == 1:
            cells[name] = [*each.values] * len(labels)
        elif in_table and each.values and not isinstance(model, Surrogate):
            cells[name] = listed
        else:
            for label, own, menu in zip(labels, ends, listed, strict=True):
                key = (*label, name) if label else name
                bounds[key], domains[key] = tuple(own), pyo.Integers if each.integer else pyo.Reals
                if len(each.values) > 1:
                    menus[*label, name] = menu
    m.input = pyo.Var(list(bounds), domain=domains or pyo.Reals, bounds=bounds or None)
    m.takes = pyo.Var([(*key, v) for key in menus for v in menus[key]], domain=pyo.Binary)
    m.takes_one = _constraints({k: sum(m.takes[*k, v] for v in menus[k]) == 1 for k in menus})
    m.is_listed = _constraints(
        {k: m.input[k] == sum(v * m.takes[*k, v] for v in menus[k]) for k in menus}
    )
    variables = (name for name in plan.numbers if name not in cells)
    return {name: [m.input[*label, name] for label in labels] for name in variables} | cells


def _constraints(by_index: dict[Any, Any]) -> Any:
    """Without a local rule, which would keep the model from being pickled."""
    rows = {k[0] if isinstance(k, tuple) and len(k) == 1 else k: v for k, v in by_index.items()}
    return pyo.Constraint(pyo.Set(initialize=list(rows), dimen=None), rule=rows)


def _options(block: Model, name: str) -> list[str]:
    return next(each.texts for each in block.rows.space.features if each.name == name)


def spelt_among(values: list[Any], value: Any, name: str) -> Any:
    """As the model has it."""
    texts = list(map(str, values))
    if (code := codes_among(texts, [value])[0]) < 0:
        raise unknown("value", value, texts, f" of {name!r} in the model")
    return values[code]


class _Sums:
    """The plan's terms as Pyomo expressions, one for each row."""

    def __init__(self, m: Model, plan: Plan, cells: dict[str, list[Any]]) -> None:
        self.block, self.plan, self.cells, self.labels = m.predictor, plan, cells, plan.labels

    def of(self, factor: Factor, as_variable: bool = False) -> list[Any]:
        (name, value), block, plan = factor, self.block, self.plan
        if name in plan.targets and value is None:
            return [
                block.outputs[*label, name] if label else block.outputs[name]
                for label in self.labels
            ]
        if name in plan.targets:
            own = spelt_among(block.probabilities.targets, value, name)
            return [block.probabilities[(*label, own) if label else own] for label in self.labels]
        if name in plan.texts:
            if not (plan.is_open(name) or as_variable):
                return [float(value in plan.texts[name])] * len(self.labels)
            own = spelt_among(_options(block, name), value, name)
            return [block.choice[*label, name, own] for label in self.labels]
        if name not in plan.numbers:
            known = plan.known[name]
            return list((known if value is None else known == value).astype(float).tolist())
        if not (plan.is_open(name) or as_variable):
            return [*plan.numbers[name].values] * len(self.labels)
        if not isinstance(self.cells[name][0], list):
            return self.cells[name]
        texts = {
            v: spelt_among(_options(block, name), v, name) for v in set().union(*self.cells[name])
        }
        return [
            pyo.quicksum(v * block.choice[*label, name, texts[v]] for v in values)
            for label, values in zip(self.labels, self.cells[name], strict=True)
        ]

    def by_row(self, terms: tuple[Term, ...], risk: float | None = None) -> list[Any]:
        """With a `risk`, each target is at the quantile that its term exceeds so often."""
        products = []
        for term in terms:
            # Alone, a single decision's fixed input stays a variable, which a conflict can name.
            alone = len(term.factors) == 1 and self.plan.rows is None
            alone &= term.name not in self.plan.texts or term.name not in self.cells
            factors = {k: self.of(factor, alone) for k, factor in enumerate(term.factors)}
            for k, factor in enumerate(term.factors):
                if risk is not None and factor.name in self.plan.targets:
                    factors[k] = self._at_worst(term, factor.name, risk)
            products.append(
                [prod(own, start=term.weight) for own in zip(*factors.values(), strict=True)]
            )
        return [sum(own) for own in zip(*products, strict=True)]

    def _at_worst(self, term: Term, target: str, risk: float) -> list[Any]:
        signs, plan = np.full(len(self.labels), term.weight), self.plan
        for factor in term.factors:
            if factor.name != target and factor.value is None:
                signs *= (
                    sign_of(plan, factor.name) if factor.name in plan.numbers else self.of(factor)
                )
        quantiles = {up: self.block.quantile(1 - risk if up else risk) for up in set(signs > 0)}
        pairs = zip(signs > 0, self.labels, strict=True)
        return [quantiles[up][(*label, target) if label else target] for up, label in pairs]

    def required(self, requirement: Requirement) -> Iterator[tuple[Any, Any]]:
        """The risk, 1 − chance, is shared evenly among the uncertain terms and the sides. The
        requirement fails only if one passes its quantile, so the chance holds however they are
        related."""
        plan, terms, chance = self.plan, requirement.terms, requirement.chance
        uncertain = sum(each.name in plan.targets for term in terms for each in term.factors)
        for side, limit in requirement.sides.items():
            risk = None if chance is None else (1 - chance) / uncertain / len(requirement.sides)
            bodies = self.by_row(terms, 1 - risk if risk and side == "min" else risk)
            limits = plan.known[limit].tolist() if isinstance(limit, str) else [limit] * len(bodies)
            for key, rows, _ in scopes_of(plan, requirement):
                body, own = pyo.quicksum(bodies[row] for row in rows), limits[rows[0]]
                row = None if side == "max" else own, body, None if side == "min" else own
                yield (requirement.name, side, *key), row
