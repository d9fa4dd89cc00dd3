"""One way in for every encoding."""

from typing import Any

from optmlm.decision import smooth
from optmlm.decision.piecewise.block import add_surrogate
from optmlm.errors import InputError
from optmlm.mlm import MLMRegressor
from optmlm.results import Model
from optmlm.surrogate import Surrogate


def add_predictor(
    pyomo_model: Model,
    model: Surrogate | MLMRegressor,
    inputs: Any,
    *,
    within: str | None = None,
    name: str = "predictor",
) -> Model:
    """Add a block whose `outputs` equal `model.predict` at `inputs`, in the user's units.

    Args:
        pyomo_model: A ConcreteModel, or a block of one.
        model: A fitted `Surrogate` gives linear rows and binaries. A fitted `MLMRegressor` gives
            smooth, non-convex rows.
        inputs: Variables, linear expressions or numbers: a list in feature order, or a mapping or
            an indexed variable by feature name or position. A surrogate's text feature is left
            out to let the solver choose, or is one value, a list of allowed values, or a mapping
            from values to binaries. An `MLMRegressor` takes one fixed value for a text feature,
            and either model takes one for a date.
        within: "box", "hull" or, for a surrogate, "near" keeps the inputs close to the training
            rows. Without it, the inputs need bounds.
        name: The block's name in the model.

    Returns:
        The block. A surrogate's has `outputs`, `quantile(level)`, `choice` and `report()`.
    """
    if isinstance(model, Surrogate):
        return add_surrogate(pyomo_model, model, inputs, within, name)
    if isinstance(model, MLMRegressor):
        return smooth.add_predictor(pyomo_model, model, inputs, within=within, name=name)
    raise InputError(
        f"Only an MLMRegressor or a Surrogate can be embedded, not a {type(model).__name__}. "
        "Surrogate(estimator).fit(X, y) follows any regressor."
    )
