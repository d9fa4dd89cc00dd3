"""What the user gives for each feature, matched by name or key and checked."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core.base.indexed_component import IndexedComponent
from pyomo.core.base.indexed_component_slice import IndexedComponent_slice

from optmlm._utils.arrays import SOLVER_INFINITY
from optmlm.errors import InputError, unknown
from optmlm.surrogate.fitted import Input, TrainingRows


def read_inputs(training: TrainingRows, inputs: Any) -> list[Any]:
    """For each feature: a number's float or linear expression; a text's {value: its binary, a
    number or None} or numeric expression; any other column's value."""
    given = _in_feature_order(training.inputs, inputs)
    terms = []
    for position, (feature, term) in enumerate(zip(training.inputs, given, strict=True)):
        if feature.categories:
            term = _text(training, position, term)
        elif feature.is_number:
            term = _number(feature.name, term)
        elif feature.kind == "id":
            term = training.table.iloc[0, position]
        elif is_pyomo(term) or term is None:
            raise InputError(f"Feature {feature.name!r} is a date. Give it one value in inputs.")
        terms.append(term)
    return terms


def is_pyomo(term: Any) -> bool:
    return hasattr(term, "is_expression_type")


def _is_keyed(inputs: Any) -> bool:
    indexed = isinstance(inputs, IndexedComponent) and inputs.is_indexed()
    return indexed or isinstance(inputs, Mapping | pd.Series)


def _in_feature_order(features: list[Input], inputs: Any) -> list[Any]:
    if _is_keyed(inputs):
        keyed = dict(inputs.items())
        if not all(isinstance(key, Integral) for key in keyed) or not keyed:
            return _by_name(features, keyed, spare_keys=not isinstance(inputs, Mapping))
        if {str(key) for key in keyed} == {feature.name for feature in features}:
            return _by_name(features, {str(key): term for key, term in keyed.items()}, False)
        keys = sorted(keyed)
        if keys[0] not in (0, 1) or keys[-1] - keys[0] != len(keys) - 1:
            raise InputError(
                f"The keys of inputs must count from 0 or from 1, and they are {keys}."
            )
        inputs = [keyed[key] for key in keys]
    several = isinstance(inputs, Iterable) and not isinstance(inputs, IndexedComponent | str)
    terms = list(inputs) if several or isinstance(inputs, IndexedComponent_slice) else [inputs]
    if len(terms) == sum(feature.is_number for feature in features):
        numbers = iter(terms)
        return [next(numbers) if feature.is_number else None for feature in features]
    if len(terms) != len(features):
        raise InputError(f"The model has {len(features)} features, not {len(terms)}.")
    return terms


def _by_name(features: list[Input], keyed: dict[Any, Any], spare_keys: bool) -> list[Any]:
    """A spare key may be a misspelt text feature, which would silently be left free."""
    names = [feature.name for feature in features]
    spare = [key for key in keyed if key not in names]
    if spare and names == [str(position) for position in range(len(names))]:
        raise InputError(
            f"The model was fitted without feature names, so {spare[0]!r} names none. Give the "
            "inputs as a list in feature order, or fit on a DataFrame."
        )
    for feature in features:
        if feature.is_number and feature.name not in keyed:
            raise InputError(f"inputs has nothing for feature {feature.name!r}.")
    left_free = any(each.categories and each.name not in keyed for each in features)
    if spare and left_free and not spare_keys:
        raise unknown("feature", spare[0], names, " in inputs")
    return [keyed.get(name) for name in names]


def _number(name: str, term: Any) -> Any:
    if isinstance(term, Real | np.bool_):
        if not abs(float(term)) < SOLVER_INFINITY:
            raise InputError(f"Input {name!r} is {term}, and it must be a finite number.")
        return float(term)
    if _is_keyed(term) or not hasattr(term, "polynomial_degree"):
        raise InputError(
            f"Input {name!r} must be a Pyomo variable, a linear expression or a number, "
            f"not {term!r}."
        )
    if term.polynomial_degree() not in (0, 1):
        raise InputError(
            f"Input {name!r} is not linear: {term}. Give it a variable of its own, with bounds."
        )
    return term


def _text(training: TrainingRows, position: int, term: Any) -> Any:
    feature = training.inputs[position]
    if term is None:
        return dict.fromkeys(feature.categories)
    if _is_keyed(term):
        given = {value: _number(feature.name, binary) for value, binary in term.items()}
    elif is_pyomo(term):
        if pd.to_numeric(pd.Series(feature.categories), errors="coerce").isna().any():
            raise InputError(
                f"Feature {feature.name!r} is text, so {term} cannot hold it. Leave it out of "
                f"inputs, and use the binaries block.choice[{feature.name!r}, value]."
            )
        return _number(feature.name, term)
    else:
        given = dict.fromkeys([term] if np.ndim(term) == 0 and not isinstance(term, set) else term)
    allowed: dict[str, Any] = dict.fromkeys(feature.categories, 0.0)
    codes = training.preprocessor.codes(position, list(given))
    for code, (value, binary) in zip(codes, given.items(), strict=True):
        if code < 0:
            raise unknown("value", value, feature.categories, f" of feature {feature.name!r}")
        allowed[feature.categories[code]] = binary
    return allowed
