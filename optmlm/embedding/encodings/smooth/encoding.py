"""The encoding, and the child block that holds one row and leads a solver through its kinks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap
from pyomo.core.base.block import ScalarBlock

from optmlm._utils.arrays import Floats
from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import Encoding, Prediction
from optmlm.embedding.encodings.smooth import rows, starts
from optmlm.embedding.encodings.smooth.algebra import define_moving
from optmlm.embedding.encodings.smooth.multistart import NARROWEST, StartingBlock
from optmlm.embedding.source import Source
from optmlm.embedding.tabulation.boxes import axes_of
from optmlm.errors import InputError
from optmlm.formulations import FORMULATIONS
from optmlm.mlm.fitted import FittedRegressor
from optmlm.mlm.mean_map import MeanMap
from optmlm.mlm.prediction.predictor import Predictor
from optmlm.mlm.regressor import MLMRegressor
from optmlm.results import Model


@dataclass(frozen=True, eq=False)
class SmoothEncoding(Encoding):
    fitted: FittedRegressor
    formulation: str

    name = "smooth"

    @classmethod
    def of(cls, source: Source, domain: Domain) -> Self | None:
        """A table of rows with few open inputs is better served by cells."""
        tabulated = domain.rows.index is not None and axes_of(domain) is not None
        if not isinstance(source.model, MLMRegressor) or tabulated:
            return None
        for j in domain.rows.categories[:1]:
            raise InputError(
                f"Feature {source.space.features[j].name!r} is a category. Give it one value in "
                "each row, or embed a Surrogate, which lets the solver choose."
            )
        predictor = _embeddable(source.model)
        labels = Prediction(predictor.fitted.target_names)
        return cls(source, labels, predictor.fitted, predictor.formulation.name)

    def predict(self, table: pd.DataFrame) -> Prediction[Floats]:
        """By the closed form, whatever solver the model is set to."""
        features = self.fitted.preprocessor.transform(table)
        return Prediction(self.fitted.points(FORMULATIONS[self.formulation], features))

    def write(self, block: Model) -> None:
        block.width = pyo.Param(initialize=NARROWEST, mutable=True, doc="of each rounded kink")
        block.scaling_factor = pyo.Suffix(direction=pyo.Suffix.LOCAL)
        for row in range(len(block.rows)):
            block.add_component(
                f"smooth_{row}" if row else "smooth", own := SmoothRow(concrete=True)
            )
            own.declare(self, row)

    def settle(self, block: Model) -> None:
        for own in block.component_data_objects(pyo.Block, descend_into=False):
            if isinstance(own, SmoothRow):
                own.settle()


class SmoothRow(ScalarBlock, StartingBlock):
    @property
    def width(self) -> Any:
        return self.parent_block().width

    def declare(self, encoded: SmoothEncoding, row: int) -> None:
        """It starts feasible."""
        block, learned = self.parent_block(), encoded.fitted.distance_map
        inputs, anchors = block.rows, encoded.fitted.reference_targets
        self.row, self.serial = row, block.serial
        self.terms = [block.terms[j][row] for j in inputs.numbers]
        starts.start_inputs(inputs.names, self.terms, inputs.data, block.within)
        own = block.coordinates[row * len(self.terms) : (row + 1) * len(self.terms)]
        self.definitions = [
            pair for pair in zip(own, self.terms, strict=True) if pair[0] is not pair[1]
        ]

        x = self._add_inputs(encoded)
        if isinstance(learned, MeanMap):
            self.units = np.where(np.ptp(anchors, axis=0) > 0, anchors.std(axis=0), 1.0)
            formulas = rows.add_means(self, learned, x, encoded.formulation == "lp")
        else:
            self.units = np.full(anchors.shape[1], np.sqrt(anchors.var(axis=0).sum()) or 1.0)
            formulas = rows.add_optimality(self, anchors, rows.add_distances(self, learned, x))
        self.outputs = block.results[row * len(formulas) : (row + 1) * len(formulas)]
        self.definitions += zip(self.outputs, formulas, strict=True)
        self.define_outputs = pyo.Constraint(range(len(formulas)))
        for s, unit in enumerate(self.units.tolist()):
            self.define_outputs[s] = self.outputs[s] / unit == formulas[s] / unit
            block.scaling_factor[self.outputs[s]] = 1 / unit
        self.settle()
        if not isinstance(learned, MeanMap):  # these start at `predict` itself, without rounding
            [exact] = self._predict(np.array([[pyo.value(term) for term in self.terms]])).tolist()
            for output, value in zip(self.outputs, exact, strict=True):
                output.value = value

    def add_candidates(self, table: ComponentMap, size: int) -> None:
        block, wanted = self.parent_block(), np.zeros((size, 0))
        if self.terms:
            wanted = starts.covering(self.terms, block.rows.data, block.within, size)
        values = starts.aim_at(self.terms, wanted, table)
        usable, outputs = np.isfinite(values).all(axis=1), np.full((size, len(self.units)), np.nan)
        outputs[usable] = self._predict(values[usable])
        table.update(zip(self.outputs, outputs.T, strict=True))

    def settle(self) -> None:
        block = self.parent_block()
        if block.within == "hull" and block.rows.index is None:
            corners = list(block.region.share)
            shares = starts.move_into_hull(self.terms, block.rows.data[corners])
            block.region.share.set_values(dict(zip(corners, shares.tolist(), strict=True)), True)
        for variable, formula in self.definitions:
            if variable is self.outputs[0] and hasattr(self, "quartic"):
                rows.settle_optimality(self)
            if not variable.fixed:
                variable.set_value(pyo.value(formula), skip_validation=True)

    def _add_inputs(self, encoded: SmoothEncoding) -> list[Any]:
        """The standardized features, each a variable or a number."""
        inputs, fitted = self.parent_block().rows, encoded.fitted
        learned, places = (
            fitted.distance_map,
            fitted.preprocessor.origins.searchsorted(inputs.numbers),
        )
        centre, scale = learned.centre[places].tolist(), learned.scale[places].tolist()
        scaled = [(t - c) / s for t, c, s in zip(self.terms, centre, scale, strict=True)]
        known = fitted.preprocessor.transform(inputs.table(inputs.data[:1], np.array([self.row])))
        features = learned.standardized(known[0]).tolist()
        for place, value in zip(places, define_moving(self, "x", scaled), strict=True):
            features[place] = value
        return list(features)

    def _predict(self, points: Floats) -> Floats:
        block = self.parent_block()
        table = block.rows.table(points, np.full(len(points), self.row))
        return np.asarray(block.encoded.predict(table).outputs)


def _embeddable(model: MLMRegressor) -> Predictor:
    predictor = model.predictor()
    if model.formulation != "nlp" and not isinstance(predictor.fitted.distance_map, MeanMap):
        raise InputError(
            f"Formulation {model.formulation!r} cannot be embedded exactly: its prediction is an "
            "inner optimisation with ties. Fit the model with formulation='nlp' or by "
            "MLMRegressor.accurate(), or embed Surrogate(model).fit(X, y)."
        )
    predictor.require_suitable_distances()
    if predictor.request.restrictions is not None:
        raise InputError(
            "A model with bounds or constraints cannot be embedded exactly. Set both to None, and "
            "constrain block.outputs in your own model, or embed Surrogate(model).fit(X, y)."
        )
    if model.metric == "cityblock":
        raise InputError(
            "The cityblock metric makes a piecewise-linear model, which suits a MILP. Embed "
            "Surrogate(model).fit(X, y), or fit with metric='euclidean'; smoothing may stay."
        )
    return predictor
