"""One way in for every encoding."""

from itertools import chain, count
from typing import Any

from optmlm.embedding.block import PredictorBlock, declare
from optmlm.embedding.encodings import encoding_of
from optmlm.embedding.inputs import read_inputs
from optmlm.embedding.regions import REGIONS
from optmlm.errors import unknown
from optmlm.results import Model


def add_predictor(
    pyomo_model: Model,
    model: Any,
    inputs: Any,
    *,
    within: str | None = None,
    name: str = "predictor",
) -> PredictorBlock:
    """Write a fitted model into your Pyomo model, so that a solver can choose its inputs.

    The variables and constraints that are added form a Pyomo *block*. Its `outputs` equal
    `model.predict` at `inputs`, in your own units, and you may use them in any constraint or
    objective. A model may hold many blocks, and one block's output may be another's input.

    Args:
        pyomo_model: A ConcreteModel, or a block of one.
        model: A fitted `Surrogate` gives linear constraints and binary variables, for a MILP
            solver. A fitted `MLMRegressor` gives smooth, non-convex constraints, for IPOPT.
        inputs: Variables, linear expressions or numbers: a list in feature order, or a mapping or
            an indexed variable by feature name or position. A surrogate's text feature is left
            out to let the solver choose, or is one value, a list of allowed values, or a mapping
            from values to binaries. An `MLMRegressor` takes one fixed value for a text feature,
            and either model takes one for a date.
        within: Keeps the inputs close to the data, where the model can be trusted. "box" holds
            each input within its range, "hull" allows only mixtures of the rows, and "near",
            for a surrogate, only points close to one row. Without it, the inputs need bounds.
        name: The block's name in the model. A number is added if the name is taken.

    Returns:
        The block.

    Raises:
        InputError: If the model cannot be embedded, the inputs do not match its features, or a
            surrogate's input has no bounds. Your Pyomo model is then left as it was.

    Examples:
        The smallest house, 10 km out, that is predicted to fetch 400:

        >>> import pyomo.environ as pyo
        >>> from sklearn.linear_model import LinearRegression
        >>> from optmlm import Surrogate, add_predictor, datasets, optimize
        >>> houses = datasets.houses(60)
        >>> X, y = houses[["area", "distance"]], houses.price
        >>> surrogate = Surrogate(LinearRegression(), random_state=0).fit(X, y)
        >>> m = pyo.ConcreteModel()
        >>> m.area = pyo.Var(bounds=(50, 200))
        >>> block = add_predictor(m, surrogate, {"area": m.area, "distance": 10})
        >>> m.small = pyo.Objective(expr=m.area)
        >>> m.worth = pyo.Constraint(expr=block.outputs["price"] >= 400)
        >>> print(optimize(m).status, round(m.area.value))
        optimal 176
    """
    encoded = encoding_of(model)
    regions = [each for each in REGIONS if encoded.linear or each != "near"]
    if within not in (None, *regions):
        raise unknown("region", within, regions, " for within")
    rows, terms = read_inputs(encoded.space, inputs, linear=encoded.linear)
    block, names = PredictorBlock(concrete=True), chain([name], (f"{name}_{n}" for n in count(2)))
    pyomo_model.add_component(next(n for n in names if not hasattr(pyomo_model, n)), block)
    try:
        declare(block, encoded, rows, terms, within)
    except BaseException:
        pyomo_model.del_component(block)
        raise
    return block
