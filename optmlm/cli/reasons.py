"""`model.why` for a row of a table, as `optmlm explain` writes it."""

from typing import Any

import numpy as np
import pandas as pd

from optmlm.cli.io.output import records
from optmlm.mlm.prediction.reasons import Reasons


def as_table(reasons: Reasons) -> pd.DataFrame:
    """The baseline and a row a feature, so that each target's column sums to its prediction."""
    added = pd.DataFrame(reasons.contributions)
    names = ["(baseline)", *map(str, added.index)]
    values = [None, *(reasons.values.get(name) for name in added.index)]
    labels = pd.DataFrame({"feature": names, "value": values}, dtype=object)
    numbers = np.vstack([np.atleast_1d(reasons.baseline), added])
    return pd.concat([labels, pd.DataFrame(numbers, columns=added.columns)], axis=1)


def as_dict(reasons: Reasons) -> dict[str, Any]:
    added = pd.DataFrame(reasons.contributions).rename(index=str)
    rows = reasons.rows.rename_axis("row_" if "row" in reasons.rows else "row")
    return {
        "prediction": dict(zip(added, np.atleast_1d(reasons.prediction).tolist(), strict=True)),
        "baseline": dict(zip(added, np.atleast_1d(reasons.baseline).tolist(), strict=True)),
        "contributions": added.to_dict(),
        "rows": records(rows.reset_index()),
    }
