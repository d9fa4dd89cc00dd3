"""The user's model, with all that is known of it before an encoding is chosen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pyomo.core.base.indexed_component import IndexedComponent

from optmlm._utils.arrays import Floats
from optmlm.embedding.errors import OwnErrors
from optmlm.embedding.features import Feature, FeatureSpace
from optmlm.embedding.inputs import cells_by_feature, is_pyomo, options_among, require_no_variable
from optmlm.embedding.readers import read_model
from optmlm.embedding.readers.plain import PlainModel
from optmlm.errors import InputError
from optmlm.estimator.base import fitted_of
from optmlm.mlm import MLMClassifier, MLMRegressor
from optmlm.preprocessing import Preprocessor
from optmlm.preprocessing.columns import LeftOut, Number
from optmlm.surrogate import Surrogate
from optmlm.surrogate.fitted import TrainingRows
from optmlm.surrogate.followed.model import knows_its_spread


@dataclass(frozen=True, eq=False)
class Source:
    model: Any
    space: FeatureSpace
    plain: PlainModel
    target_names: list[str] | None
    n_jobs: int | None = None

    @classmethod
    def of(cls, model: Any, inputs: Any, data: Any, n_jobs: int | None) -> Self:
        X, y = (None, None) if data is None or isinstance(model, Surrogate) else _pair(data)
        plain = read_model(model, _keys(inputs) if X is None else list(X))
        names = getattr(model, "target_names_", None)
        if isinstance(model, Surrogate):
            return cls(model, FeatureSpace.of(fitted_of(model).training), plain, names, n_jobs)
        if isinstance(model, MLMRegressor | MLMClassifier):
            space = _space_of_references(fitted_of(model))
        else:
            space = FeatureSpace(plain.features or _named_by(inputs if X is None else X))
        space = _with_options(space, inputs, X, tells=plain.features is not None)
        if X is not None:
            space = _with_data(space, X, y, plain.classes)
            named = isinstance(y, pd.DataFrame) or getattr(y, "name", None) is not None
            names = names or ([str(each) for each in pd.DataFrame(y)] if named else None)
        return cls(model, space, plain, names, n_jobs)

    @property
    def knows_its_spread(self) -> bool:
        return knows_its_spread(self.model)

    @property
    def has_spread(self) -> bool:
        return self.plain.classes is None and (self.knows_its_spread or bool(self.space.training))

    def spread(self, table: pd.DataFrame) -> Floats:
        if self.knows_its_spread:
            spread = self.model.predict(self.space.as_fitted(table), return_std=True)[1]
            return np.asarray(spread).reshape(len(table), -1)
        return np.tile(self.errors.size, (len(table), 1))

    @cached_property
    def errors(self) -> OwnErrors:
        return OwnErrors.of(self.model, self.plain, self.space, self.n_jobs)

    @property
    def wild_rows(self) -> tuple[int, ...]:
        return () if self.knows_its_spread else self.errors.followed.training.wild


def _pair(data: Any) -> tuple[pd.DataFrame, Any]:
    if not (isinstance(data, tuple | list) and len(data) == 2):
        raise InputError("data must be the pair (X, y) of the rows that the model was fitted to.")
    X, y = pd.DataFrame(data[0]), data[1]
    if len(X) != len(y) or len(X) < 2:
        raise InputError(f"data needs two rows or more, and X has {len(X)} and y has {len(y)}.")
    return X, y


def _space_of_references(fitted: Any) -> FeatureSpace:
    """An MLM's reference points stand for its data."""
    preprocessor, learned, features = fitted.preprocessor, fitted.distance_map, []
    references = learned.references * learned.scale + learned.centre
    data = np.full((len(references), len(preprocessor.columns)), np.nan)
    for j, column in enumerate(preprocessor.columns):
        kind = "id" if isinstance(column, LeftOut) else column.kind
        label, own = preprocessor.names[j] if preprocessor.names else j, preprocessor.origins == j
        if type(column) is Number:
            kind, data[:, j] = "number", references[:, own][:, 0]
        elif values := preprocessor.categories.get(j):
            known = np.zeros((len(values), own.sum()))
            column.write(np.arange(len(values), dtype=float), known)
            data[:, j] = (2 * references[:, own] @ known.T - (known**2).sum(axis=1)).argmax(axis=1)
        features.append(Feature(label, kind, tuple(preprocessor.categories.get(j, ()))))
    return FeatureSpace(features, data)


def _keys(inputs: Any) -> list[Any]:
    is_keyed = isinstance(inputs, Mapping | pd.Series | pd.DataFrame | IndexedComponent)
    return list(inputs.keys()) if is_keyed else []


def _named_by(inputs: Any) -> list[Feature]:
    """For a model that does not tell its columns."""
    if labels := _keys(inputs):
        if all(isinstance(each, str) for each in labels):
            return [Feature(each) for each in labels]
        return [Feature(j) for j in range(len(labels))]
    return [Feature(j) for j in range(1 if is_pyomo(inputs) else len(inputs))]


def _with_options(
    space: FeatureSpace, inputs: Any, X: pd.DataFrame | None, tells: bool
) -> FeatureSpace:
    """With the values of each category that the model does not tell, from the data and the inputs.
    A number for which the inputs list values becomes a category of those."""
    features, data = list(space.features), space.data
    text = [
        j for j in range(len(features)) if X is not None and not tells and _is_text(X.iloc[:, j])
    ]
    for j in text:
        features[j] = replace(features[j], kind="category")
    columns = cells_by_feature(FeatureSpace(features), inputs)
    for j, (feature, cells) in enumerate(zip(features, columns, strict=True)):
        listed = options_among(cells)
        is_open = listed or feature.kind == "category"
        given = list(filter(pd.api.types.is_scalar, cells)) if is_open and cells is not None else []
        if feature.kind == "number" and listed:
            require_no_variable(feature.name, cells)
            values = tuple(dict.fromkeys(each for each in [*listed, *given] if pd.notna(each)))
            features[j] = replace(feature, kind="category", values=values)
            if data is not None:
                data = np.where(
                    np.arange(len(features)) == j, features[j].nearest(data[:, [j]]), data
                )
        elif feature.kind == "category" and not feature.values:
            seen = [] if X is None else _in_order(space, X).iloc[:, j].dropna().unique().tolist()
            values = tuple(
                dict.fromkeys(each for each in [*seen, *listed, *given] if pd.notna(each))
            )
            if not values:
                raise InputError(
                    f"The model does not tell the values of feature {feature.name!r}. List those "
                    "to choose from in inputs, or pass data=(X, y)."
                )
            features[j] = replace(feature, values=values)
        elif feature.kind == "number" and not tells and cells is not None and _is_text(cells):
            features[j] = replace(feature, kind="given")
    return FeatureSpace(features, data)


def _is_text(cells: pd.Series) -> bool:
    return cells.dtype.kind not in "biuf" and not any(
        is_pyomo(each) or (isinstance(each, int | float) and pd.notna(each)) for each in cells
    )


def _in_order(space: FeatureSpace, X: pd.DataFrame) -> pd.DataFrame:
    labels = [each.label for each in space.features]
    if space.is_named and all(isinstance(each, str) for each in X.columns):
        if missing := [each for each in labels if each not in X.columns]:
            raise InputError(f"The X of data has no column {missing[0]!r}, which the model takes.")
        return X[labels]
    if X.shape[1] != len(labels):
        raise InputError(f"The model has {len(labels)} features, and the X of data {X.shape[1]}.")
    return X.set_axis(labels, axis=1)


def _with_data(space: FeatureSpace, X: pd.DataFrame, y: Any, classes: Any) -> FeatureSpace:
    X = _in_order(space, X).copy()
    for j in space.positions("category"):
        if space.features[j].codes(X.iloc[:, j].dropna()).min(initial=0) >= 0:
            X.isetitem(j, X.iloc[:, j].astype("category"))
    if classes is None:
        targets = pd.DataFrame(y).apply(pd.to_numeric, errors="coerce").to_numpy(float)
        if not np.isfinite(targets).all():
            row = int(np.argmin(np.isfinite(targets).all(axis=1)))
            raise InputError(f"The y of data needs a number in every row, and row {row} has none.")
    else:
        targets = np.ravel(y)[:, None] == np.array(classes, object)
    training = TrainingRows(Preprocessor.fit(X), [], X, targets.astype(float))
    return FeatureSpace(space.features, space.coded(X), training)
