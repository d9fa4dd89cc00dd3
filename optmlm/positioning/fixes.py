"""What `locate` returns."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, is_whole
from optmlm.errors import InputError
from optmlm.positioning.batch import Flags
from optmlm.positioning.solving import Located
from optmlm.positioning.survey import Survey
from optmlm.positioning.verdict import FixStatus

if TYPE_CHECKING:
    from optmlm.positioning.problem import TagProblem


@dataclass(frozen=True, eq=False)
class Fixes(Located):
    """N tags in S dimensions, from K anchors, each in the order given: `positions`,
    `covariances`, `outliers`, `status` and `alternatives`."""

    sigma: Floats
    """(N, K): each range's noise, as given or estimated."""
    loss: str
    survey: Survey
    """The anchors, ranges and bounds, and their names."""

    @property
    def ok(self) -> Flags:
        """(N,): which positions are fixes."""
        return self.status == FixStatus.ok

    def problem(self, n: int) -> "TagProblem":
        """The problem of the tag in row `n`, to print, edit, export or give to another solver."""
        from optmlm.positioning.problem import TagProblem

        if not is_whole(n) or not -len(self) <= n < len(self):
            raise InputError(f"There is no tag in row {n!r}. Give a row from 0 to {len(self) - 1}.")
        survey = self.survey
        return TagProblem(
            survey.anchors, survey.ranges[n], self.sigma[n], self.loss, survey.bounds[n]
        )

    def to_frame(self) -> pd.DataFrame:
        """A row a tag: the position, the status, standard deviations and covariances, the names
        of the anchors that were set aside, and any alternative position."""
        axes, names = self.survey.axis_names, self.survey.anchor_names.astype(str)
        columns = dict(zip(axes, self.positions.T, strict=True)) | {"status": self.status}
        columns |= {f"std_{a}": np.sqrt(self.covariances[:, i, i]) for i, a in enumerate(axes)}
        for i, j in zip(*np.triu_indices(len(axes), 1), strict=True):
            columns[f"cov_{axes[i]}{axes[j]}"] = self.covariances[:, i, j]
        listed = np.full(len(self), "", object)
        for name, flags in zip(names, self.outliers.T, strict=True):
            listed[flags] += f"{name};"
        columns["outliers"] = np.array([each[:-1] for each in listed], object)
        columns |= {f"other_{a}": self.alternatives[:, i] for i, a in enumerate(axes)}
        return pd.DataFrame(columns, self.survey.tag_names)

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        tally = ", ".join(f"{n:,} {status}" for status, n in Counter(self.status).most_common())
        return f"<Fixes: {tally or 'no tags'}; {self.outliers.sum():,} range(s) set aside>"
