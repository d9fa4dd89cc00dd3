"""What the user gives for each feature: matched by name or key, checked, and tied to a block."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from pyomo.core.base.indexed_component import IndexedComponent
from pyomo.core.base.indexed_component_slice import IndexedComponent_slice
from pyomo.core.expr import identify_variables, is_potentially_variable

from optmlm._utils.arrays import SOLVER_INFINITY
from optmlm.embedding.components import ByValue
from optmlm.embedding.features import Feature, FeatureSpace, InputRows
from optmlm.embedding.milp import row_unit
from optmlm.errors import InputError, unknown
from optmlm.preprocessing import folded
from optmlm.results import Model

Terms = dict[int, list[Any]]
"""For each open feature, by row. A number has a float or an expression. A category has
{value: its binary, a number or None}, or an expression that equals its value."""


def read_inputs(space: FeatureSpace, inputs: Any, *, choose: bool) -> tuple[InputRows, Terms]:
    """In one row every number is open, and so is every category if the solver may `choose`. In a
    table, only the columns with a variable or a choice are."""
    index, known = inputs.index if isinstance(inputs, pd.DataFrame) else None, {}
    terms: Terms = {}
    count = 1 if index is None else _count(index)
    for j, cells in enumerate(cells_by_feature(space, inputs)):
        feature, given = space.features[j], [None] * count if cells is None else cells
        # Another library's model may want a value even for an id.
        known[feature.label] = [
            space.training.table.iloc[0, j] if space.training else np.nan
        ] * count
        if index is not None and cells is not None and not _is_open(cells):
            known[feature.label] = _known(feature, cells)
        elif feature.kind == "number":
            terms[j] = _each(partial(_number, feature.name), given, index)
        elif feature.kind == "category" and choose:
            terms[j] = _each(partial(_options, feature), given, index)
        elif feature.kind != "id":
            known[feature.label] = _each(partial(_one_value, feature), given, index)
    numbers = [j for j in space.positions("number") if j in terms]
    categories = [j for j in space.positions("category") if j in terms]
    others = None
    if index is not None and space.is_named:
        others = inputs.loc[:, [str(each) not in map(str, known) for each in inputs.columns]]
    table = space.typed(pd.DataFrame(known))
    constants = frozenset(j for j in numbers if not any(map(is_potentially_variable, terms[j])))
    return InputRows(space, index, table, numbers, categories, constants, others), terms


def require_linear(rows: InputRows, terms: Terms) -> None:
    for j, column in terms.items():
        for row, cell in enumerate(column):
            for term in cell.values() if isinstance(cell, dict) else [cell]:
                if is_pyomo(term) and term.polynomial_degree() not in (0, 1):
                    raise InputError(
                        f"Input {rows.space.features[j].name!r}{rows.place(row)} is not linear: "
                        f"{term}. Give it a variable of its own, with bounds."
                    )


def cells_by_feature(space: FeatureSpace, inputs: Any) -> list[pd.Series | None]:
    """Each feature's cells, by row. None where the inputs leave it out."""
    if not isinstance(inputs, pd.DataFrame):
        cells = _in_feature_order(space, inputs)
        return [None if c is None else pd.Series(np.fromiter([c], object)) for c in cells]
    if twice := inputs.columns[inputs.columns.duplicated()].tolist():
        raise InputError(f"inputs has two columns named {twice[0]!r}. Keep one.")
    columns = {str(label): _aligned(column) for label, column in inputs.items()}
    if space.is_named and any(isinstance(each, str) for each in inputs.columns):
        return _by_name(space, columns, spare_keys=None)
    return _in_feature_order(space, list(columns.values()))


def _aligned(cells: pd.Series) -> pd.Series:
    """`Var(table.index)` has a set with no order, so `list(var.values())` or a slice may come in
    any. Such a column means each row's own variable. Expressions from it cannot be put right."""
    first = _sole_variable(cells.iloc[0]) if len(cells) else None
    if first is None or (family := first.parent_component()).index_set().isordered():
        return cells
    places = {id(variable): (k, key) for k, (key, variable) in enumerate(family.items())}
    found: list[Any] = [places.get(id(_sole_variable(cell))) for cell in cells]
    if None in found or any(a[0] >= b[0] for a, b in pairwise(found)):
        return cells
    labels, keys = cells.index.tolist(), [key for _, key in found]
    orders = [keys, *map(list, zip(*keys, strict=False))] if type(keys[0]) is tuple else [keys]
    orders = [order for order in orders if set(order) == set(labels)]
    if not orders or labels in orders:
        return cells
    if not all(map(is_variable, cells)):
        raise InputError(
            f"Column {cells.name!r} takes {family.name} in another order than the table's rows, "
            "since a Var over a pandas index has no order. Fill the column by label, as in "
            f"[{family.local_name}[i] for i in table.index]."
        )
    by_label = dict(zip(orders[0], cells, strict=True))
    return pd.Series(np.fromiter(map(by_label.get, labels), object), cells.index)


def _sole_variable(cell: Any) -> Any:
    found = list(identify_variables(cell)) if is_pyomo(cell) else []
    return found[0] if len(found) == 1 else None


def require_no_variable(name: str, cells: pd.Series) -> None:
    """For a number that is chosen from listed values."""
    for label, cell in cells.items():
        if is_potentially_variable(cell):
            raise InputError(
                f"Input {name!r} lists values in some rows, and is {cell} in row {label}. List "
                "values in every open row, or give each a variable."
            )


def options_among(cells: pd.Series | None) -> list[Any]:
    """The values that cells list to choose from."""
    if cells is None or cells.dtype != object:
        return []
    return list(dict.fromkeys(v for cell in cells if _is_listing(cell) for v in _listed(cell)))


def _count(index: pd.Index) -> int:
    if index.empty:
        raise InputError("inputs is a table with no rows.")
    if index.has_duplicates or pd.DataFrame(index.tolist()).isna().any(axis=None):
        raise InputError(
            "The table's index labels the block's rows, and a label is repeated or missing. Give "
            "each row its own, as reset_index(drop=True) does."
        )
    return len(index)


def _is_open(cells: pd.Series) -> bool:
    return cells.dtype == object and any(is_pyomo(c) or _is_listing(c) for c in cells)


def _is_listing(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | range | np.ndarray | pd.Index) or _is_keyed(cell)


def _listed(cell: Any) -> list[Any]:
    return list(cell.keys() if _is_keyed(cell) else cell)


def _known(feature: Feature, cells: pd.Series) -> Any:
    if feature.kind != "number" or cells.dtype.kind in "biuf":
        return cells.array
    numbers = pd.to_numeric(cells, errors="coerce")
    for row in np.flatnonzero(numbers.isna() & cells.notna())[:1]:
        raise InputError(
            f"Row {cells.index[row]} of inputs: {feature.name!r} must be a number, not "
            f"{cells.iloc[row]!r}."
        )
    return numbers.array


def _each(read: Callable[[Any], Any], cells: Iterable[Any], index: pd.Index | None) -> list[Any]:
    found = []
    try:
        for cell in cells:
            found.append(read(cell))
    except InputError as error:
        if index is None:
            raise
        raise InputError(f"Row {index[len(found)]} of inputs: {error}") from None
    return found


def tie_inputs(block: Model, rows: InputRows, terms: Terms, copies: bool) -> list[Any]:
    """Add `inputs`, `choice` and `tie`. Returns a variable for each coordinate of each row.

    A variable that the user gives for a number stands for it as it is, but for `copies`."""
    features, units = rows.space.features, [row_unit(each) for each in rows.widths]
    numbers = {
        (*label, features[j].name): (terms[j][r], unit)
        for r, label in enumerate(rows.labels)
        for j, unit in zip(rows.numbers, units, strict=False)
    }
    variables, seen = {}, set()
    for key, (term, _) in numbers.items():
        if is_variable(term) and id(term) not in seen and not copies:
            variables[key] = term
            seen.add(id(term))
    given = [key for key in numbers if key not in variables]
    block.given = pyo.Var(pyo.Set(initialize=given, dimen=None))
    ties = {}
    for key, (term, unit) in numbers.items():
        if key not in variables:
            variables[key] = block.given[key]
            ties[key] = variables[key] / unit == term / unit
    block.inputs = pyo.Reference({_bare(key): variables[key] for key in numbers}, ctype=pyo.Var)

    options = [(features[j].name, text) for j in rows.categories for text in features[j].texts]
    block.choice = ByValue(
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


def _by_name(space: FeatureSpace, keyed: dict[Any, Any], spare_keys: bool | None) -> list[Any]:
    """A spare key may be a misspelt text feature, which would silently be left free. With None for
    `spare_keys`, only one that looks like it is taken for that."""
    names = [feature.name for feature in space.features]
    spare = [key for key in keyed if key not in names]
    if spare and not space.is_named:
        raise InputError(
            f"The model was fitted without feature names, so {spare[0]!r} names none. Give the "
            "inputs as a list in feature order, or fit on a DataFrame."
        )
    if missing := [names[j] for j in space.positions("number") if names[j] not in keyed]:
        raise InputError(f"inputs has nothing for feature {missing[0]!r}.")
    left_free = [folded(names[j]) for j in space.positions("category") if names[j] not in keyed]
    if spare_keys is None:
        spare = [key for key in spare if get_close_matches(folded(key), left_free, cutoff=0.8)]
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
            f"Input {name!r} must be a Pyomo variable, an expression or a number, not {term!r}."
        )
    return term


def _options(feature: Feature, term: Any) -> Any:
    if term is None:
        return {}
    if _is_keyed(term):
        given = {value: _number(feature.name, binary) for value, binary in term.items()}
    elif is_pyomo(term):
        if pd.to_numeric(pd.Series(feature.texts), errors="coerce").isna().any():
            raise InputError(
                f"Feature {feature.name!r} is text, so {term} cannot hold it. Leave it out of "
                f"inputs, and use the binaries block.choice[{feature.name!r}, value]."
            )
        return _number(feature.name, term)
    else:
        given = dict.fromkeys(term if _is_listing(term) else [term])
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
    exact = {text: code for code, text in enumerate(feature.texts)}
    codes = [exact[str(v)] if str(v) in exact else int(feature.codes([v])[0]) for v in values]
    if -1 in codes:
        place = f" of feature {feature.name!r}"
        raise unknown("value", values[codes.index(-1)], feature.texts, place)
    return codes
