"""The LPMLM paper's protocol: random splits, two thirds to train, errors on the rest."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from optmlm import progress
from optmlm.arrays import Indices, is_whole
from optmlm.errors import InputError
from optmlm.parallel import run_tasks


def paper_splits(n_rows: int, n_splits: int, seed: int) -> Iterator[tuple[Indices, Indices]]:
    """The training rows and the test rows of each split."""
    random = np.random.default_rng(seed)
    for _ in range(n_splits):
        rows = random.permutation(n_rows)
        yield rows[: 2 * n_rows // 3], rows[2 * n_rows // 3 :]


def evaluate(
    estimator: Any, X: Any, y: Any, *, n_splits: int = 10, seed: int = 0, n_jobs: int | None = None
) -> pd.DataFrame:
    """Test errors of any scikit-learn regressor, a row for each split and target.

    An estimator without a `random_state` of its own gets one from `seed` for each split.
    `n_jobs` spreads the splits over joblib workers.
    """
    if len(X) < 3:
        raise InputError(f"An evaluation needs at least 3 rows, and there are {len(X)}.")
    if not is_whole(n_splits) or n_splits < 1:
        raise InputError(f"n_splits must be a whole number, 1 or more, not {n_splits!r}.")
    if not is_whole(seed) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    splits = enumerate(paper_splits(len(X), n_splits, seed))
    work = partial(_score_split, estimator, X, y, seed)
    scored = run_tasks(work, splits, n_jobs, threads=False)
    return pd.DataFrame(chain.from_iterable(progress.track(scored, "Evaluating", n_splits)))


def _score_split(
    estimator: Any, X: Any, y: Any, seed: int, split: tuple[int, tuple[Indices, Indices]]
) -> list[dict[str, Any]]:
    number, (training, test) = split
    model = clone(estimator)
    if model.get_params().get("random_state", "absent") is None:
        model.set_params(random_state=(seed + number) % 2**32)
    started = perf_counter()
    model.fit(_safe_indexing(X, training), _safe_indexing(y, training))
    effort = {
        "n_references": getattr(model, "n_references_", np.nan),
        "fit_seconds": perf_counter() - started,
    }
    predicted = model.predict(_safe_indexing(X, test)).reshape(len(test), -1)
    scores = []
    for s, (target, column) in enumerate(pd.DataFrame(y).items()):
        truth = column.iloc[test].to_numpy(float)
        errors = predicted[:, s] - truth
        scores.append(
            {
                "split": number,
                "target": target,
                "mse": np.mean(errors**2),
                "mae": np.mean(np.abs(errors)),
                "r2": 1 - np.mean(errors**2) / truth.var() if truth.var() else np.nan,
            }
            | effort
        )
    return scores


def summarize(scores: pd.DataFrame) -> pd.DataFrame:
    """A row a target: the means over the splits, and the standard deviation of the first score."""
    by_target = scores.drop(columns="split").groupby("target", sort=False)
    summary = by_target.mean()
    summary.insert(1, f"{summary.columns[0]}_std", by_target[summary.columns[0]].std())
    return summary
