"""The columns that --quantiles, --interval and --scenarios add to a prediction."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from optmlm.errors import InputError
from optmlm.mlm.prediction.predictor import Predictor
from optmlm.mlm.prediction.quantiles import interval_levels, read_levels


class Uncertainty:
    def __init__(
        self, quantiles: str | None, interval: str | None, scenarios: int | None, seed: int
    ) -> None:
        asked = {"--quantiles": quantiles, "--interval": interval, "--scenarios": scenarios}
        self.flag = next((flag for flag, value in asked.items() if value is not None), None)
        self.quantiles, self.n_scenarios = _listed(quantiles), scenarios or 0
        self.intervals = {f"{100 * level:.10g}": level for level in map(_level, _listed(interval))}
        self._random = np.random.default_rng(seed)  # one stream, so chunks do not change the draws

    def columns(
        self, model: Predictor, queries: pd.DataFrame, bounds: Any
    ) -> Iterator[pd.DataFrame]:
        def named(values: Any, suffixes: list[str]) -> pd.DataFrame:
            names = [
                f"{target}_{each}" for each in suffixes for target in model.fitted.target_names
            ]
            return pd.DataFrame(values.reshape(len(queries), -1), queries.index, names)

        levels = [read_levels(self.quantiles, len(queries))] if self.quantiles else []
        suffixes = [f"q{level}" for level in self.quantiles]
        for percent, level in self.intervals.items():
            levels.append(interval_levels(level, len(queries)))
            suffixes += [f"lower{percent}", f"upper{percent}"]
        if levels:  # in one call, since nearly all of its work is shared among the levels
            found = model.quantiles(queries, np.hstack(levels), bounds, len(self.intervals))
            yield named(found, suffixes)
        if self.n_scenarios:
            drawn = model.sample(queries, self.n_scenarios, self._random, bounds)
            yield named(drawn.swapaxes(0, 1), [f"scenario{n + 1}" for n in range(len(drawn))])


def _listed(flag: str | None) -> list[str]:
    return [] if flag is None else list(dict.fromkeys(each.strip() for each in flag.split(",")))


def _level(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise InputError(f"--interval takes a number between 0 and 1, such as 0.95: not {text!r}.")
