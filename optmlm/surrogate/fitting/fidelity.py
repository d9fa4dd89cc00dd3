"""How closely the first fit follows."""

from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.parallel import single_threaded_blas
from optmlm.surrogate.classes import decision_offsets, projected
from optmlm.surrogate.followed import Followed, FollowedClassifier
from optmlm.surrogate.ridges import Ridges
from optmlm.surrogate.sampling import among_the_rows, over_the_box


@single_threaded_blas()
def fidelity_of(ridges: Ridges, followed: Followed, count: int, random: Any) -> dict[str, Any]:
    """The fields of `FittedSurrogate` that hold it. It is measured at `count` training rows, as
    many fresh points among them, and apart from these at as many over the whole box."""
    training, near = followed.training, slice(2 * count)
    rows = training.table.iloc[random.randint(len(training.table), size=count)]
    fresh = [draw(training, count, random) for draw in (among_the_rows, over_the_box)]
    table = pd.concat([rows, followed.askable(pd.concat(fresh))], ignore_index=True)
    own = ridges(training.scaled(table))
    if isinstance(followed, FollowedClassifier):
        theirs, predicted = followed(table), followed.predicted(table)
        offsets, marks = decision_offsets(theirs, predicted), np.eye(own.shape[1])
        agree = marks[(own + offsets).argmax(axis=1)] == marks[predicted]
        found = _compared(theirs, projected(own), near) | {"agreement": agree[near].mean(axis=0)}
        classes = np.asarray(followed.estimator.classes_)
        return {"fidelity": found, "offsets": offsets, "classes": classes}
    values = np.hstack(followed.with_spreads(table)[:2])
    (theirs, spreads), (ours, _) = map(training.estimates, (values, own))
    spread = np.median(spreads[near], axis=0)
    return {"fidelity": _compared(theirs, ours, near) | {"spread": spread}}


def _compared(theirs: Floats, ours: Floats, near: slice) -> dict[str, Floats]:
    def r2(rows: slice) -> Floats:
        least = 1e-12 * np.mean(theirs**2, axis=0) + 1e-300
        return np.asarray(
            1 - squares[rows].mean(axis=0) / np.maximum(theirs[rows].var(axis=0), least)
        )

    squares = (ours - theirs) ** 2
    return {
        "r2": r2(near),
        "rmse": np.sqrt(squares[near].mean(axis=0)),
        "max_error": np.sqrt(squares[near].max(axis=0)),
        "r2_box": r2(slice(near.stop, None)),
    }
