"""The block that holds an `MLMRegressor`, and guides a local solver through its kinks."""

from itertools import count
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap
from pyomo.common.modeling import unique_component_name
from pyomo.core.base.block import ScalarBlock
from pyomo.core.base.var import IndexedVar

from optmlm._utils.arrays import Floats, require_usable
from optmlm.decision.block_summary import block_html
from optmlm.decision.smooth import rows, starts
from optmlm.decision.smooth.algebra import define, dot
from optmlm.decision.smooth.inputs import Inputs, read_inputs
from optmlm.decision.smooth.multistart import NARROWEST, Guide
from optmlm.errors import InputError, unknown
from optmlm.formulations import FORMULATIONS
from optmlm.mlm.mean_map import MeanMap
from optmlm.mlm.prediction.predictor import Predictor
from optmlm.mlm.regressor import MLMRegressor
from optmlm.problem.locating.builtin import exact_points
from optmlm.results import Model

REGIONS = ("box", "hull")
_serials = count()


class Outputs(IndexedVar):
    """Indexed by the targets' positions, and by their names too."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            names = self.parent_block().fitted.target_names
            if index not in names:
                raise unknown("target", index, names)
            index = names.index(index)
        return super().__getitem__(index)


class SmoothBlock(ScalarBlock, Guide):
    """The smooth, non-convex constraints that `add_predictor` writes for an `MLMRegressor`.

    Solve the model with `optmlm.solve`, which runs IPOPT from several starting points. That finds
    a local optimum and proves no more. For a proof, embed a `Surrogate`.

    Attributes:
        outputs (Var): The prediction, indexed by a target's name or position.

    Examples:
        >>> import pyomo.environ as pyo
        >>> from optmlm import MLMRegressor, add_predictor, datasets
        >>> houses = datasets.houses(60)
        >>> model = MLMRegressor(20, formulation="nlp", random_state=0)
        >>> model = model.fit(houses[["area", "distance"]], houses.price)
        >>> m = pyo.ConcreteModel()
        >>> m.area = pyo.Var(bounds=(50, 200))
        >>> block = add_predictor(m, model, {"area": m.area, "distance": 10})
        >>> m.profit = pyo.Objective(expr=block.outputs["price"] - 2 * m.area, sense=pyo.maximize)
        >>> print(abs(block.difference()[0]) < 0.01)
        True
    """

    def difference(self) -> Floats:
        """Check the block's values against the model itself.

        Returns:
            By target, `outputs` less `predict` at the present inputs. It is small but not zero,
                because the block rounds off the model's kinks.
        """
        values = np.array([[pyo.value(term) for term in self.given.terms]], float)
        require_usable(values, "inputs")
        return np.asarray([y.value for y in self.outputs.values()] - self._predict(values)[0])

    def _repr_html_(self) -> str:
        return block_html(self, "an MLMRegressor as smooth constraints")

    def offer_starts(self, table: ComponentMap, size: int) -> None:
        """Propose starting points that cover the data. `optmlm.solve` calls this for you.

        Args:
            table: The starting values so far, by variable. The block adds its inputs and outputs.
            size: How many values each variable gets.
        """
        terms = self.given.terms
        wanted = np.zeros((size, 0))
        if terms:
            wanted = starts.covering(terms, self.references, self.within, size)
        values = starts.aim_at(terms, wanted, table)
        usable, outputs = np.isfinite(values).all(axis=1), np.full((size, len(self.units)), np.nan)
        outputs[usable] = self._predict(values[usable])
        table.update(zip(self.outputs.values(), outputs.T, strict=True))

    def settle(self) -> None:
        """Give the block's own variables the values that follow from its inputs."""
        if self.within == "hull":
            shares = starts.move_into_hull(self.given.terms, self.references)
            self.share.set_values(dict(enumerate(shares.tolist())), skip_validation=True)
        for variable, formula in self.definitions:
            if variable is self.outputs[0] and hasattr(self, "quartic"):
                rows.settle_optimality(self)
            if not variable.fixed:
                variable.set_value(pyo.value(formula), skip_validation=True)

    def declare(self, predictor: Predictor, given: Inputs, within: str | None) -> None:
        """Write the variables and the constraints. `add_predictor` calls this for you.

        Args:
            predictor: The fitted model, with its settings.
            given: What stands for each feature.
            within: The region of the references that the inputs stay in, or None.
        """
        self.fitted, self.formulation = predictor.fitted, predictor.formulation.name
        self.given, self.within, self.serial = given, within, next(_serials)
        learned, anchors = self.fitted.distance_map, self.fitted.reference_targets
        self.references = (learned.references * learned.scale + learned.centre)[:, given.places]
        self.definitions: list[tuple[Any, Any]] = []
        self.width = pyo.Param(initialize=NARROWEST, mutable=True, doc="of each rounded kink")
        starts.start_inputs(given, self.references, within)
        x = self._add_inputs()
        if isinstance(learned, MeanMap):
            self.units = np.where(np.ptp(anchors, axis=0) > 0, anchors.std(axis=0), 1.0)
            formulas = rows.add_means(self, learned, x, self.formulation == "lp")
        else:
            self.units = np.full(anchors.shape[1], np.sqrt(anchors.var(axis=0).sum()) or 1.0)
            formulas = rows.add_optimality(self, anchors, rows.add_distances(self, learned, x))
        outputs = define(self, "outputs", formulas, Outputs(range(len(formulas))))
        self.scaling_factor = pyo.Suffix(direction=pyo.Suffix.LOCAL)
        for s, unit in enumerate(self.units.tolist()):
            self.define_outputs[s].set_value(outputs[s] / unit == formulas[s] / unit)
            self.scaling_factor[outputs[s]] = 1 / unit
        self.settle()
        if not isinstance(learned, MeanMap):  # these start at `predict` itself, without rounding
            for output, excess in zip(outputs, self.difference().tolist(), strict=True):
                output.value -= excess

    def _add_inputs(self) -> list[Any]:
        """The standardized features, each a variable or a number."""
        learned, given = self.fitted.distance_map, self.given
        centre, scale = learned.centre[given.places].tolist(), learned.scale[given.places].tolist()
        scaled = [(t - c) / s for t, c, s in zip(given.terms, centre, scale, strict=True)]
        x, columns = define(self, "x", scaled), learned.references[:, given.places].T
        if self.within == "box":
            box = {j: (each.min(), x[j], each.max()) for j, each in enumerate(columns)}
            self.in_box = pyo.Constraint(list(box), rule=box)
        if self.within == "hull":
            self.share = pyo.Var(range(len(self.references)), bounds=(0, None))
            shares = list(self.share.values())
            self.whole = pyo.Constraint(expr=pyo.quicksum(shares) == 1)
            hull = {j: x[j] == dot(each, shares) for j, each in enumerate(columns)}
            self.in_hull = pyo.Constraint(list(hull), rule=hull)
        features = learned.standardized(given.held).tolist()
        for place, value, variable in zip(given.places, scaled, x, strict=True):
            features[place] = value if isinstance(value, float) else variable
        return list(features)

    def _predict(self, values: Floats) -> Floats:
        """By the closed form, whatever solver the model is set to."""
        distances = self.fitted.distance_map(self.given.features(values))
        formulation = FORMULATIONS[self.formulation]
        return exact_points(formulation, self.fitted.reference_targets, distances)


def add_predictor(
    pyomo_model: Model,
    model: MLMRegressor,
    inputs: Any,
    *,
    within: str | None = None,
    name: str = "predictor",
) -> SmoothBlock:
    """Add a block whose `outputs` equal `model.predict` at `inputs`, in the user's units.

    Args:
        pyomo_model: A ConcreteModel, or a block of one.
        model: A fitted regressor with the adaptive metric, or with formulation `nlp`.
        inputs: Variables, expressions or numbers, in feature order or by name or position. A text
            or date feature takes one value.
        within: "box" or "hull" keeps the numeric inputs in that region of the reference points.
        name: The block's name in the model.

    Returns:
        The block, which starts feasible. Its `difference()` is `outputs` less `predict`.
    """
    predictor = _embeddable(model)
    if within not in (None, *REGIONS):
        raise unknown("region", within, REGIONS, " for within")
    given, block = read_inputs(predictor.fitted, inputs), SmoothBlock(concrete=True)
    pyomo_model.add_component(unique_component_name(pyomo_model, name), block)
    try:
        block.declare(predictor, given, within)
    except BaseException:
        pyomo_model.del_component(block)
        raise
    return block


def _embeddable(model: Any) -> Predictor:
    if not isinstance(model, MLMRegressor):
        raise InputError(f"Only an MLMRegressor can be embedded, not a {type(model).__name__}.")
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
