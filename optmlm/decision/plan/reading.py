"""From a [decide] table to a plan. Every mistake is refused here, before any fit."""

from collections.abc import Mapping
from typing import Any

from optmlm._utils.arrays import is_number
from optmlm.decision.plan import inputs
from optmlm.decision.plan.columns import Columns
from optmlm.decision.plan.keys import limits, number, table_with
from optmlm.decision.plan.parts import Plan, Requirement, Term
from optmlm.embedding.regions import MOST_ROWS, REGIONS
from optmlm.errors import InputError, unknown

SENSES = ("minimize", "maximize")
SIDES = ("min", "max", "equals")


def read_plan(decide: Mapping[str, Any], X: Any, y: Any) -> Plan:
    """Check a plan against its table.

    A *plan* states a decision as plain data, so that you need write no Pyomo: what to minimize,
    which inputs may vary, and what must hold.

    Args:
        decide: A config's `[decide]` table, or a dictionary of the same shape. It has `minimize`
            or `maximize`, with a weight for any input or target. It may also have `inputs`, with
            their limits or fixed values; `require`, a list of constraints; and `within`, the
            region of the data to stay in.
        X: The inputs, as a DataFrame.
        y: The targets, as a named Series or a DataFrame.

    Returns:
        The plan, for `solve_plan` or `build_plan`.

    Raises:
        InputError: For any mistake in the plan, which the message names.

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
    decide = table_with([*SENSES, "within", "inputs", "require"], decide, "[decide]")
    senses = [sense for sense in SENSES if sense in decide]
    if len(senses) != 1:
        raise InputError("[decide] needs either minimize or maximize, as minimize = { cost = 1 }.")
    columns = Columns(X, y)
    objective = _terms(decide[senses[0]], columns, senses[0])

    rules = inputs.rules_by_name(decide.get("inputs", {}), columns)
    numbers = {n: inputs.allowed_numbers(n, rules.get(n, {}), columns) for n in columns.numbers}
    texts = {n: inputs.allowed_texts(n, rules.get(n, {}), columns) for n in columns.texts}
    times = [*columns.dates, *columns.durations]
    given = {name: inputs.given_time(name, rules.get(name, {}), columns) for name in times}
    given |= {name: columns.table[name].iloc[0] for name in columns.left_out}
    if not (numbers or texts):
        raise InputError("There is nothing to decide: the table has no input of numbers or text.")

    beyond = any(inputs.leaves_the_data(*each, columns) for each in numbers.items())
    within = _region(decide["within"], columns) if "within" in decide else None if beyond else "box"
    numbers = {name: inputs.held_to(within, name, each, columns) for name, each in numbers.items()}
    requirements = _requirements(decide.get("require", []), columns)
    return Plan(senses[0], objective, within, numbers, texts, given, requirements)


def _region(within: Any, columns: Columns) -> str:
    if within not in REGIONS:
        raise unknown("region", within, REGIONS, " for within")
    n_rows = len(columns.table[[*columns.numbers, *columns.texts]].drop_duplicates())
    if within != "box" and n_rows > MOST_ROWS:
        raise InputError(
            f"within = {within!r} takes {MOST_ROWS:,} distinct rows, and there are {n_rows:,}. "
            "Use 'box', or fewer rows."
        )
    return str(within)


def _terms(weights: Any, columns: Columns, place: str) -> tuple[Term, ...]:
    weights = {weights: 1} if isinstance(weights, str) else weights
    if not isinstance(weights, Mapping):
        raise InputError(f"{place} needs a weight by name, as {{ cost = 1 }}, not {weights!r}.")
    terms = []
    for written, weight in weights.items():
        name = columns.named(written, place)
        its_weight = f"The weight of {name!r} in {place}"
        if name in (*columns.dates, *columns.durations):
            raise InputError(f"{place} names {name!r}, a time, which takes no weight.")
        if name not in columns.texts:
            terms.append(Term(number(weight, its_weight), name))
        elif isinstance(weight, Mapping):
            terms += [
                Term(number(each, its_weight), name, columns.text_value(name, value, place))
                for value, each in weight.items()
            ]
        else:
            raise InputError(
                f"{name!r} in {place} is text, so it needs a weight by value, as "
                f'{{ "{columns.texts[name][0]}" = 2 }}.'
            )
    if len({term[1:] for term in terms}) < len(terms):
        raise InputError(f"{place} names something twice, in two spellings. Keep one.")
    if not any(term.weight for term in terms):
        raise InputError(f"{place} needs a weight that is not 0.")
    return tuple(term for term in terms if term.weight)


def _requirements(tables: Any, columns: Columns) -> tuple[Requirement, ...]:
    if not isinstance(tables, list | tuple):
        raise InputError("Start each requirement with [[decide.require]], in double brackets.")
    found = [_requirement(table, f"requirement {n}", columns) for n, table in enumerate(tables, 1)]
    names = [each.name for each in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two requirements are named {twice[0]!r}. Rename one.")
    return tuple(found)


def _requirement(table: Any, place: str, columns: Columns) -> Requirement:
    table = table_with(["terms", *SIDES, "chance", "name"], table, place)
    name, chance = table.get("name", place), table.get("chance")
    if not (isinstance(name, str) and name):
        raise InputError(f"The name of {place} must be text, not {name!r}.")
    place = f"requirement {name!r}" if "name" in table else place
    if "terms" not in table:
        raise InputError(f"{place} needs terms, as terms = {{ {columns.targets[0]} = 1 }}.")
    terms, sides = _terms(table["terms"], columns, place), limits(table, SIDES, place)
    if not sides or ("equals" in sides and len(sides) > 1):
        raise InputError(f"{place} needs min, max or both, or else equals alone.")
    if chance is not None:
        if not (is_number(chance) and 0 < chance < 1):
            raise InputError(
                f"chance of {place} must lie strictly between 0 and 1, as 0.9 does: not {chance!r}."
            )
        if not any(term.name in columns.targets for term in terms):
            raise InputError(f"{place} names no target, so it is certain. Remove its chance.")
        if "equals" in sides or sides.get("min") == sides.get("max"):
            raise InputError(
                f"{place} asks for one exact value, which has no chance. Give a range."
            )
    return Requirement(name, terms, sides, chance)
