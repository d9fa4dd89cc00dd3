"""The block that holds a fitted model. Its encoding may change, and what users refer to stays."""

from itertools import count
from time import time_ns

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from pyomo.core.base.block import ScalarBlock

from optmlm._utils.arrays import Floats, is_number
from optmlm._utils.display import listed, summary_html
from optmlm.embedding.components import ByTarget, Quantiles
from optmlm.embedding.encodings.base import Encoding
from optmlm.embedding.features import InputRows
from optmlm.embedding.inputs import Terms, tie_inputs
from optmlm.embedding.regions import add_region
from optmlm.embedding.report import Report, report_at
from optmlm.errors import InputError
from optmlm.results import Model
from optmlm.surrogate import Surrogate

_serials = count(time_ns())  # so that a new block comes after any that an earlier process pickled


class PredictorBlock(ScalarBlock):
    """The variables and constraints that `add_predictor` writes for a fitted model.

    The encoding's own rows are in a child block of its name, such as `block.ridges`. They follow
    your bounds and constraints, so you may change those and solve again.

    Attributes:
        outputs (Var): The prediction, indexed by a target's name or position.
        spread (Var): For a surrogate, the scale of the outcome's error, indexed in the same way.
        inputs (Var): Each numeric feature, by name, tied to what you gave for it.
        choice (Var): A binary for each value of a text feature, as `choice[feature, value]`.

    Examples:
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
        >>> m.worth = pyo.Constraint(expr=block.quantile(0.1)["price"] >= 300)
        >>> result = optimize(m)
        >>> block.chosen().round(-1).to_dict("records")
        [{'area': 150.0, 'distance': 10.0}]
        >>> print(abs(block.difference()[0]) < 1e-6, block.report().outside)
        True []
        >>> block.encoding, block.exact
        ('ridges', False)
    """

    @property
    def encoding(self) -> str:
        """How the model is written: "ridges" or "smooth"."""
        return str(self.encoded.name)

    @property
    def exact(self) -> bool:
        """Whether the rows state the model itself. If not, `optimize` checks and refines them."""
        return bool(self.encoded.exact)

    @property
    def surrogate(self) -> Surrogate | None:
        """The surrogate as the block now holds it, with what `optimize` has refined.

        It is a copy, and the one that you gave is never changed. It is None for any other model.
        """
        return getattr(self.encoded, "surrogate", None)

    def quantile(self, level: float) -> Quantiles:
        """State the value that the outcome falls below with a given probability.

        So `quantile(0.1)[0] >= 40` asks that the first target reach 40 nine times in ten.

        Args:
            level: The probability, between 0 and 1.

        Returns:
            A linear expression for each target, indexed by the target's name or position.
        """
        if not is_number(level):
            raise InputError(f"A level is one number between 0 and 1, not {level!r}.")
        return Quantiles(self, self.encoded.quantile_factors(level).tolist())

    def report(self, level: float = 0.9, neighbours: int = 3) -> Report:
        """Describe the decision that the block's variables now hold.

        Args:
            level: The probability of each outcome's central interval.
            neighbours: How many of the nearest training rows to list.

        Returns:
            The chosen inputs, the predictions with their intervals, the followed model's
                opinion, and the nearest training rows.

        Raises:
            InputError: If the model has not been solved yet.
        """
        return report_at(self.encoded, self.chosen(), level, neighbours)

    def difference(self) -> Floats:
        """Check the solver's values against the model that the block holds.

        Returns:
            By target, `outputs` less `predict` at the present inputs, which for a surrogate is
                `block.surrogate.predict`. It should be zero, to the solver's tolerance. The smooth
                encoding rounds off the model's kinks, so there it is only small.
        """
        [predicted] = self.encoded.predict(self.chosen()).outputs
        return np.asarray([output.value for output in self.outputs.values()] - predicted)

    def chosen(self) -> pd.DataFrame:
        """Give the inputs' present values.

        Returns:
            One row with the training table's columns, which `predict` takes.

        Raises:
            InputError: If the model has not been solved yet.
        """
        values = [variable.value for variable in self.coordinates]
        if None in values:
            raise InputError(f"{self.name} has no values yet. Solve the model first.")
        return self.table_of(np.array([values], float))

    def table_of(self, values: Floats) -> pd.DataFrame:
        """Turn values of the block's variables into rows that `predict` takes.

        Args:
            values: A row for each point, with the values of `inputs` and then those of `choice`.

        Returns:
            The same points, with the training table's columns.
        """
        return self.rows.table(values)

    def rebuild(self) -> None:
        """Write the encoding's rows anew, for the inputs' bounds and constraints as they now are.

        That happens by itself where these have widened. Call it to gain from narrower ones.
        """
        if self.encoded.linear:
            self.component(self.encoding).erase()

    def settle(self) -> None:
        """Give all that follows from the inputs its value, if they have values."""
        for j in self.rows.numbers:
            name = self.rows.space.features[j].name
            for label, term in zip(self.rows.labels, self.terms[j], strict=True):
                if (*label, name) in self.given:
                    value = pyo.value(term, exception=False)
                    self.given[*label, name].set_value(value, skip_validation=True)
        self.encoded.settle(self)

    def _repr_html_(self) -> str:
        variables = list(self.component_data_objects(pyo.Var))
        facts = {
            "outputs": listed(self.encoded.labels.outputs),
            "encoding": self.encoding,
            "within": self.within,
            "variables": len(variables),
            "binary variables": sum(each.is_binary() for each in variables),
            "constraints": sum(1 for _ in self.component_data_objects(pyo.Constraint)),
        }
        return summary_html(f"Block {self.name}, for {self.encoded.model_name}", facts)


def declare(
    block: PredictorBlock, encoded: Encoding, rows: InputRows, terms: Terms, within: str | None
) -> None:
    """Write the variables that users refer to, their ties, the region and the encoding."""
    block.encoded = block.first_encoded = encoded
    block.rows, block.terms, block.within, block.serial = rows, terms, within, next(_serials)
    block.coordinates = tie_inputs(block, rows, terms)
    by_row, parts = [] if rows.index is None else [rows.index.tolist()], []
    for name, targets in encoded.labels.parts().items():
        block.add_component(name, variables := ByTarget(*by_row, targets))
        variables.targets = targets
        parts.append(np.fromiter(variables.values(), object).reshape(len(rows), -1))
    block.results = np.hstack(parts).ravel().tolist()
    if within:
        add_region(block, within)
    encoded.write(block)


def blocks_in(model: Model) -> list[PredictorBlock]:
    """In the order of their making, since one's inputs may be an earlier one's outputs."""
    blocks = [b for b in model.block_data_objects(active=True) if isinstance(b, PredictorBlock)]
    return sorted(blocks, key=lambda block: block.serial)
