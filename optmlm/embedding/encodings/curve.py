"""Any model that predicts, tabulated over its few open inputs by asking it."""

from dataclasses import fields

import numpy as np

from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.links import Bounded
from optmlm.embedding.encodings.own_model import TRIAL_POINTS, OwnModelEncoding, agrees, refusal
from optmlm.embedding.encodings.trees.encoding import TreeEncoding
from optmlm.embedding.milp import Affine, Milp
from optmlm.embedding.readers.plain import Trees
from optmlm.embedding.source import Source
from optmlm.embedding.tabulation.boxes import Boxes, axes_of
from optmlm.embedding.tabulation.cells import Ask, Tabulation
from optmlm.errors import InputError


class CurveEncoding(OwnModelEncoding):
    name = "curve"

    @classmethod
    def takes(cls, source: Source, domain: Domain) -> bool:
        if axes_of(domain) is None:
            raise _too_open(source, domain)
        return True

    @property
    def exact(self) -> bool:
        return False

    def tabulation(self, domain: Domain, solving: bool, anyhow: bool = True) -> Tabulation | None:
        return super().tabulation(domain, solving, anyhow=True)

    def own_cells(self, ask: Ask, boxes: Boxes, domain: Domain) -> Tabulation | None:
        """Trees whose splits combine open categories still have exact cells for each choice."""
        plain, rows = self.source.plain, domain.rows
        along = [rows.numbers[j] for j in boxes.axes.inputs]
        if isinstance(plain.core, Trees) and plain.refusal(list(rows.indicators)):
            first = np.zeros(TRIAL_POINTS, np.intp)
            if not plain.refusal(along) and agrees(plain, rows.table(domain.sample(first), first)):
                settings = {each.name: getattr(self, each.name) for each in fields(self)}
                return TreeEncoding(**settings).own_cells(ask, boxes, domain)
        return super().own_cells(ask, boxes, domain)

    def add_scores(self, milp: Milp, x: Affine, domain: Domain) -> Bounded:
        """Reached only where inputs have been set free since the block was added."""
        raise _too_open(self.source, domain)


def _too_open(source: Source, domain: Domain) -> InputError:
    return InputError(
        f"This model cannot be written exactly: {refusal(source, domain)}. Embed "
        "Surrogate(model).fit(X, y) if it is a scikit-learn estimator, and otherwise "
        "Surrogate().fit(X, y), which learns from the rows alone. Any model also enters as it is "
        "if at most two numbers a row are open, with not too many discrete choices."
    )
