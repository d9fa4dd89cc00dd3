"""What `optimize` returns and warns of."""

from dataclasses import dataclass

from optmlm.errors import OptmlmWarning
from optmlm.results import Result, Status


class AgreementWarning(OptmlmWarning):
    """An answer is the surrogate's optimum, and the followed model has not borne it out."""


@dataclass(frozen=True)
class Round:
    """One solve of the MILP, and its check."""

    number: int
    status: Status
    objective: float | None
    disagreement: float | None
    """The largest difference from a followed model at the answer, in the outcome's spreads."""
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
    """A demand that cannot be met, and the nearest value that can."""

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
    """The result of the MILP that the model now holds. `seconds` and `nodes` are of all rounds."""

    disagreement: float | None = None
    """The largest difference from a followed model at the answer, in the outcome's spreads."""
    shortfalls: tuple[Shortfall, ...] = ()
    history: tuple[Round, ...] = ()
