"""From a [decide] table to a plan. Every mistake is refused here, before any fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from optmlm._utils.arrays import is_number
from optmlm.decision.plan import inputs
from optmlm.decision.plan.columns import Columns, spelling
from optmlm.decision.plan.inputs import limits, table_with
from optmlm.decision.plan.parts import Factor, Plan, Requirement, Term, sign_of
from optmlm.decision.plan.relations import relations_in
from optmlm.decision.plan.rows import Rows
from optmlm.decision.plan.terms import read_terms
from optmlm.embedding.regions import MOST_ROWS, REGIONS
from optmlm.errors import InputError, unknown

SENSES = ("minimize", "maximize")
SIDES = ("min", "max", "equals")


def read_plan(decide: Mapping[str, Any], X: Any, y: Any, rows: Any = None) -> Plan:
    """Check a plan against its table.

    A *plan* states a decision as plain data, so that you need write no Pyomo: what to minimize,
    which inputs may vary, and what must hold.

    Args:
        decide: A config's `[decide]` table, or a dictionary of the same shape. It has `minimize`
            or `maximize`, with a weight for any input or target, for a product such as
            "price * sales", or for a class's probability such as "enroll = yes". It may also have
            `inputs`, with their limits or fixed values; `require`, a list of constraints; and
            `within`, the region of the data to stay in. A linear equation that every row of `X`
            meets becomes a requirement, unless `relations` is false.
        X: The inputs, as a DataFrame.
        y: The targets, as a named Series or a DataFrame.
        rows: A DataFrame, for a decision in each of its rows. The inputs that it has are known, and
            the rest are decided. The objective is summed over the rows, and a requirement holds
            `over` "each" row, the "total", or each group of a column. Terms and limits may name
            any of its columns.

    Returns:
        The plan, for `solve_plan` or `build_plan`.

    Raises:
        InputError: For any mistake in the plan or the rows, which the message names.

    Examples:
        >>> from optmlm import datasets
        >>> from optmlm.decision.plan import read_plan
        >>> houses = datasets.houses(60)
        >>> decide = {
        ...     "minimize": {"area": 1},
        ...     "inputs": {"distance": {"min": 10}},
        ...     "require": [{"name": "worth", "terms": {"price": 1}, "min": 400, "chance": 0.9}],
        ... }
        >>> read_plan(decide, houses[["area", "distance"]], houses.price)
        Minimize area, within the data's box
          area: any value
          distance: at least 10
          worth: price at least 400 with chance 0.9
    """
    decide = table_with([*SENSES, "within", "relations", "inputs", "require"], decide, "[decide]")
    senses = [sense for sense in SENSES if sense in decide]
    if len(senses) != 1:
        raise InputError(
            "[decide] needs either minimize or maximize, as minimize = { cost = 1 }."
            + " Both together are for `optmlm optimize --front`." * bool(senses)
        )
    rows = rows if rows is None or isinstance(rows, Rows) else Rows(rows)
    columns = Columns(X, y, rows)
    rules = inputs.rules_by_name(decide.get("inputs", {}), columns)
    known = columns.known(rules)
    objective = read_terms(decide[senses[0]], columns, senses[0])

    def allowed(read: Any, names: Any) -> dict[str, Any]:
        return {n: read(n, rules.get(n, {}), columns) for n in names if n not in known}

    numbers = allowed(inputs.allowed_numbers, columns.numbers)
    texts = allowed(inputs.allowed_texts, columns.texts)
    given = allowed(inputs.given_time, [*columns.dates, *columns.durations])
    given |= {name: columns.table[name].iloc[0] for name in columns.left_out}
    if not (numbers or texts):
        cause = "the table has no input of numbers or text"
        if rows:
            cause = f"{rows.source} has every input. Remove the columns that are to be decided"
        raise InputError(f"There is nothing to decide: {cause}.")

    beyond = any(inputs.leaves_the_data(*each, columns) for each in numbers.items())
    usual = None if beyond or rows else "box"  # a row's box is that of its neighbours
    within = _region(decide["within"], columns) if "within" in decide else usual
    numbers = {name: inputs.held_to(within, name, each, columns) for name, each in numbers.items()}
    requirements = _requirements(decide.get("require", []), columns)
    plan = Plan(
        *(senses[0], objective, within, numbers, texts, given, requirements),
        rows=rows.table if rows else None,
        known=pd.DataFrame(rows.known, rows.table.index) if rows else pd.DataFrame(index=[0]),
        row_names=columns.in_rows,
        data=(columns.table, columns.outcomes),
        classes=_classes(columns),
    )
    for place, terms in {plan.sense: objective, **{r.name: r.terms for r in requirements}}.items():
        _check_terms(plan, terms, place)
    for each in requirements:
        _check_chance(plan, each)
    if not isinstance(keeps := decide.get("relations", within != "hull"), bool):
        raise InputError(f"relations in [decide] is true or false, not {keeps!r}.")
    return replace(plan, requirements=requirements + _relations(plan, columns)) if keeps else plan


def _relations(plan: Plan, columns: Columns) -> tuple[Requirement, ...]:
    """Those that bear on a decision, and that the plan does not state itself."""
    complete = [
        name
        for name in columns.numbers
        if not any(name in each and each[name].isna().any() for each in (columns.table, plan.known))
    ]
    stated = [{t.name for t in each.terms} for each in plan.requirements if "equals" in each.sides]
    return tuple(
        each
        for each in (relations_in(columns.table[complete]) if complete else ())
        if any(map(plan.is_open, names := {term.name for term in each.terms}))
        and names not in stated
    )


def _region(within: Any, columns: Columns) -> str:
    if within not in REGIONS:
        raise unknown("region", within, REGIONS, " for within")
    n_rows = len(columns.table[[*columns.numbers, *columns.texts]].drop_duplicates())
    if within != "box" and not columns.rows and n_rows > MOST_ROWS:
        raise InputError(
            f"within = {within!r} takes {MOST_ROWS:,} distinct rows, and there are {n_rows:,}. "
            "Use 'box', or fewer rows."
        )
    return str(within)


def _classes(columns: Columns) -> tuple[str, ...]:
    if columns.class_targets and len(columns.targets) > 1:
        name = columns.class_targets[0]
        raise InputError(f"{name!r} is a target of classes, so it must be the only target.")
    return columns.values_of(columns.targets[0]) if columns.class_targets else ()


def _check_terms(plan: Plan, terms: tuple[Term, ...], place: str) -> None:
    for term in terms:
        if plan.classes and Factor(target := plan.targets[0]) in term.factors:
            raise InputError(
                f"{place} names {target!r}, a target of classes. Name the class whose probability "
                f'counts, as "{target} = {plan.classes[-1]}".'
            )
        if sum(plan.is_open(factor.name) for factor in term.factors) > 2:
            raise InputError(
                f"{term.name!r} in {place} multiplies more than two things that are decided or "
                "predicted. A product takes two, and any that are known."
            )
    names = (factor.name for term in terms for factor in term.factors)
    if plan.rows is not None and not any(map(plan.is_open, names)):
        raise InputError(f"{place} names nothing that is decided or predicted.")


def _check_chance(plan: Plan, requirement: Requirement) -> None:
    """A target's quantile must be the worst case of its term, whatever is decided."""
    if requirement.chance is not None and plan.classes:
        raise InputError(f"{requirement.name} is on probabilities already. Remove its chance.")
    for term in requirement.terms if requirement.chance else ():
        names = [factor.name for factor in term.factors]
        targets = sum(name in plan.targets for name in names)
        unsigned = [n for n in names if n in plan.numbers and not sign_of(plan, n).all()]
        if targets > 1 or (targets and unsigned):
            raise InputError(
                f"{term.name!r} in {requirement.name} can have no chance. That takes one target, "
                "times numbers whose limits keep them on one side of 0."
            )


def _requirements(tables: Any, columns: Columns) -> tuple[Requirement, ...]:
    if not isinstance(tables, list | tuple):
        raise InputError("Start each requirement with [[decide.require]], in double brackets.")
    found = [_requirement(table, f"requirement {n}", columns) for n, table in enumerate(tables, 1)]
    names = [each.name for each in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two requirements are named {twice[0]!r}. Rename one.")
    return tuple(found)


def _requirement(table: Any, place: str, columns: Columns) -> Requirement:
    table = table_with(["terms", *SIDES, "chance", "over", "name"], table, place)
    name, chance = table.get("name", place), table.get("chance")
    if not (isinstance(name, str) and name):
        raise InputError(f"The name of {place} must be text, not {name!r}.")
    place = f"requirement {name!r}" if "name" in table else place
    if "terms" not in table:
        raise InputError(f"{place} needs terms, as terms = {{ {columns.targets[0]} = 1 }}.")
    terms = read_terms(table["terms"], columns, place)
    numbers, named = limits(table, SIDES, place, columns)
    sides = {side: (numbers | named)[side] for side in SIDES if side in table}
    if not sides or ("equals" in sides and len(sides) > 1):
        raise InputError(f"{place} needs min, max or both, or else equals alone.")
    if chance is not None:
        if not (is_number(chance) and 0 < chance < 1):
            raise InputError(
                f"chance of {place} must lie strictly between 0 and 1, as 0.9 does: not {chance!r}."
            )
        if not any(each.name in columns.targets for term in terms for each in term.factors):
            raise InputError(f"{place} names no target, so it is certain. Remove its chance.")
        if "equals" in sides or sides.get("min") == sides.get("max"):
            raise InputError(
                f"{place} asks for one exact value, which has no chance. Give a range."
            )
    return _over(Requirement(name, terms, sides, chance), table.get("over", "each"), place, columns)


def _over(requirement: Requirement, over: Any, place: str, columns: Columns) -> Requirement:
    if over == "each" or (over == "total" and columns.rows is None):
        return requirement
    name = over if over == "total" else spelling(str(over), columns.in_rows)
    if name is None or (rows := columns.rows) is None:
        raise unknown("value", over, ["each", "total", *columns.in_rows], f" for over in {place}")
    if requirement.chance is not None:
        raise InputError(f'{place} is a total, and a chance is for over = "each". Remove one.')
    groups = pd.Series("", rows.table.index)
    if over != "total":
        groups = rows.filled(
            name,
            rows.known[name] if name in rows.known and name in columns.texts else rows.groups(name),
        )
    for column in (side for side in requirement.sides.values() if isinstance(side, str)):
        cells, whose = rows.known[column], "all rows" if over == "total" else f"each {name}"
        rows.refuse(
            column,
            cells != cells.groupby(groups.to_numpy()).transform("first"),
            f"{{!r}} differs from the rows above, and {place} needs one limit for {whose}. For "
            "the column's sum, put it among the terms with the weight -1.",
        )
    return replace(requirement, over=name, groups=() if over == "total" else tuple(groups))
