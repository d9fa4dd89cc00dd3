"""What `optmlm predict` writes for a chunk of rows."""

import warnings
from collections import Counter
from typing import Any

import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.saved import SavedModel
from optmlm.cli.tables import Table
from optmlm.errors import LimitWarning, LocalOptimumWarning, SolveError
from optmlm.mlm.solutions import SEE_STATUS

REMEDY = "Pass --diagnostics to write every row with its status."


class Answers:
    def __init__(self, saved: SavedModel, table: Table, diagnostics: bool) -> None:
        self.saved, self.table, self.diagnostics = saved, table, diagnostics
        self.statuses: Counter[str] = Counter()

    def to(self, chunk: pd.DataFrame) -> pd.DataFrame:
        model, queries = self.saved.estimator, self.saved.queries(self.table, chunk)
        bounds = self.saved.bounds(self.table, chunk)
        if not self.diagnostics:
            return self._predictions(queries, bounds)
        solved = model.solve(queries, bounds)
        self.statuses.update(solved.iloc[:, len(model.target_names_)])
        return solved

    def _predictions(self, queries: pd.DataFrame, bounds: Any) -> pd.DataFrame:
        """A file keeps no warning, so without a status column a row cut short is not written."""
        model = self.saved.estimator
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("error", LimitWarning)
                warnings.simplefilter("always", LocalOptimumWarning)
                predictions = model.predict(queries, bounds)
        except (SolveError, LimitWarning) as error:
            raise SolveError(str(error).replace(SEE_STATUS, REMEDY)) from error
        for warning in caught:
            say(f"Warning: {str(warning.message).replace(SEE_STATUS, REMEDY)}")
        return pd.DataFrame(predictions, queries.index, model.target_names_)
