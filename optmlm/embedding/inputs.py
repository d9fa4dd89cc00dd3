"""What the user gives for each feature: matched by name or key, checked, and tied to a block."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from pyomo.core.base.indexed_component import IndexedComponent
from pyomo.core.base.indexed_component_slice import IndexedComponent_slice

from optmlm._utils.arrays import SOLVER_INFINITY
from optmlm.embedding.features import Feature, FeatureSpace, InputRows
from optmlm.embedding.milp import row_unit
from optmlm.errors import InputError, unknown
from optmlm.results import Model

Terms = dict[int, list[Any]]
"""For each open feature, by row. A number has a float or an expression. A category has
{value: its binary, a number or None}, or an expression that equals its value."""


def read_inputs(space: FeatureSpace, inputs: Any, *, linear: bool) -> tuple[InputRows, Terms]:
    """For a `linear` encoding, the expressions must be linear, and categories may be open."""
    known, terms = {}, {}
    given = _in_feature_order(space, inputs)
    for j, (feature, cell) in enumerate(zip(space.features, given, strict=True)):
        # Another library's model may want a value even for an id.
        known[feature.label] = [space.training.table.iloc[0, j] if space.training else np.nan]
        if feature.kind == "number":
            terms[j] = [_number(feature.name, cell, linear)]
        elif feature.kind == "category" and linear:
            terms[j] = [_options(feature, cell)]
        elif feature.kind != "id":
            known[feature.label] = [_one_value(feature, cell)]
    numbers = [j for j in space.positions("number") if j in terms]
    categories = [j for j in space.positions("category") if j in terms]
    return InputRows(space, None, pd.DataFrame(known), numbers, categories), terms


def tie_inputs(block: Model, rows: InputRows, terms: Terms) -> list[Any]:
    """Add `inputs`, `choice` and `tie`. Returns a variable for each coordinate of each row.

    A variable that the user gives for a number stands for it as it is."""
    features = rows.space.features
    numbers = {
        (*label, features[j].name): (terms[j][r], row_unit(width))
        for r, label in enumerate(rows.labels)
        for j, width in zip(rows.numbers, rows.widths.tolist(), strict=False)
    }
    variables, seen = {}, set()
    for key, (term, _) in numbers.items():
        if is_variable(term) and id(term) not in seen:
            variables[key] = term
            seen.add(id(term))
    block.given = pyo.Var([key for key in numbers if key not in variables])
    ties = {}
    for key, (term, unit) in numbers.items():
        if key not in variables:
            variables[key] = block.given[key]
            ties[key] = variables[key] / unit == term / unit
    block.inputs = pyo.Reference({_bare(key): variables[key] for key in numbers}, ctype=pyo.Var)

    options = [(features[j].name, text) for j in rows.categories for text in features[j].texts]
    block.choice = pyo.Var(
        [(*r, *each) for r in rows.labels for each in options], within=pyo.Binary
    )
    for j in rows.categories:
        for label, term in zip(rows.labels, terms[j], strict=True):
            ties |= _tie_choice(block, label, features[j], term)
    block.tie = pyo.Constraint(list(ties), rule={_bare(key): row for key, row in ties.items()})

    shape = len(rows), -1
    parts = [list(block.inputs.values()), list(block.choice.values())]
    return np.hstack([np.fromiter(each, object).reshape(shape) for each in parts]).ravel().tolist()


def _tie_choice(
    block: Model, label: tuple[Any, ...], feature: Feature, term: Any
) -> dict[Any, Any]:
    name = feature.name
    options = {text: block.choice[*label, name, text] for text in feature.texts}
    ties = {(*label, f"one {name}"): sum(options.values()) == 1}
    if is_pyomo(term):
        return ties | {(*label, name): term == sum(float(t) * each for t, each in options.items())}
    for text, binary in term.items():
        if isinstance(binary, float):
            options[text].bounds = binary, binary
        elif binary is not None:
            ties[*label, f"{name} is {text}"] = options[text] == binary
    return ties


def _bare(key: tuple[Any, ...]) -> Any:
    return key[0] if len(key) == 1 else key


def is_pyomo(term: Any) -> bool:
    return hasattr(term, "is_expression_type")


def is_variable(term: Any) -> bool:
    return is_pyomo(term) and bool(term.is_variable_type())


def _is_keyed(inputs: Any) -> bool:
    indexed = isinstance(inputs, IndexedComponent) and inputs.is_indexed()
    return indexed or isinstance(inputs, Mapping | pd.Series)


def _in_feature_order(space: FeatureSpace, inputs: Any) -> list[Any]:
    features = space.features
    if _is_keyed(inputs):
        keyed = dict(inputs.items())
        if not all(isinstance(key, Integral) for key in keyed) or not keyed:
            return _by_name(space, keyed, spare_keys=not isinstance(inputs, Mapping))
        if {str(key) for key in keyed} == {feature.name for feature in features}:
            return _by_name(space, {str(key): term for key, term in keyed.items()}, False)
        keys = sorted(keyed)
        if keys[0] not in (0, 1) or keys[-1] - keys[0] != len(keys) - 1:
            raise InputError(
                f"The keys of inputs must count from 0 or from 1, and they are {keys}."
            )
        inputs = [keyed[key] for key in keys]
    several = isinstance(inputs, Iterable) and not isinstance(inputs, IndexedComponent | str)
    terms = list(inputs) if several or isinstance(inputs, IndexedComponent_slice) else [inputs]
    if len(terms) == len(space.positions("number")):
        numbers = iter(terms)
        return [next(numbers) if feature.kind == "number" else None for feature in features]
    if len(terms) != len(features):
        raise InputError(f"The model has {len(features)} features, not {len(terms)}.")
    return terms


def _by_name(space: FeatureSpace, keyed: dict[Any, Any], spare_keys: bool) -> list[Any]:
    """A spare key may be a misspelt text feature, which would silently be left free."""
    names = [feature.name for feature in space.features]
    spare = [key for key in keyed if key not in names]
    if spare and not space.is_named:
        raise InputError(
            f"The model was fitted without feature names, so {spare[0]!r} names none. Give the "
            "inputs as a list in feature order, or fit on a DataFrame."
        )
    if missing := [names[j] for j in space.positions("number") if names[j] not in keyed]:
        raise InputError(f"inputs has nothing for feature {missing[0]!r}.")
    left_free = any(names[j] not in keyed for j in space.positions("category"))
    if spare and left_free and not spare_keys:
        raise unknown("feature", spare[0], names, " in inputs")
    return [keyed.get(name) for name in names]


def _number(name: str, term: Any, linear: bool) -> Any:
    if isinstance(term, Real | np.bool_):
        if not abs(float(term)) < SOLVER_INFINITY:
            raise InputError(f"Input {name!r} is {term}, and it must be a finite number.")
        return float(term)
    if _is_keyed(term) or not hasattr(term, "polynomial_degree"):
        raise InputError(
            f"Input {name!r} must be a Pyomo variable, an expression or a number, not {term!r}."
        )
    if linear and term.polynomial_degree() not in (0, 1):
        raise InputError(
            f"Input {name!r} is not linear: {term}. Give it a variable of its own, with bounds."
        )
    return term


def _options(feature: Feature, term: Any) -> Any:
    if term is None:
        return {}
    if _is_keyed(term):
        given = {value: _number(feature.name, binary, True) for value, binary in term.items()}
    elif is_pyomo(term):
        if pd.to_numeric(pd.Series(feature.texts), errors="coerce").isna().any():
            raise InputError(
                f"Feature {feature.name!r} is text, so {term} cannot hold it. Leave it out of "
                f"inputs, and use the binaries block.choice[{feature.name!r}, value]."
            )
        return _number(feature.name, term, True)
    else:
        given = dict.fromkeys([term] if np.ndim(term) == 0 and not isinstance(term, set) else term)
    texts = feature.texts
    allowed = zip(_codes(feature, list(given)), given.values(), strict=True)
    return dict.fromkeys(texts, 0.0) | {texts[code]: binary for code, binary in allowed}


def _one_value(feature: Feature, cell: Any) -> Any:
    if is_pyomo(cell) or not pd.api.types.is_scalar(cell) or pd.isna(cell):
        remedy = "Give it one value in inputs"
        if feature.values:
            remedy += ", or embed a Surrogate, which lets the solver choose"
        raise InputError(f"Feature {feature.name!r} is a {feature.kind}. {remedy}.")
    return feature.values[_codes(feature, [cell])[0]] if feature.values else cell


def _codes(feature: Feature, values: list[Any]) -> list[int]:
    codes = feature.codes(values).tolist()
    if -1 in codes:
        place = f" of feature {feature.name!r}"
        raise unknown("value", values[codes.index(-1)], feature.texts, place)
    return list(codes)
