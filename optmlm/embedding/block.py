"""The block that holds a fitted model. Its encoding may change, and what users refer to stays."""

from itertools import count
from time import time_ns
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from pyomo.core.base.block import ScalarBlock

from optmlm._utils.arrays import Floats, is_number, is_whole
from optmlm._utils.display import listed, summary_html
from optmlm.embedding.bounds import domain_under
from optmlm.embedding.components import ByClass, ByTarget, Predicts, Quantiles
from optmlm.embedding.disjuncts import bound_results
from optmlm.embedding.encodings import encoding_of
from optmlm.embedding.encodings.base import IN_TARGETS_UNITS
from optmlm.embedding.features import InputRows
from optmlm.embedding.inputs import Terms, require_linear, tie_inputs
from optmlm.embedding.milp_block import domain_of
from optmlm.embedding.regions import add_region
from optmlm.embedding.reports.row import Report, report_at
from optmlm.embedding.reports.table import TableReport, report_on_table
from optmlm.embedding.source import Source
from optmlm.embedding.tabulation.boxes import axes_of
from optmlm.errors import InputError, unknown
from optmlm.results import Model
from optmlm.surrogate import Surrogate

_serials = count(time_ns())  # so that a new block comes after any that an earlier process pickled
_MISSING = {
    "outputs": "{model} is a classifier. Use the block's probabilities, scores or predicts.",
    "spread": "This block knows nothing of the errors of {model}, and so has no quantiles. For a "
    "regressor, pass data=(X, y) to add_predictor, or embed a Surrogate. A classifier has "
    "probabilities instead.",
    "probabilities": "{model} has no probabilities that a block can hold.",
    "scores": "{model} has no scores that a block can hold.",
    "predicted": "{model} is not a classifier.",
}


class NotOfferedError(InputError, AttributeError):
    """A result that the block's model does not have."""


class PredictorBlock(ScalarBlock):
    """The variables and constraints that `add_predictor` writes for a fitted model.

    The encoding's own rows are in a child block of its name, such as `block.ridges`. They follow
    your bounds and constraints, so you may change those and solve again.

    For a table of inputs, every index below starts with the row's label, as in `outputs[i, 0]`.

    Attributes:
        outputs (Var): The prediction, indexed by a target's name or position.
        spread (Var): The scale of the outcome's error, indexed in the same way, if it is known.
        inputs (Var): Each numeric feature, by name, tied to what you gave for it.
        choice (Var): A binary for each value of a text feature, as `choice[feature, value]`.
        probabilities (Var): For a classifier, each class's probability, indexed by the class.
        scores (Var): For a classifier that has them, each class's score before the link. Of two
            classes, the second has the model's decision function and the first its negative.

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

    encoded: Any
    first_encoded: Any
    conditional: bool

    def __getattr__(self, name: str) -> Any:
        # Results are declared on first use, since a link or a spread takes work.
        if name in _MISSING and vars(self).get("encoded"):
            return self._declared(name)
        return super().__getattr__(name)

    @property
    def encoding(self) -> str:
        """How the model is written: "linear", "trees", "relu", "curve", "ridges" or "smooth"."""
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
        if not 0 < level < 1:
            raise InputError(f"A level must lie strictly between 0 and 1, not {level!r}.")
        self._require_offered("spread")
        if (factors := self.encoded.quantile_factors(level)) is not None:
            return Quantiles(self, level, factors.tolist())
        if level not in self.encoded.levels:
            self._hold(self.encoded.with_quantile(level), self.first_encoded.with_quantile(level))
        return Quantiles(self, level, None)

    def predicts(self, label: Any) -> Any:
        """State whether a classifier predicts a class.

        Args:
            label: One of the model's classes.

        Returns:
            A binary variable that is 1 exactly where `model.predict` gives that class. For a
                table, one for each row, indexed by the row's label.
        """
        predicted = self._declared("predicted")
        if label not in predicted.targets:
            raise unknown("class", label, map(repr, predicted.targets))
        index = self.rows.index
        return predicted[label] if index is None else Predicts(predicted, label, index)

    def report(self, level: float = 0.9, neighbours: int = 3) -> Report | TableReport:
        """Describe the decision that the block's variables now hold.

        Args:
            level: The probability of each outcome's central interval.
            neighbours: How many of the nearest training rows to list.

        Returns:
            The chosen inputs, the predictions with their intervals, the followed model's
                opinion, and the nearest training rows. For a table, a summary of all rows.

        Raises:
            InputError: If the model has not been solved yet.
        """
        if not (is_number(level) and 0 < level < 1):
            raise InputError(f"level must lie strictly between 0 and 1, not {level!r}.")
        if not (is_whole(neighbours) and neighbours > 0):
            raise InputError(f"neighbours must be a whole number, 1 or more, not {neighbours!r}.")
        if self.rows.index is not None:
            return report_on_table(self, self._point())
        return report_at(self.encoded, self.chosen(), level, neighbours)

    def difference(self) -> Floats:
        """Check the solver's values against the model that the block holds.

        Returns:
            By target, `outputs` less `predict` at the present inputs, which for a surrogate is
                `block.surrogate.predict`. It should be zero, to the solver's tolerance. The smooth
                encoding rounds off the model's kinks, so there it is only small. A classifier's
                is by class, for the probabilities, and a table's has a row for each row.
        """
        part = "outputs" if self.encoded.offered.outputs else "probabilities"
        variables = self._declared(part if part in self.encoded.offered.parts() else "scores")
        predicted = self.encoded.predict(self.table_of(self._point())).parts()[variables.local_name]
        differences = (
            np.reshape([each.value for each in variables.values()], predicted.shape) - predicted
        )
        return np.asarray(differences[0] if self.rows.index is None else differences)

    def chosen(self) -> pd.DataFrame:
        """Give the inputs' present values.

        Returns:
            One row with the training table's columns, which `predict` takes. For a table, that
                table with the decisions filled in, and after them the columns that the model
                does not take.

        Raises:
            InputError: If the model has not been solved yet.
        """
        table = self.table_of(self._point())
        if self.rows.index is None:
            return table
        return pd.concat([table.set_axis(self.rows.index), self.rows.others], axis=1)

    def table_of(self, values: Floats) -> pd.DataFrame:
        """Turn values of the block's variables into rows that `predict` takes.

        Args:
            values: A row for each point, with the values of `inputs` and then those of `choice`.

        Returns:
            The same points, with the training table's columns.
        """
        return self.rows.table(np.asarray(values, float))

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
            "outputs": listed(self.encoded.offered.outputs or self.encoded.offered.predicted),
            "encoding": self.encoding,
            "within": self.within,
            "variables": len(variables),
            "binary variables": sum(each.is_binary() for each in variables),
            "constraints": sum(1 for _ in self.component_data_objects(pyo.Constraint)),
        }
        return summary_html(f"Block {self.name}, for {self.encoded.model_name}", facts)

    def _point(self) -> Floats:
        values = [variable.value for variable in self.coordinates]
        if None in values:
            raise InputError(f"{self.name} has no values yet. Solve the model first.")
        return np.array(values, float)

    def _declared(self, part: str) -> Any:
        self._require_offered(part)
        if part not in self.encoded.in_use:
            self._hold(self.encoded.using(part), self.first_encoded.using(part))
        return self.component(part)

    def _require_offered(self, part: str) -> None:
        if part not in self.encoded.offered.parts():
            raise NotOfferedError(_MISSING[part].format(model=self.encoded.model_name))

    def _hold(self, encoded: Any, first_encoded: Any) -> None:
        """Encodings with more results."""
        _require_bounds(self, encoded)
        self.encoded, self.first_encoded = encoded, first_encoded
        _declare_results(self)
        self.rebuild()
        if self.conditional:
            bound_results(self)
        self.encoded.settle(self)


def declare(
    block: PredictorBlock,
    source: Source,
    rows: InputRows,
    terms: Terms,
    within: str | None,
    conditional: bool,
) -> None:
    """Write the variables that users refer to, their ties, the region and the encoding."""
    block.rows, block.terms, block.within, block.serial = rows, terms, within, next(_serials)
    block.encoded, block.shadow_prices, block.conditional = None, None, conditional
    block.coordinates = tie_inputs(block, rows, terms, copies=conditional)
    if within:
        add_region(block, within)
    domain = domain_under(block, [])
    if domain.unbounded.any() or axes_of(domain) is None:
        domain, _ = domain_of(block, bounded=True)
    block.encoded = block.first_encoded = encoding_of(source, domain)
    encoded = block.encoded
    if encoded.linear:
        require_linear(rows, terms)
        if encoded.needs_bounds:
            domain.require_bounded()
    elif within == "near":
        raise unknown("region", within, ["box", "hull"], " for a smooth block")
    _declare_results(block)
    encoded.write(block)


def _require_bounds(block: PredictorBlock, encoded: Any) -> None:
    if encoded.needs_bounds and not block.encoded.needs_bounds:
        domain_of(block, bounded=True)[0].require_bounded()


def _declare_results(block: PredictorBlock) -> None:
    rows, parts = block.rows, [np.empty((len(block.rows), 0), object)]
    by_row = [] if rows.index is None else [rows.index.tolist()]
    for name, labels in block.encoded.labels.parts().items():
        if (variables := block.component(name)) is None:
            kind = ByTarget if name in IN_TARGETS_UNITS else ByClass
            domain = pyo.Binary if name == "predicted" else pyo.Reals
            block.add_component(name, variables := kind(*by_row, labels, within=domain))
        variables.targets, own = labels, variables.values()
        if name == "quantiles":  # which gain levels
            list(variables.index_set().subsets())[-1].update(labels)
            own = (variables[key] for key in rows.keys(labels))
        parts.append(np.fromiter(own, object).reshape(len(rows), -1))
    block.results = np.hstack(parts).ravel().tolist()


def blocks_in(model: Model) -> list[PredictorBlock]:
    """In the order of their making, since one's inputs may be an earlier one's outputs."""
    blocks = [b for b in model.block_data_objects(active=True) if isinstance(b, PredictorBlock)]
    return sorted(blocks, key=lambda block: block.serial)
