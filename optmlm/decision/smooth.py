"""A fitted `nlp` regressor as constraints inside the user's own Pyomo model."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from pyomo.common.modeling import unique_component_name
from pyomo.core.expr import LinearExpression
from scipy.optimize import nnls

from optmlm._utils.arrays import Floats, require_usable
from optmlm.errors import InputError, unknown
from optmlm.formulations import Model
from optmlm.formulations.nlp import FORMULATION, Quartic
from optmlm.mlm.distance_map import DistanceMap
from optmlm.mlm.fitted import FittedRegressor
from optmlm.mlm.regressor import MLMRegressor
from optmlm.preprocessing import Preprocessor
from optmlm.problem.locating.builtin import exact_points

SMOOTHING = 1e-12
"""Added under each square root, whose slope is infinite at a reference point."""
REGIONS = ("box", "hull")


def add_predictor(
    pyomo_model: Model,
    model: MLMRegressor,
    inputs: Sequence[Any] | Mapping[str, Any],
    *,
    within: str | None = None,
    name: str = "predictor",
) -> Model:
    """Add a block whose `outputs[s]` equal `model.predict` at `inputs`, in the user's units.

    `inputs` are Pyomo variables, expressions or numbers, in feature order or by feature name.
    `within` keeps them in the reference points' bounding "box" or in their convex "hull".
    The block starts feasible, and after a solve `block.difference()` is `outputs` less `predict`.

    There is no inner optimisation: the block states the two conditions under which y is the
    global minimum of the MLM's objective, (‖v‖² I + A) v = g and ‖v‖² + λ_min(A) ≥ 0.
    """
    fitted = _embeddable(model)
    if within not in (None, *REGIONS):
        raise unknown("region", within, REGIONS, " for within")
    terms, learned = _in_feature_order(fitted.preprocessor, inputs), fitted.distance_map
    shares = _start_inputs(terms, learned, within)

    block = pyo.Block(concrete=True)
    pyomo_model.add_component(unique_component_name(pyomo_model, name), block)
    anchors = fitted.reference_targets
    unit = float(np.sqrt(anchors.var(axis=0).sum())) or 1.0
    _add_inputs(block, terms, learned, within, shares)
    _add_distances(block, learned, unit)
    _add_optimality(block, anchors, unit, _exact(fitted, terms))
    block.scaling_factor = pyo.Suffix(direction=pyo.Suffix.LOCAL)
    for output in block.outputs.values():
        block.scaling_factor[output] = 1 / unit
    block.difference = partial(_difference, block, fitted, terms)  # a closure would not be cloned
    return block


def _difference(block: Model, fitted: FittedRegressor, terms: list[Any]) -> Floats:
    return np.array([y.value for y in block.outputs.values()]) - _exact(fitted, terms)


def _exact(fitted: FittedRegressor, terms: list[Any]) -> Floats:
    """`predict`, by the closed form whatever solver the model is set to."""
    x = np.array([[pyo.value(term) for term in terms]], float)
    require_usable(x, "inputs")
    return exact_points(FORMULATION, fitted.reference_targets, fitted.distance_map(x))[0]


def _embeddable(model: Any) -> FittedRegressor:
    if not isinstance(model, MLMRegressor):
        raise InputError(f"Only an MLMRegressor can be embedded, not a {type(model).__name__}.")
    predictor = model.predictor()
    if model.formulation != "nlp":
        raise InputError(
            f"Formulation {model.formulation!r} cannot be embedded exactly: its prediction is an "
            "inner optimisation with ties. Fit the model with formulation='nlp'."
        )
    predictor.require_suitable_distances()
    if predictor.request.restrictions is not None:
        raise InputError(
            "A model with bounds or constraints cannot be embedded exactly. Set both to None, and "
            "constrain block.outputs in your own model."
        )
    if predictor.fitted.preprocessor.categories:
        raise InputError(
            "A model with text features cannot be embedded. Encode them as numbers before the fit."
        )
    if any(term.metric.power == 1 for term in predictor.fitted.distance_map.terms):
        raise InputError(
            "This model's metric has absolute values, which are not smooth, so it cannot be "
            "embedded exactly. Fit it with metric='euclidean'; smoothing may stay."
        )
    return predictor.fitted


def _in_feature_order(preprocessor: Preprocessor, inputs: Any) -> list[Any]:
    names = preprocessor.names
    if isinstance(inputs, Mapping | pd.Series | pyo.Var):
        by_name = dict(inputs.items())
        if names and any(isinstance(key, str) for key in by_name):
            if missing := [name for name in names if name not in by_name]:
                raise InputError(f"inputs has nothing for feature {missing[0]!r}.")
            inputs = [by_name[name] for name in names]
        else:
            inputs = by_name.values()
    terms = [float(term) if isinstance(term, Real | np.bool_) else term for term in inputs]
    for term in terms:
        if not (isinstance(term, float) or hasattr(term, "is_constant")):
            raise InputError(f"An input is a Pyomo variable, expression or number, not {term!r}.")
    if len(terms) != preprocessor.n_features:
        raise InputError(f"The model has {preprocessor.n_features} features, not {len(terms)}.")
    return terms


def _start_inputs(terms: list[Any], learned: DistanceMap, within: str | None) -> Floats | None:
    """Give each free variable a value inside its bounds and the region. For the hull, returns
    the references' shares in that point."""
    references = learned.references * learned.scale + learned.centre
    free = {
        j: t for j, t in enumerate(terms) if getattr(t, "is_variable_type", bool)() and not t.fixed
    }
    for j, variable in free.items():
        value = references[:, j].mean() if variable.value is None else variable.value
        if within:
            value = np.clip(value, references[:, j].min(), references[:, j].max())
        _start_at(variable, value)
    values = [pyo.value(term, exception=False) for term in terms]
    if None in values:
        raise InputError(f"Input {values.index(None)} has no value to start from. Give it one.")
    point = (np.array(values, float) - learned.centre) / learned.scale
    require_usable(point, "inputs")
    outside = np.abs(np.clip(point, learned.references.min(0), learned.references.max(0)) - point)
    for j in np.flatnonzero(outside > 1e-9).tolist() if within else ():
        if j in free or pyo.is_fixed(terms[j]):
            raise InputError(
                f"Input {j} cannot lie in the {within}: it is held at {values[j]:g}, and the "
                f"references span {references[:, j].min():g} to {references[:, j].max():g}."
            )
    if within != "hull":
        return None
    firmness = np.array([1.0 if j in free else 1e4 for j in range(len(terms))] + [1e4])
    system = np.vstack([learned.references.T, np.ones(len(references))]) * firmness[:, None]
    shares = nnls(system, np.append(point, 1) * firmness)[0]
    shares /= shares.sum()
    for j, variable in free.items():
        _start_at(variable, shares @ references[:, j])
    return np.asarray(shares)


def _start_at(variable: Any, value: float) -> None:
    variable.set_value(float(np.clip(float(value), *variable.bounds)), skip_validation=True)


def _define(block: Model, name: str, formulas: list[Any]) -> list[Any]:
    """Variables that equal the formulas, and start at their values."""
    variables = pyo.Var(range(len(formulas)), initialize=[pyo.value(each) for each in formulas])
    block.add_component(name, variables)
    rows = pyo.Constraint(range(len(formulas)), rule=lambda _, i: variables[i] == formulas[i])
    block.add_component(f"define_{name}", rows)
    return list(variables.values())


def _dot(weights: Floats, variables: list[Any], constant: float = 0.0) -> Any:
    return LinearExpression(constant=constant, linear_coefs=weights.tolist(), linear_vars=variables)


def _add_inputs(
    block: Model, terms: list[Any], learned: DistanceMap, within: str | None, shares: Floats | None
) -> None:
    scaling = zip(terms, learned.centre.tolist(), learned.scale.tolist(), strict=True)
    x = _define(block, "x", [(term - centre) / scale for term, centre, scale in scaling])
    columns = learned.references.T
    if within == "box":
        block.in_box = pyo.Constraint(
            range(len(x)), rule=lambda _, j: (columns[j].min(), x[j], columns[j].max())
        )
    if shares is not None:
        block.share = pyo.Var(range(len(shares)), bounds=(0, None), initialize=shares.tolist())
        parts = list(block.share.values())
        block.whole = pyo.Constraint(expr=pyo.quicksum(parts) == 1)
        block.in_hull = pyo.Constraint(
            range(len(x)), rule=lambda _, j: x[j] == _dot(columns[j], parts)
        )


def _add_distances(block: Model, learned: DistanceMap, unit: float) -> None:
    """φ and d stay variables: written out, every d would repeat every φ."""
    [term], x = learned.terms, list(block.x.values())
    squares = [
        sum((value - at) ** 2 for value, at in zip(x, reference, strict=True))
        for reference in learned.references.tolist()
    ]
    phi = _define(block, "phi", [pyo.sqrt(square + SMOOTHING) for square in squares])
    columns = term.coefficients[:, 0].T / unit
    intercepts = np.zeros(len(columns)) if term.intercept is None else term.intercept[0] / unit
    pairs = zip(columns, intercepts.tolist(), strict=True)
    _define(block, "d", [_dot(column, phi, intercept) for column, intercept in pairs])


def _add_optimality(block: Model, anchors: Floats, unit: float, start: Floats) -> None:
    """In the anchors' principal axes, where A is diagonal."""
    centre, d = anchors.mean(axis=0), list(block.d.values())
    quartic, outputs = Quartic((anchors - centre) / unit), range(len(centre))
    moments = [
        float(constant) - sum(w * each**2 for w, each in zip(weights.tolist(), d, strict=True))
        for constant, weights in zip(quartic.anchor_moments, quartic.weights.T, strict=True)
    ]
    mean_c, *g = _define(block, "moment", moments)

    block.v = pyo.Var(outputs, initialize=((start - centre) / unit @ quartic.axes).tolist())
    v = list(block.v.values())
    shift = sum(each**2 for each in v) + mean_c + float(quartic.least_spread)
    gaps = quartic.gaps.tolist()
    block.stationary = pyo.Constraint(outputs, rule=lambda _, i: (shift + gaps[i]) * v[i] == g[i])
    block.globally_optimal = pyo.Constraint(expr=shift >= 0)
    _define(block, "outputs", [_dot(unit * quartic.axes[s], v, float(centre[s])) for s in outputs])
