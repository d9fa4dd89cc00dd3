"""From weights by name to terms. A name may be a product, "price * sales", and a factor may have a
value, "enroll = yes". A column whose own name has one of those signs is still found."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from optmlm.decision.plan.columns import Columns, spelling
from optmlm.decision.plan.inputs import number
from optmlm.decision.plan.parts import Factor, Term
from optmlm.errors import InputError


def read_terms(weights: Any, columns: Columns, place: str) -> tuple[Term, ...]:
    weights = {weights: 1} if isinstance(weights, str) else weights
    if not isinstance(weights, Mapping):
        raise InputError(f"{place} needs a weight by name, as {{ cost = 1 }}, not {weights!r}.")
    terms = []
    for written, weight in weights.items():
        for factors, own in _by_value(_factors(str(written), columns.names), weight):
            found = tuple(_checked(each, columns, place) for each in factors)
            name = Term(1, found).name
            terms.append(Term(number(own, f"The weight of {name!r} in {place}"), found))
    if len({frozenset(Counter(term.factors).items()) for term in terms}) < len(terms):
        raise InputError(f"{place} names something twice, in two spellings. Keep one.")
    if not any(term.weight for term in terms):
        raise InputError(f"{place} needs a weight that is not 0.")
    return tuple(term for term in terms if term.weight)


def names_a_class(decide: Mapping[str, Any], targets: list[str]) -> bool:
    """Whether a plan gives a target a value, which must be known before the table is read."""
    factors = factors_in(decide, targets)
    return any(each.value is not None and spelling(each.name, targets) for each in factors)


def factors_in(decide: Mapping[str, Any], names: list[str]) -> Iterator[Factor]:
    """Of all the sums of a plan that has not been checked yet."""
    tables = decide.get("require")
    sums = (
        [t.get("terms") for t in tables if isinstance(t, Mapping)]
        if isinstance(tables, list)
        else []
    )
    sums += [decide.get("minimize"), decide.get("maximize")]
    return (
        factor
        for weights in ({each: 1} if isinstance(each, str) else each for each in sums)
        if isinstance(weights, Mapping)
        for written, weight in weights.items()
        for factors, _ in _by_value(_factors(str(written), names), weight)
        for factor in factors
    )


def _factors(written: str, names: list[str]) -> list[Factor]:
    """As they are spelt. Of the ways to cut at the stars, the one with the longest names."""
    pieces, factors = written.split("*"), []
    while pieces:
        for end in range(len(pieces), 0, -1):
            text = "*".join(pieces[:end])
            if is_name := spelling(text, names) is not None:
                break
        while not is_name and "=" in text and pieces[end:] and not pieces[end].strip():
            text, end = f"{text}*", end + 1  # a value such as A*
        name, sign, value = (text, "", "") if is_name else text.partition("=")
        factors.append(Factor(name if is_name else name.strip(), value.strip() if sign else None))
        del pieces[:end]
    return factors


def _by_value(factors: list[Factor], weight: Any) -> Iterator[tuple[list[Factor], Any]]:
    """A table of weights is by the values of the first factor."""
    if not isinstance(weight, Mapping) or factors[0].value is not None:
        yield factors, weight
        return
    for value, own in weight.items():
        yield [Factor(factors[0].name, value), *factors[1:]], own


def _checked(factor: Factor, columns: Columns, place: str) -> Factor:
    name, rows = columns.named(factor.name, place), columns.rows
    if name in (*columns.dates, *columns.durations):
        raise InputError(f"{place} names {name!r}, a time, which takes no weight.")
    is_target, is_number = name in columns.targets, name in columns.numbers
    if factor.value is None:
        if name in columns.texts:
            raise InputError(
                f"{name!r} in {place} is text, so it needs a weight by value, as "
                f'{{ "{columns.texts[name][0]}" = 2 }}.'
            )
        if rows and not is_target and (name in rows.known or not is_number):
            rows.read(name)
            if rows.known[name].dtype.kind != "f":
                raise InputError(f"{place} takes {name!r} as a number, and it is text elsewhere.")
        return Factor(name)
    if is_number or (rows and name in rows.known and rows.known[name].dtype.kind == "f"):
        raise InputError(f"{name!r} in {place} is a number, so it takes a weight, and no value.")
    if is_target and name not in columns.class_targets:
        if (columns.outcomes[name].astype(float) % 1).any():
            raise InputError(f"{place} names a class of {name!r}, whose values are fractions.")
        columns.class_targets.append(name)
    if rows and not is_target and name not in columns.texts:
        rows.known[name] = rows.groups(name)
    return Factor(name, columns.text_value(name, factor.value, place))
