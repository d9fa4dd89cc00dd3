"""What `locate` returns."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, is_whole
from optmlm._utils.display import MOST_ROWS, summary_html
from optmlm.errors import InputError
from optmlm.positioning.batch import Flags
from optmlm.positioning.calibration import Calibration
from optmlm.positioning.inputs import Survey
from optmlm.positioning.solving import Located
from optmlm.positioning.status import FixStatus

if TYPE_CHECKING:
    from optmlm.positioning.problem import TagProblem


@dataclass(frozen=True, eq=False)
class Fixes(Located):
    """What `locate` returns, for N tags in S dimensions and K anchors, each in the order given.

    Attributes:
        positions (Floats): The positions, of shape (N, S). One is NaN if the tag has too few
            ranges, and only the best guess unless its status is "ok".
        covariances (Floats): Each position's uncertainty, of shape (N, S, S). It is zero along a
            known coordinate, and NaN where the noise could not be estimated.
        outliers (Flags): Of shape (N, K), and true for each range that was set aside.
        status (numpy.ndarray): For each tag, one of the values of `FixStatus`.
        alternatives (Floats): Of shape (N, S): a mirror image or another position that fits
            about as well, and NaN where there is none.
        sigma: Each range's noise, as given or estimated, of shape (N, K).
        loss: The name of the loss that was minimised.
        survey: The `anchors`, `ranges` and `bounds` as arrays, with the `anchor_names` and
            `tag_names`.
        calibration: What `offsets` shows, with the offsets' whole covariance.

    Examples:
        >>> from optmlm import datasets, locate
        >>> hall = datasets.ranging(5)
        >>> fixes = locate(hall.anchors, hall.ranges, sigma=0.1)
        >>> fixes
        <Fixes: 5 ok; 10 range(s) set aside>
        >>> fixes.positions[fixes.ok][0].round(1).tolist()
        [19.1, 5.5]
    """

    sigma: Floats
    loss: str
    survey: Survey
    calibration: Calibration

    @property
    def offsets(self) -> pd.DataFrame:
        """The calibration, with a row for each anchor. Give it to a later `locate` as `offsets`.

        A range is taken for (1 + `slope`) · distance + `offset`, and `std` is the deviation of that
        offset. The noise is √(`sigma`² + (`growth` · range)²). `widening` is the factor on all the
        covariances.
        """
        return self.calibration.to_frame(self.survey.anchor_names)

    @property
    def ok(self) -> Flags:
        """For each tag, whether its status is "ok", so that its position can be trusted."""
        return self.status == FixStatus.ok

    def problem(self, n: int) -> "TagProblem":
        """State one tag's optimization problem, to print, edit, export or give to another solver.

        Args:
            n: The tag's row, counted from 0.

        Returns:
            A `Problem` whose variable `y` is the position. Its ranges are corrected by `offsets`.

        Raises:
            InputError: If there is no such row, or the tag has no range at all.

        Examples:
            >>> from optmlm import datasets, locate
            >>> hall = datasets.ranging(5)
            >>> fixes = locate(hall.anchors, hall.ranges, sigma=0.1)
            >>> fixes.problem(0)
            <Problem: Position from 8 ranges, robust loss>
        """
        from optmlm.positioning.problem import TagProblem

        if not is_whole(n) or not -len(self) <= n < len(self):
            raise InputError(f"There is no tag in row {n!r}. Give a row from 0 to {len(self) - 1}.")
        tag = self.calibration.corrected(self.survey.take(np.array([n])))
        return TagProblem(tag, self.sigma[n], self.loss)

    def to_frame(self) -> pd.DataFrame:
        """Give the fixes as a table.

        Returns:
            A row for each tag, with its position, its status, its standard deviations and
                covariances, the names of the anchors that were set aside, and any alternative.

        Examples:
            >>> from optmlm import datasets, locate
            >>> hall = datasets.ranging(5)
            >>> fixes = locate(hall.anchors, hall.ranges, sigma=0.1)
            >>> fixes.to_frame().round(2).loc["T1", ["x", "y", "std_x", "outliers"]].to_dict()
            {'x': 19.08, 'y': 5.48, 'std_x': 0.05, 'outliers': 'A3;A6'}
        """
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
        return f"<Fixes: {self._tally()}; {self.outliers.sum():,} range(s) set aside>"

    def _repr_html_(self) -> str:
        facts = {
            "status": self._tally(),
            "ranges set aside": self.outliers.sum(),
            "anchors": len(self.survey.anchors),
            "loss": self.loss,
        }
        axes = self.survey.axis_names
        table = self.to_frame().head(MOST_ROWS)[
            [*axes, "status", *(f"std_{a}" for a in axes), "outliers"]
        ]
        # Six digits would round a survey coordinate to tens of metres.
        decimals = max(4 - int(np.log10(self.survey.size)), 0)
        table = table.round(dict.fromkeys(axes, decimals)).astype(dict.fromkeys(axes, str))
        caption = "Tags" if len(table) == len(self) else "The first tags"
        notes = [] if self.ok.all() else ["Only a position with the status 'ok' can be trusted."]
        return summary_html(f"Positions of {len(self):,} tag(s)", facts, {caption: table}, notes)

    def _tally(self) -> str:
        counts = Counter(self.status).most_common()
        return ", ".join(f"{n:,} {status}" for status, n in counts) or "no tags"
