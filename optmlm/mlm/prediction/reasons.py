"""Why a model predicts what it does for one query: by column, and by training row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm._utils.display import MOST_ROWS, summary_html
from optmlm.mlm.fitted import FittedMLM, FittedRegressor
from optmlm.mlm.fitted_classifier import FittedClassifier
from optmlm.mlm.prediction.predictor import Predictor
from optmlm.mlm.uncertainty.kriging import Kriging

EVALUATIONS = 8000
"""About so many predictions are spent on one explanation."""
FEWEST_COMPARED, SHOWN_ROWS, PRINTED_COLUMNS = 30, 5, 15
ROWS_CAPTION = "The training rows that count most"
RESTRICTIONS = "(bounds and constraints)"


@dataclass(frozen=True, eq=False, repr=False)
class Reasons:
    """What `why` returns: one prediction, taken apart.

    The baseline and the contributions add up to the prediction.

    Attributes:
        prediction: The prediction, as a number, or as a Series by target if there are several.
        baseline: The mean prediction over training rows, in the same form.
        contributions: What each column adds, the largest first, as a Series, or as a DataFrame with
            a column for each target. Each is a Shapley value: the mean change in the prediction
            when that column takes the query's value. What bounds and constraints change has a line
            of its own.
        values: The query, by column.
        rows: The references that count most, by their position in the training table. Each has its
            `weight` in interpolating the query under the model's metric, and for a regressor its
            targets.

    Examples:
        >>> from optmlm import MLMRegressor, datasets
        >>> houses = datasets.houses(100)
        >>> X, y = houses.drop(columns="price"), houses.price
        >>> model = MLMRegressor(30, random_state=0).fit(X, y)
        >>> reasons = model.why(X.iloc[0])
        >>> round(reasons.prediction), round(reasons.baseline + reasons.contributions.sum())
        (278, 278)
        >>> reasons.rows.columns.tolist()
        ['weight', 'price']
    """

    prediction: Any
    baseline: Any
    contributions: Any
    values: pd.Series
    rows: pd.DataFrame

    def __repr__(self) -> str:
        sums = self._sums(PRINTED_COLUMNS).to_string()
        rows = self._rounded_rows().reset_index(allow_duplicates=True).to_string(index=False)
        return f"{sums}\n\n{ROWS_CAPTION}:\n{rows}"

    def _repr_html_(self) -> str:
        # The baseline, the rest and the prediction take three of the rows that are shown.
        tables = {
            "What each column adds": self._sums(MOST_ROWS - 3),
            ROWS_CAPTION: self._rounded_rows(),
        }
        return summary_html("Why this prediction", tables=tables)

    def _rounded_rows(self) -> pd.DataFrame:
        return self.rows.round({self.rows.columns[0]: 3})

    def _sums(self, most_columns: int) -> pd.DataFrame:
        """The way from the baseline to the prediction, as text."""
        table = pd.DataFrame(self.contributions)
        spread = np.abs(table.to_numpy()).max() or 1
        decimals = int(np.clip(3 - np.floor(np.log10(spread)), 0, 12))

        def line(value: Any, numbers: Any, sign: str = "") -> list[str]:
            shown = f"{value:.6g}" if isinstance(value, float) else str(value)
            return [shown, *(f"{each:{sign}z,.{decimals}f}" for each in np.atleast_1d(numbers))]

        lines = [("baseline", line("", self.baseline))]
        for name, numbers in table.iloc[:most_columns].iterrows():
            lines.append((f"  {name}", line(self.values.get(name, ""), numbers, "+")))
        if len(rest := table.iloc[most_columns:]):
            lines.append((f"  {len(rest)} more", line("", rest.sum(), "+")))
        labels, cells = zip(*lines, ("prediction", line("", self.prediction)), strict=True)
        return pd.DataFrame(cells, labels, ["value", *table.columns])


def reasons_for_targets(predictor: Predictor, row: Any, bounds: Any = None) -> Reasons:
    fitted: FittedRegressor = predictor.fitted
    predictor.require_suitable_distances()

    outputs = partial(fitted.points, predictor.formulation)
    inputs, weights = fitted.distance_map.references, np.ones(fitted.n_references)
    if fitted.calibration is not None:
        inputs, weights = fitted.calibration.inputs, fitted.calibration.weights
    features = fitted.preprocessor.transform(row)
    baseline, added = _shapley(fitted, outputs, features, inputs, weights)
    table = pd.DataFrame(added, _column_names(fitted), fitted.target_names)
    if predictor.request.restrictions is not None or bounds is not None:
        table.loc[RESTRICTIONS] = predictor.predict(row, bounds).ravel() - outputs(features)[0]
    found = _reasons(fitted, row, features, baseline, table)
    places = (found.rows.index.to_numpy()[:, None] == fitted.reference_indices).argmax(axis=1)
    targets = pd.DataFrame(fitted.reference_targets[places], found.rows.index, fitted.target_names)
    rows = found.rows.rename(columns={name: f"{name}_" for name in fitted.target_names})
    return replace(found, rows=pd.concat([rows, targets], axis=1))


def reasons_for_class(fitted: FittedClassifier, row: Any) -> Reasons:
    features, references = fitted.preprocessor.transform(row), fitted.distance_map.references
    best = int(fitted.probabilities_at(features).argmax())

    def outputs(rows: Floats) -> Floats:
        return fitted.probabilities_at(rows)[:, [best]]

    baseline, added = _shapley(fitted, outputs, features, references, np.ones(len(references)))
    table = pd.DataFrame(added, _column_names(fitted), [f"P({fitted.classes[best]})"])
    return _reasons(fitted, row, features, baseline, table)


def _column_names(fitted: FittedMLM) -> list[Any]:
    return list(fitted.preprocessor.names or range(fitted.preprocessor.n_features))


def _shapley(
    fitted: FittedMLM,
    outputs: Callable[[Floats], Floats],
    query: Floats,
    inputs: Floats,
    weights: Floats,
) -> tuple[Floats, Floats]:
    """The baseline, and what each column adds. A training row becomes the query one column at a
    time, in a random order and in its reverse, and each column is credited with its own step."""
    learned, origins = fitted.distance_map, fitted.preprocessor.origins
    n_columns, random = fitted.preprocessor.n_features, np.random.default_rng(0)
    chosen = random.permutation(len(inputs))[: max(EVALUATIONS // (2 * n_columns), FEWEST_COMPARED)]
    starts, steps = [], []
    for start in inputs[chosen] * learned.scale + learned.centre:
        order = random.permutation(n_columns)
        for turns in (order, n_columns - 1 - order):
            changed = turns[origins] < np.arange(n_columns + 1)[:, None]
            path = outputs(np.where(changed, query, start))
            starts.append(path[0])
            steps.append(np.diff(path, axis=0)[turns])
    shares = np.repeat(weights[chosen], 2)
    return np.average(starts, 0, shares), np.average(steps, 0, shares)


def _reasons(
    fitted: FittedMLM, row: Any, features: Floats, baseline: Floats, table: pd.DataFrame
) -> Reasons:
    learned = fitted.distance_map
    variograms = dict.fromkeys(learned.variograms(fitted.smoothing, len(fitted.target_names)))
    query = learned.standardized(features)
    krigings = (Kriging(variogram, learned.references) for variogram in variograms)
    weights = np.mean([each.weights(each.phi(query))[0] for each in krigings], axis=0)
    by_row = pd.Series(weights, name="weight").groupby(fitted.reference_indices).sum()
    rows = by_row.nlargest(SHOWN_ROWS).rename_axis("row").to_frame()

    values = pd.DataFrame(row).astype(object).iloc[0].set_axis(_column_names(fitted))
    table = table.iloc[np.argsort(-table.abs().sum(axis=1).to_numpy(), kind="stable")]
    start = pd.Series(baseline, table.columns)
    if table.shape[1] > 1:
        return Reasons(start + table.sum(), start, table, values, rows)
    return Reasons((start + table.sum()).item(), start.item(), table.iloc[:, 0], values, rows)
