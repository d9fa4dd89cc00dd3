"""Following the user's columns through a pipeline's steps, without doing their arithmetic."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from optmlm.embedding.features import Feature
from optmlm.embedding.readers.reading import NativeCategories, origin

SCALERS = {"StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"}
PROJECTIONS = {
    "PCA", "IncrementalPCA", "TruncatedSVD", "FactorAnalysis", "FastICA", "PLSRegression",
    "LinearDiscriminantAnalysis", "GaussianRandomProjection", "SparseRandomProjection",
}  # fmt: skip
ENCODERS = {"OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}


@dataclass(frozen=True)
class Column:
    """A column between two steps. One may stand for several that cannot be told apart."""

    sources: frozenset[int]
    """The user's columns on which it depends."""
    nonlinear: tuple[tuple[str, frozenset[int]], ...] = ()
    """The steps on its way that are not affine, each with the sources that it took."""
    unchanged: bool = False
    """Whether it still holds its one source's values."""
    indicator: bool = False
    sparse: bool = False


def merged(columns: Sequence[Column], nonlinear_step: str | None = None) -> Column:
    sources = frozenset().union(*(column.sources for column in columns))
    steps = [step for column in columns for step in column.nonlinear]
    steps += [(nonlinear_step, sources)] if nonlinear_step else []
    return Column(
        sources,
        tuple(dict.fromkeys(steps)),
        indicator=not nonlinear_step and all(column.indicator for column in columns),
        sparse=any(column.sparse for column in columns),
    )


def widened(columns: list[Column], width: int | None) -> list[Column]:
    return columns if width in (None, len(columns)) else [merged(columns)] * (width or 0)


def is_scaler(step: Any) -> bool:
    return origin(step)[1] in SCALERS and not getattr(step, "clip", False)


class Lineage:
    """What the steps tell of the user's columns, and where each column goes."""

    def __init__(self, labels: Sequence[Any], steps: Iterable[tuple[str, Any]]) -> None:
        self.features = [Feature(label, "id") for label in labels]
        columns = [Column(frozenset([j]), unchanged=True) for j in range(len(labels))]
        for name, step in steps:
            columns = self._through(name, step, columns)
        self._use(columns)
        self.columns = columns

    def refusal(self, open_columns: Collection[int]) -> str | None:
        """Any function of one category is affine in its indicators, so that much may be open."""
        for step, sources in merged(self.columns).nonlinear:
            opened = [self.features[j] for j in sorted(sources.intersection(open_columns))]
            for feature in opened:
                if feature.kind != "category":
                    return f"{step} is not linear in {feature.name!r}"
            if len(opened) > 1:
                return f"{step} combines {opened[0].name!r} with {opened[1].name!r}"
        return None

    def _through(self, name: str, step: Any, columns: list[Column]) -> list[Column]:
        if step is None or isinstance(step, str):
            return [] if step == "drop" else columns
        (module, kind), title = origin(step), f"step {name!r} ({type(step).__name__})"
        if kind == "FrozenEstimator":
            return self._through(name, step.estimator, columns)
        if kind == "Pipeline":
            for inner in step.steps:
                columns = self._through(inner[0], inner[1], columns)
            return columns
        columns = widened(columns, getattr(step, "n_features_in_", None))
        if kind in ("ColumnTransformer", "FeatureUnion"):
            return self._branches(step, columns)
        if kind == "FunctionTransformer" and step.func is None and not step.validate:
            return columns
        self._use(columns, "given" if module.startswith("sklearn.feature_extraction") else "number")
        if isinstance(step, NativeCategories):
            return self._native(name, step, columns)
        if kind in ENCODERS:
            return self._encoded(title, step, columns)
        if is_scaler(step):
            return [replace(column, unchanged=False, indicator=False) for column in columns]
        if kind in PROJECTIONS:
            return [replace(merged(columns), indicator=False, sparse=False)]
        if kind == "FunctionTransformer" and step.func is None:
            return columns
        if module.startswith("sklearn.feature_selection"):
            return [columns[j] for j in step.get_support(indices=True)]
        if kind in ("SimpleImputer", "MissingIndicator"):
            return self._imputed(title, step, columns)
        if kind in ("KNNImputer", "IterativeImputer"):
            return [merged(columns, f"{title}, which fills a cell from the others,")]
        return [merged(columns, title)]

    def _branches(self, step: Any, columns: list[Column]) -> list[Column]:
        results = []
        if hasattr(step, "transformer_list"):
            for name, part in step.transformer_list:
                results += self._through(name, part, columns)
            sparse = any(column.sparse for column in results)
        else:
            for name, part, _ in step.transformers_:
                taken = [columns[j] for j in step._transformer_to_input_indices[name]]
                given = step.output_indices_[name]
                if given.stop > given.start:
                    taken = [replace(column, sparse=False) for column in taken]
                    results += widened(self._through(name, part, taken), given.stop - given.start)
            sparse = step.sparse_output_
        if step.transformer_weights:
            self._use(results)
            results = [replace(column, unchanged=False, indicator=False) for column in results]
        return [replace(column, sparse=sparse) for column in results]

    def _imputed(self, title: str, step: Any, columns: list[Column]) -> list[Column]:
        if not pd.isna(step.missing_values):  # a number that stands for "missing" is a jump
            columns = [replace(merged([c], title), unchanged=c.unchanged) for c in columns]
        names = getattr(step, "feature_names_in_", [f"x{j}" for j in range(len(columns))])
        by_name = dict(zip(names, columns, strict=True))
        return [by_name.get(name) or merged(columns) for name in step.get_feature_names_out(names)]

    def _encoded(self, title: str, step: Any, columns: list[Column]) -> list[Column]:
        pairs = zip(columns, step.categories_, strict=True)
        columns = [self._category(title, column, values.tolist()) for column, values in pairs]
        if origin(step)[1] != "OneHotEncoder":
            return columns
        return [replace(merged(columns), indicator=True, sparse=step.sparse_output)]

    def _native(self, name: str, step: NativeCategories, columns: list[Column]) -> list[Column]:
        columns, title = list(columns), f"a categorical split of {name}"
        self._use([columns[j] for j in step.given], "given")
        for j, values in (step.coded | step.values).items():
            categorical = step.categorical and j in step.values
            columns[j] = self._category(title, columns[j], values, categorical)
        return columns + [merged([columns[j] for j in own], title) for own in step.combinations()]

    def _category(
        self, title: str, column: Column, values: Iterable[Any], categorical: bool = False
    ) -> Column:
        if column.unchanged:
            (j,) = column.sources
            known = tuple(value for value in values if not pd.isna(value))
            if self.features[j].kind != "category":
                self.features[j] = Feature(self.features[j].label, "category", known, categorical)
        return replace(merged([column], title), sparse=column.sparse)

    def _use(self, columns: Sequence[Column], kind: str = "number") -> None:
        for j in merged(columns).sources:
            if self.features[j].kind in ("id", "number"):
                self.features[j] = replace(self.features[j], kind=kind)
