"""What the user gives for each column, matched by name or key, as the model's features."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd
from pyomo.core.base.indexed_component import IndexedComponent

from optmlm._utils.arrays import SOLVER_INFINITY, Floats, Indices
from optmlm.decision.piecewise.inputs import is_pyomo
from optmlm.errors import InputError, OptmlmWarning, unknown
from optmlm.mlm.fitted import FittedRegressor
from optmlm.preprocessing import Preprocessor
from optmlm.preprocessing.columns import LeftOut, Number


@dataclass(frozen=True, eq=False)
class Inputs:
    """The numeric columns, which may move, and the features that all the others hold still."""

    labels: list[Any]
    terms: list[Any]
    places: Indices
    """Where each term stands among the features."""
    held: Floats

    def features(self, values: Floats) -> Floats:
        """From rows of the terms' values."""
        features = np.tile(self.held, (len(values), 1))
        features[:, self.places] = values
        return features


def read_inputs(fitted: FittedRegressor, inputs: Any) -> Inputs:
    preprocessor = fitted.preprocessor
    given, labels = _in_feature_order(preprocessor, inputs), _labels(preprocessor)
    numbers = [j for j, column in enumerate(preprocessor.columns) if type(column) is Number]
    terms = [_number(labels[j], given[j]) for j in numbers]
    places, row = preprocessor.origins.searchsorted(numbers), {}
    for j, column in enumerate(preprocessor.columns):
        if isinstance(column, LeftOut):
            row[j] = [0.0]
        else:
            row[j] = [0.0 if j in numbers else _one_value(preprocessor, j, given[j])]
    held = preprocessor.transform(pd.DataFrame(row))[0]
    return Inputs([labels[j] for j in numbers], terms, places, held)


def _labels(preprocessor: Preprocessor) -> list[Any]:
    return list(preprocessor.names or range(preprocessor.n_features))


def _in_feature_order(preprocessor: Preprocessor, inputs: Any) -> list[Any]:
    indexed = isinstance(inputs, IndexedComponent) and inputs.is_indexed()
    if indexed or isinstance(inputs, Mapping | pd.Series):
        inputs = _by_key(preprocessor, dict(inputs.items()), declared_order=indexed)
    terms = [inputs] if is_pyomo(inputs) or isinstance(inputs, Real) else list(inputs)
    if len(terms) != preprocessor.n_features:
        raise InputError(f"The model has {preprocessor.n_features} features, not {len(terms)}.")
    return terms


def _by_key(preprocessor: Preprocessor, keyed: dict[Any, Any], declared_order: bool) -> list[Any]:
    names, by_text = preprocessor.names, {str(key): term for key, term in keyed.items()}
    if names and (any(isinstance(key, str) for key in keyed) or set(by_text) == set(names)):
        for name, column in zip(names, preprocessor.columns, strict=True):
            if name not in by_text and not isinstance(column, LeftOut):
                raise InputError(f"inputs has nothing for feature {name!r}.")
        return [by_text.get(name) for name in names]
    if all(isinstance(key, Integral) for key in keyed):
        keys = sorted(keyed)
        if keys != list(keyed) and (keys[0] not in (0, 1) or keys[-1] - keys[0] >= len(keys)):
            raise InputError(
                f"The keys of inputs must count from 0 or from 1, and they are {list(keyed)}."
            )
        return [keyed[key] for key in keys]
    if not declared_order:
        warn(
            f"The keys of inputs, {list(keyed)}, name no features of the model, so their order "
            "counts. Give a list in feature order, or fit on a DataFrame with these columns.",
            OptmlmWarning,
            stacklevel=6,
        )
    return list(keyed.values())


def _number(label: Any, term: Any) -> Any:
    if isinstance(term, Real | np.bool_):
        if not abs(float(term)) < SOLVER_INFINITY:
            raise InputError(f"Input {label!r} is {term}, and it must be a finite number.")
        return float(term)
    if not hasattr(term, "is_constant") or term.is_indexed():
        raise InputError(
            f"Input {label!r} must be a Pyomo variable, expression or number, not {term!r}."
        )
    return term


def _one_value(preprocessor: Preprocessor, j: int, term: Any) -> Any:
    label, categories = _labels(preprocessor)[j], preprocessor.categories.get(j)
    if is_pyomo(term) or not pd.api.types.is_scalar(term) or pd.isna(term):
        remedy = "Give it one value in inputs"
        if categories:
            remedy += ", or embed a Surrogate, which lets the solver choose"
        raise InputError(f"Feature {label!r} is a {preprocessor.kinds[j]}. {remedy}.")
    if categories and preprocessor.codes(j, [term])[0] < 0:
        raise unknown("value", term, categories, f" of feature {label!r}")
    return term
