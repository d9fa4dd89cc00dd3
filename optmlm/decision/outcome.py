"""What `optimize` returns and warns of."""

from dataclasses import asdict, dataclass, replace

import pandas as pd

from optmlm._utils.display import summary_html
from optmlm.errors import OptmlmWarning
from optmlm.results import Result, Status


class AgreementWarning(OptmlmWarning):
    """The followed model has not borne out the surrogate's optimum.

    That model still disagreed after the last round of `optimize`, or it could not be asked, or the
    answer is only the best point that it does bear out.

    Examples:
        A model file does not keep another library's model, so there is none to ask:

        >>> import warnings
        >>> import pyomo.environ as pyo
        >>> from sklearn.linear_model import LinearRegression
        >>> from optmlm import Surrogate, add_predictor, datasets, load, optimize, save
        >>> houses = datasets.houses(60)
        >>> surrogate = Surrogate(LinearRegression(), random_state=0)
        >>> surrogate = surrogate.fit(houses[["area"]], houses.price)
        >>> save(surrogate, "price.optmlm")
        >>> m = pyo.ConcreteModel()
        >>> m.area = pyo.Var(bounds=(50, 200))
        >>> block = add_predictor(m, load("price.optmlm"), [m.area])
        >>> m.cheap = pyo.Objective(expr=block.outputs["price"])
        >>> with warnings.catch_warnings(action="error"):
        ...     optimize(m)
        Traceback (most recent call last):
        optmlm.decision.outcome.AgreementWarning: ...does not keep a LinearRegression...
    """


@dataclass(frozen=True)
class Round:
    """One solve of the MILP within `optimize`, and the check of its answer.

    `optimize` passes each to `on_round`, and keeps them all in its result's `history`.

    Attributes:
        number: The round's number, counted from 1.
        status: Why the solver stopped.
        objective: The objective's value, or None without an answer.
        disagreement: The largest difference from a followed model at the answer, in spreads.
        seconds: The time that the solve and the check took.

    Examples:
        >>> from optmlm import Status
        >>> from optmlm.decision.outcome import Round
        >>> print(Round(1, Status.optimal, objective=152.5, disagreement=0.1, seconds=0.4))
        round 1: optimal, objective 152.5, 0.10 spreads from the followed model, 0.4 s
    """

    number: int
    status: Status
    objective: float | None
    disagreement: float | None
    seconds: float

    def __str__(self) -> str:
        text = f"round {self.number}: {self.status}"
        if self.objective is not None:
            text += f", objective {self.objective:.6g}"
        if self.disagreement is not None:
            text += f", {self.disagreement:.2f} spreads from the followed model"
        return f"{text}, {self.seconds:.2g} s"


@dataclass(frozen=True)
class Shortfall:
    """A demand that cannot be met, and the nearest value that can.

    Attributes:
        row: The constraint's name.
        asked: The limit that it sets.
        reachable: The nearest value that the rest of the model allows.

    Examples:
        >>> from optmlm.decision.outcome import Shortfall
        >>> print(Shortfall("worth", asked=900, reachable=450))
        worth asks for at least 900, and the most that can be reached is 450
    """

    row: str
    asked: float
    reachable: float

    def __str__(self) -> str:
        side, limit = ("at least", "most") if self.reachable < self.asked else ("at most", "least")
        return (
            f"{self.row} asks for {side} {self.asked:.6g}, and the {limit} that can be reached is "
            f"{self.reachable:.6g}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Decision(Result):
    """What `optimize` returns: the `Result` of the MILP that the model now holds.

    It has all of a `Result`'s attributes, and its `seconds` and `nodes` are those of all rounds.

    Attributes:
        disagreement: The largest difference between a surrogate and its followed model at the
            answer, in spreads, which are the scale of the outcome's error. Up to 0.5 counts as
            agreement. It is None if no model could be asked.
        shortfalls: For an infeasible model, how much of each clashing demand could be met.
        history: One `Round` for each solve.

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
        >>> m.worth = pyo.Constraint(expr=block.outputs["price"] >= 900)
        >>> result = optimize(m)
        >>> print(result.status, result.history[0].number)
        infeasible 1
        >>> [(each.row, each.asked, round(each.reachable, -1)) for each in result.shortfalls]
        [('worth', 900.0, 450.0)]
    """

    disagreement: float | None = None
    shortfalls: tuple[Shortfall, ...] = ()
    history: tuple[Round, ...] = ()

    def __repr__(self) -> str:
        if not self.history:
            return super().__repr__()
        # With blocks, `y` runs through all of their own variables.
        lines = [
            Result.__repr__(replace(self, y=None, message="")),
            f"  {'rounds':<10} {self.rounds}",
        ]
        if self.disagreement is not None:
            lines[-1] += f", ending {self.disagreement:.2f} spreads from the followed model"
        return "\n".join([*lines, f"  {self.message}"] if self.message else lines)

    def _repr_html_(self) -> str:
        facts = {
            "objective": self.objective,
            "gap": None if self.status is Status.optimal else self.gap,
            "spreads from the followed model": self.disagreement,
            "seconds": self.seconds and round(self.seconds, 2),
        }
        rounds = {each.number: asdict(each) for each in self.history}
        tables = {
            "Demands that cannot be met": pd.DataFrame(map(asdict, self.shortfalls)),
            "Rounds": pd.DataFrame(rounds.values(), rounds).drop(columns="number", errors="ignore"),
        }
        return summary_html(f"{self.status}, by {self.solver}", facts, tables, [self.message])
