"""What `optmlm predict` writes for each chunk of rows."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm.cli.console import SOLVED, say
from optmlm.cli.io.output import is_file, require_cells
from optmlm.cli.io.tables import read_ahead
from optmlm.cli.loaded_model import LoadedModel
from optmlm.cli.uncertainty import Uncertainty
from optmlm.errors import InputError, LimitWarning, LocalOptimumWarning, SolveError
from optmlm.mlm.prediction.solutions import SEE_STATUS

REMEDY = "Pass --status to write every row with its status."
SCENARIO_CELLS = 1_000_000


@dataclass
class PredictedChunks:
    loaded: LoadedModel
    with_status: bool
    probabilities: bool
    uncertainty: Uncertainty
    output: Path | None
    statuses: Counter[str] = field(default_factory=Counter)
    failure: str | None = None
    """Why the first row that is left empty was not solved."""

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """An incomplete row keeps its place, empty, so that the output lines up with the input."""
        table, unanswered = self.loaded.table, []
        classifies = self.loaded.classifies
        if classifies and (flag := self.uncertainty.flag):
            raise InputError(f"{flag} needs a regressor. For a classifier, pass --probabilities.")
        if self.probabilities and not classifies:
            raise InputError("--probabilities needs a classifier. For a regressor, try --interval.")
        columns = None
        ids = [table.column(name) for name in self.loaded.ids]
        parts: Iterator[Any] = ((chunk[ids], *self.loaded.read(chunk)) for chunk in self._chunks())
        if is_file(self.output):  # a pipe gets each chunk as soon as it is done
            parts = read_ahead(parts, lambda part: require_cells(part[0], [], self.output))
        for carried, queries, bounds in parts:
            unanswered.append(carried)
            if len(queries):
                found = self._classes(queries) if classifies else self._numbers(queries, bounds)
                if self.failure and columns is None and found.isna().all(axis=None):
                    raise SolveError(self.failure)
                answered = pd.concat([pd.concat(unanswered), found], axis=1)
                if answered.columns.has_duplicates:
                    name = answered.columns[answered.columns.duplicated()][0]
                    raise InputError(f"Two output columns would be named {name!r}. Drop an --id.")
                unanswered, columns = [], answered.columns
                yield answered
        self.loaded.reader.report("left empty")
        if columns is None:
            raise InputError(f"{table.source} has no complete row.")
        yield from (rows.reindex(columns=columns) for rows in unanswered)
        if self.failure:
            raise SolveError(f"{self.failure} Such rows are left empty.")

    def _chunks(self) -> Iterator[pd.DataFrame]:
        """Scenarios make a row wide, so fewer rows are held at a time."""
        width = self.uncertainty.n_scenarios * len(self.loaded.fitted.target_names)
        for chunk in self.loaded.chunks():
            step = max(SCENARIO_CELLS // width, 1) if width else len(chunk)
            yield from (chunk.iloc[start : start + step] for start in range(0, len(chunk), step))

    def _classes(self, queries: pd.DataFrame) -> pd.DataFrame:
        fitted, target = self.loaded.fitted, self.loaded.fitted.target_names[0]
        if not (self.probabilities or self.with_status) and hasattr(fitted, "predict"):
            return pd.Series(fitted.predict(queries), queries.index, object, target).to_frame()
        if hasattr(fitted, "classify"):  # a Surrogate, whose classifier may have a threshold
            shares, places = fitted.classify(queries)
        else:
            places = (shares := fitted.probabilities(queries)).argmax(axis=1)
        labels = pd.Series(fitted.classes[places], queries.index, object, target)
        if not (self.probabilities or self.with_status):
            return labels.to_frame()
        names = [f"probability_{label}" for label in fitted.classes]
        return pd.concat([labels, pd.DataFrame(shares, queries.index, names)], axis=1)

    def _numbers(self, queries: pd.DataFrame, bounds: Any) -> pd.DataFrame:
        loaded, targets = self.loaded, list(self.loaded.fitted.target_names)
        if not loaded.solves:
            flag = "--status" if self.with_status else bounds and "[data.bounds]"
            if flag := flag or self.uncertainty.flag:
                raise InputError(f"{loaded.path} holds a Surrogate, and {flag} needs an MLM.")
            return pd.DataFrame(loaded.estimator.predict(queries), queries.index, targets)
        model = loaded.predictor
        if self.with_status:
            found = model.solve(queries, bounds)
            self.statuses.update(found.iloc[:, len(targets)])
        else:
            found = self._predictions(queries, bounds)
        table = pd.concat([found, *self.uncertainty.columns(model, queries, bounds)], axis=1)
        return table if self.with_status else table.where(found.iloc[:, 0].notna(), axis=0)

    def _predictions(self, queries: pd.DataFrame, bounds: Any) -> pd.DataFrame:
        """A file keeps no warning, so without a status column a row cut short is left empty."""
        model, targets = self.loaded.predictor, list(self.loaded.fitted.target_names)
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("error", LimitWarning)
                warnings.simplefilter("always", LocalOptimumWarning)
                predictions = model.predict(queries, bounds)
        except (SolveError, LimitWarning) as error:
            self.failure = self.failure or str(error).replace(SEE_STATUS, REMEDY)
            found = model.solve(queries, bounds)
            return found[targets].where(found.iloc[:, len(targets)].isin(SOLVED), axis=0)
        for warning in caught:
            say(f"Warning: {str(warning.message).replace(SEE_STATUS, REMEDY)}")
        return pd.DataFrame(predictions, queries.index, targets)
