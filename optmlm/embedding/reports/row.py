"""A decision in words and as plain data."""

import json
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.display import MOST_LINES, first_lines, summary_html
from optmlm.embedding.encodings.base import Encoding
from optmlm.embedding.features import FeatureSpace
from optmlm.surrogate.fitted import TrainingRows

WILD = "Wild training rows, whose outcome nothing explains. Check them for a typing error"
DOUBT = "The interval is too narrow here. optimize() refines the surrogate at its answer."


@dataclass(frozen=True)
class Outcome:
    """One target at the chosen inputs.

    Attributes:
        prediction: The block's prediction.
        lower: The lower end of the outcome's central interval, or None if the block has no spread.
        upper: Its upper end.
        followed: The followed model's own prediction, or None if a model file lost that model.
    """

    prediction: float
    lower: float | None
    upper: float | None
    followed: float | None

    @property
    def in_doubt(self) -> bool:
        """Whether the pieces miss the followed model here by more than half the interval."""
        if self.followed is None or self.lower is None or self.upper is None:
            return False
        miss = abs(self.followed - self.prediction)
        return miss > (self.upper - self.lower) / 2 + 1e-9 * abs(self.prediction)


@dataclass(frozen=True, eq=False)
class Report:
    """A decision, with what is needed to judge it. A block's `report()` returns one.

    It prints as text, and shows as tables in a notebook.

    Attributes:
        inputs: The chosen value of each input, by name.
        outputs: An `Outcome` for each target, by name.
        level: The probability of each outcome's interval.
        follows: The name of the followed model's class.
        outside: The inputs that lie outside their range in the training rows.
        nearest: The nearest training rows with their targets, and a `distance` in which each
            input's range counts as 1.
        wild: The training rows whose target nothing explains, as if it had been mistyped.

    Examples:
        >>> import pyomo.environ as pyo
        >>> from sklearn.linear_model import LinearRegression
        >>> from optmlm import Surrogate, add_predictor, datasets, optimize
        >>> houses = datasets.houses(60)
        >>> X, y = houses[["area", "distance"]], houses.price
        >>> surrogate = Surrogate(LinearRegression(), random_state=0).fit(X, y)
        >>> m = pyo.ConcreteModel()
        >>> m.area = pyo.Var(bounds=(50, 200))
        >>> block = add_predictor(m, surrogate, {"area": m.area, "distance": 10})
        >>> m.small = pyo.Objective(expr=m.area)
        >>> m.worth = pyo.Constraint(expr=block.outputs["price"] >= 400)
        >>> result = optimize(m)
        >>> report = block.report(level=0.8)
        >>> round(report.inputs["area"]), round(report.outputs["price"].prediction)
        (176, 400)
        >>> report.to_dict()["follows"]
        'LinearRegression'
    """

    inputs: dict[str, Any]
    outputs: dict[str, Outcome]
    level: float
    follows: str
    outside: list[str]
    nearest: pd.DataFrame
    wild: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """Give the report as plain data.

        Returns:
            The attributes by name, in types that `json.dumps` takes.
        """
        inputs = {
            k: v if isinstance(v, str | float | int) else str(v) for k, v in self.inputs.items()
        }
        return asdict(self) | {
            "inputs": inputs,
            "nearest": _records(self.nearest),
            "wild": _records(self.wild),
        }

    def __repr__(self) -> str:
        width = max(map(len, [*self.inputs, *self.outputs]))
        lines = ["Inputs"]
        for name, value in self.inputs.items():
            note = "  (outside the training rows' range)" * (name in self.outside)
            lines.append(f"  {name:<{width}}  {_shown(value)}{note}")
        lines.append("Prediction")
        for name, each in self.outputs.items():
            opinion = "is not in the model file"
            if each.followed is not None:
                opinion = f"says {each.followed:.5g}"
            line = f"  {name:<{width}}  {each.prediction:.5g}"
            if each.lower is not None:
                line += f", with a {100 * self.level:g}% interval "
                line += f"from {each.lower:.5g} to {each.upper:.5g}"
            lines.append(f"{line}; {self.follows} {opinion}")
            if each.in_doubt:
                lines.append(f"  {'':<{width}}  {DOUBT}")
        for caption, rows in _row_tables(self).items():
            table = rows.to_string(float_format="{:.4g}".format).splitlines()
            lines += [] if rows.empty else [caption, *(f"  {line}" for line in table)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return summary_html("Decision", *parts_to_show(self))


def parts_to_show(report: Report) -> tuple[dict[str, Any], dict[str, pd.DataFrame], list[str]]:
    """The facts, the tables and the notes that a notebook shows."""
    outputs = pd.DataFrame(map(asdict, report.outputs.values()), list(report.outputs), dtype=float)
    tables = {
        f"Prediction, with a {100 * report.level:g}% interval": outputs.rename(
            columns={"followed": f"{report.follows} says"}
        ),
    } | _row_tables(report)
    outside = [f"{name} is outside the training rows' range." for name in report.outside]
    notes = first_lines(outside, "inputs are outside it too")
    notes += [f"{name}: {DOUBT}" for name, each in report.outputs.items() if each.in_doubt]
    inputs = dict(islice(report.inputs.items(), MOST_LINES))
    if hidden := len(report.inputs) - len(inputs):
        notes.append(f"{hidden:,} more inputs are shown if you print the report.")
    return inputs, tables, notes


def _row_tables(report: Report) -> dict[str, pd.DataFrame]:
    return {"Nearest training rows": report.nearest} | (
        {WILD: report.wild} if len(report.wild) else {}
    )


def _records(table: pd.DataFrame) -> Any:
    rows = table.reset_index(names=_unused("row", table))
    return json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15))


def report_at(encoded: Encoding, row: pd.DataFrame, level: float, neighbours: int) -> Report:
    features, offered = encoded.space.features, encoded.offered
    names = [str(each) for each in offered.outputs or offered.predicted or ()]
    shown = next(
        part for part in ("outputs", "probabilities", "predicted") if part in offered.parts()
    )
    encoded = encoded.using(shown)
    values = encoded.predict(row).parts()[shown]
    lowers = uppers = opinions = [None] * len(names)
    if offered.spread is not None:
        [[lowers, uppers]] = encoded.quantiles(row, [(1 - level) / 2, (1 + level) / 2]).tolist()
    if encoded.can_ask:
        [opinions] = encoded.followed(row).parts()[shown].tolist()
    figures = zip(values[0].tolist(), lowers, uppers, opinions, strict=True)
    cells = [
        each.item() if isinstance(each, np.generic) else each for each in row.astype(object).iloc[0]
    ]
    return Report(
        inputs={f.name: cell for f, cell in zip(features, cells, strict=True) if f.kind != "id"},
        outputs={name: Outcome(*each) for name, each in zip(names, figures, strict=True)},
        level=level,
        follows=encoded.model_name,
        outside=[features[j].name for j in _outside(encoded.space, cells)],
        nearest=_nearest(encoded.space.training, row, names, neighbours),
        wild=wild_rows_of(encoded),
    )


def wild_rows_of(encoded: Encoding) -> pd.DataFrame:
    training, names = encoded.space.training, encoded.offered.spread
    if training is None or names is None:
        return pd.DataFrame()
    wild = training.wild if encoded.imitates else encoded.source.wild_rows
    return _with_targets(training, list(wild), names)


def _outside(space: FeatureSpace, cells: list[Any]) -> list[int]:
    if space.data is None:
        return []
    low, high = space.data.min(axis=0), space.data.max(axis=0)
    room = 1e-6 * np.where(high > low, high - low, np.abs(low) + 1)
    return [
        j for j in space.positions("number") if max(low[j] - cells[j], cells[j] - high[j]) > room[j]
    ]


def _nearest(
    training: TrainingRows | None, row: pd.DataFrame, targets: list[str], count: int
) -> pd.DataFrame:
    if training is None:
        return pd.DataFrame()
    [places], [distances] = training.nearest(training.scaled(row), count)
    nearest = _with_targets(training, places, targets)
    nearest[_unused("distance", nearest)] = distances
    return nearest


def _with_targets(training: TrainingRows, places: Any, targets: list[str]) -> pd.DataFrame:
    used = [kind != "id" for kind in training.preprocessor.kinds]
    table = training.table.iloc[places, np.flatnonzero(used) if training.inputs else slice(None)]
    table = table.rename(columns=str)
    for name, column in zip(targets, training.targets[places].T, strict=True):
        table[_unused(name, table)] = column
    return table


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _unused(name: str, table: pd.DataFrame) -> str:
    return _unused(f"{name}_", table) if name in table else name
