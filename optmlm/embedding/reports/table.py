"""The decisions of a whole table, summed up."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from optmlm._utils.arrays import Floats
from optmlm._utils.display import summary_html
from optmlm.embedding.features import FeatureSpace
from optmlm.embedding.reports.row import WILD, wild_rows_of
from optmlm.results import Model

NEIGHBOURS = 3
USUAL_SHARE, FARTHER = 0.99, 1.5
"""A row is far if its neighbours are this many times as far as nearly any training row's."""
SHOWN_ROWS = 5
FIGURES = {"min": 0.0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1.0}


@dataclass(frozen=True, eq=False)
class TableReport:
    """What a block's `report()` returns for a table. It prints as text, and shows as tables in a
    notebook.

    Attributes:
        n_rows: The table's number of rows.
        decisions: The total, the mean and the quartiles of each number that was decided.
        choices: For each category that was decided, how many rows got each value.
        outputs: The same figures as `decisions`, for each prediction or class probability.
        far: The rows that lie far from the data with their decisions, the farthest first. Their
            `distance` to the nearest training rows counts each input's range as 1. It is None if
            the block has no data.
        shadow_prices: For each constraint that the rows share, what one more unit of its side adds
            to the objective, in the LP relaxation. It is None unless `optimize` solved the model.
        wild: The training rows whose target nothing explains, if the errors have been measured.

    Examples:
        >>> import pandas as pd
        >>> import pyomo.environ as pyo
        >>> from sklearn.linear_model import LinearRegression
        >>> from optmlm import add_predictor, optimize
        >>> past = pd.DataFrame({"size": [1, 1, 2, 2], "ads": [0, 1, 0, 1]})
        >>> model = LinearRegression().fit(past, past["size"] + 3 * past.ads)
        >>> m = pyo.ConcreteModel()
        >>> m.ads = pyo.Var([0, 1], bounds=(0, 1))
        >>> shops = pd.DataFrame({"size": [1, 2], "ads": list(m.ads.values())})
        >>> block = add_predictor(m, model, shops)
        >>> m.sales = pyo.Objective(expr=sum(block.outputs[:, 0]), sense=pyo.maximize)
        >>> m.budget = pyo.Constraint(expr=sum(m.ads.values()) <= 1.5)
        >>> result = optimize(m)
        >>> report = block.report()
        >>> print(round(report.decisions.total["ads"], 2), round(report.shadow_prices["budget"], 2))
        1.5 3.0
    """

    n_rows: int
    decisions: pd.DataFrame
    choices: dict[str, dict[str, int]]
    outputs: pd.DataFrame
    far: pd.DataFrame | None
    shadow_prices: dict[str, float] | None
    wild: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """Give the report as plain data.

        Returns:
            The attributes by name, in types that `json.dumps` takes.
        """

        def plain(table: pd.DataFrame) -> Any:
            text = table.rename(index=str).to_json(
                orient="index", date_format="iso", double_precision=15
            )
            return json.loads(text)

        return {k: plain(v) if isinstance(v, pd.DataFrame) else v for k, v in vars(self).items()}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Give the report as it is shown.

        Returns:
            Short tables, by their captions.
        """
        tables = {f"Decisions for {self.n_rows:,} rows": self.decisions}
        for name, counts in self.choices.items():
            tables[f"Choice of {name}"] = pd.Series(counts, name="rows").to_frame()
        tables["Predictions"] = self.outputs
        if self.shadow_prices:
            prices = pd.Series(self.shadow_prices, name="worth").to_frame()
            order = np.argsort(-prices.worth.abs().to_numpy(), kind="stable")[: 4 * SHOWN_ROWS]
            tables["One more unit of each shared constraint"] = prices.iloc[np.sort(order)]
        if self.far is not None:
            tables[f"Rows far from the data: {len(self.far):,}"] = self.far[:SHOWN_ROWS]
        return tables | ({WILD: self.wild} if len(self.wild) else {})

    def __repr__(self) -> str:
        lines = []
        for caption, table in self.tables().items():
            text = "" if table.empty else table.to_string(float_format="{:.5g}".format)
            lines += [caption, *(f"  {line}" for line in text.splitlines())]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return summary_html("Decisions", {"rows": self.n_rows}, self.tables())


def report_on_table(block: Model, point: Floats) -> TableReport:
    rows, offered = block.rows, block.encoded.offered
    table, features = rows.table(point).set_axis(rows.index), rows.space.features
    shown = next(
        part for part in ("outputs", "probabilities", "predicted") if part in offered.parts()
    )
    names = offered.outputs or [f"class {each}" for each in offered.predicted]
    predictions = pd.DataFrame(
        block.encoded.using(shown).predict(table).parts()[shown], columns=names
    )
    counts = {
        j: np.bincount(features[j].codes(table.iloc[:, j]), minlength=len(features[j].values))
        for j in rows.categories
    }
    measured = block.encoded.imitates or block.encoded.widens_its_spread
    return TableReport(
        n_rows=len(rows),
        decisions=_summary(table.iloc[:, rows.numbers].rename(columns=str)),
        choices={
            features[j].name: dict(zip(features[j].texts, each.tolist(), strict=True))
            for j, each in counts.items()
        },
        outputs=_summary(predictions),
        far=_far_rows(rows.space, table),
        shadow_prices=block.shadow_prices,
        wild=wild_rows_of(block.encoded) if measured else pd.DataFrame(),
    )


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    table = table.where(table.abs() > 1e-9 * table.abs().max(), 0.0)
    figures = {name: table.quantile(share) for name, share in FIGURES.items()}
    return pd.DataFrame({"total": table.sum(), "mean": table.mean(), **figures})


def _far_rows(space: FeatureSpace, table: pd.DataFrame) -> pd.DataFrame | None:
    if (data := space.data) is None:
        return None
    numbers = space.positions("number")
    widths = np.where(np.ptp(data[:, numbers], axis=0) > 0, np.ptp(data[:, numbers], axis=0), 1)

    def placed(coded: Floats) -> Floats:
        codes = ((coded[:, [j]], np.unique(data[:, j])) for j in space.positions("category"))
        return np.hstack(
            [coded[:, numbers] / widths, *((own == seen) / 2**0.5 for own, seen in codes)]
        )

    seen = np.unique(placed(data), axis=0)
    tree, count = KDTree(seen), min(NEIGHBOURS, len(seen) - 1)
    if not count:
        return None
    usual = tree.query(seen[:: len(seen) // 2000 + 1], range(2, count + 2))[0].mean(axis=1)
    distances = tree.query(placed(space.coded(table)), range(1, count + 1))[0].mean(axis=1)
    far = table.rename(columns=str)
    far.insert(
        far.shape[1], "distance" + "_" * ("distance" in far), distances, allow_duplicates=True
    )
    order = np.argsort(-distances, kind="stable")
    return far.iloc[order[distances[order] > FARTHER * np.quantile(usual, USUAL_SHARE)]]
