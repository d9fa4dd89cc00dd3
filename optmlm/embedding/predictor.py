"""One way in for every encoding."""

from itertools import chain, count
from typing import Any

import pandas as pd

from optmlm.embedding.block import PredictorBlock, declare
from optmlm.embedding.disjuncts import move_out_of_disjunct, outside_disjuncts
from optmlm.embedding.inputs import read_inputs
from optmlm.embedding.regions import REGIONS
from optmlm.embedding.source import Source
from optmlm.errors import unknown
from optmlm.mlm import MLMRegressor
from optmlm.parallel import n_workers
from optmlm.results import Model


def add_predictor(
    pyomo_model: Model,
    model: Any,
    inputs: Any,
    *,
    within: str | None = None,
    name: str = "predictor",
    data: tuple[Any, Any] | None = None,
    n_jobs: int | None = None,
) -> PredictorBlock:
    """Write a fitted model into your Pyomo model, so that a solver can choose its inputs.

    The variables and constraints that are added form a Pyomo *block*. Its `outputs` equal
    `model.predict` at `inputs`, in your own units, and you may use them in any constraint or
    objective. A classifier's block has `probabilities`, `scores` and `predicts` in their place.
    A model may hold many blocks, and one block's output may be another's input.

    Args:
        pyomo_model: A ConcreteModel, or a block of one. In a Disjunct, the outputs follow the
            inputs only if that Disjunct is chosen.
        model: A fitted linear model, ensemble of trees or ReLU network is written exactly, for a
            MILP solver. It may be of scikit-learn, LightGBM, XGBoost or CatBoost, alone or in a
            Pipeline, or the path of an ONNX file. Any other object with `predict` is tabulated, if
            at most two numbers a row are open. With more, give a `Surrogate`, which follows any
            scikit-learn estimator or learns from the rows alone. For a single row, an
            `MLMRegressor` gives smooth, non-convex constraints, for IPOPT.
        inputs: Variables, linear expressions or numbers: a list in feature order, or a mapping or
            an indexed variable by feature name or position. A DataFrame of such cells asks for a
            decision in each of its rows. A text feature is left out to let the solver choose, or
            is one value, a list of allowed values, or a mapping from values to binaries. The smooth
            constraints take one fixed value for it, and every model takes one for a date.
        within: Keeps the inputs close to the data, where the model can be trusted. "box" holds
            each input within its range, "hull" allows only mixtures of the rows, and "near" only
            points close to one row. For a row of a table, the data are the training rows that are
            most like it in its known features. Without `within`, the inputs need bounds.
        name: The block's name in the model. A number is added if the name is taken.
        data: The model's training rows (X, y), for `within`, `quantile` and the report. optmlm's
            own models have theirs.
        n_jobs: Worker processes, as in joblib, for asking the model about many rows, and for the
            fits that measure its errors.

    Returns:
        The block.

    Raises:
        InputError: If the model cannot be embedded, the inputs do not match its features, or an
            input has no bounds. Your Pyomo model is then left as it was.

    Examples:
        The smallest house, 10 km out, that is predicted to fetch 400:

        >>> import pyomo.environ as pyo
        >>> from sklearn.linear_model import LinearRegression
        >>> from optmlm import add_predictor, datasets, optimize
        >>> houses = datasets.houses(60)
        >>> model = LinearRegression().fit(houses[["area", "distance"]], houses.price)
        >>> m = pyo.ConcreteModel()
        >>> m.area = pyo.Var(bounds=(50, 200))
        >>> block = add_predictor(m, model, {"area": m.area, "distance": 10})
        >>> m.small = pyo.Objective(expr=m.area)
        >>> m.worth = pyo.Constraint(expr=block.outputs[0] >= 400)
        >>> print(optimize(m).status, round(m.area.value))
        optimal 176
    """
    if within not in (None, *REGIONS):
        raise unknown("region", within, REGIONS, " for within")
    n_workers(n_jobs)
    source = Source.of(model, inputs, data, n_jobs)
    is_smooth = isinstance(model, MLMRegressor) and not isinstance(inputs, pd.DataFrame)
    rows, terms = read_inputs(source.space, inputs, choose=not is_smooth)
    block, host = PredictorBlock(concrete=True), outside_disjuncts(pyomo_model)
    pyomo_model.add_component(_unused(name, pyomo_model), block)
    try:
        declare(block, source, rows, terms, within, conditional=host is not pyomo_model)
    except BaseException:
        pyomo_model.del_component(block)
        raise
    if block.conditional:
        move_out_of_disjunct(block, host, _unused(name, host))
    return block


def _unused(name: str, model: Model) -> str:
    names = chain([name], (f"{name}_{n}" for n in count(2)))
    return next(each for each in names if not hasattr(model, each))
