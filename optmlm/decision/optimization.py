"""Solve, check each block against the model that it follows, refine it there, and solve again."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from warnings import warn

import pyomo.environ as pyo

from optmlm._utils.arrays import is_whole
from optmlm._utils.progress import task
from optmlm.decision.outcome import AgreementWarning, Decision, Round
from optmlm.decision.rounds import Rounds
from optmlm.embedding.block import blocks_in
from optmlm.errors import InputError
from optmlm.results import Model, Status, StopReason
from optmlm.solvers import SolverConfig, solve
from optmlm.solvers.interrupts import kept_interrupts
from optmlm.solvers.run import Run


def optimize(
    model: Model,
    solver: str | SolverConfig = "auto",
    *,
    time_limit: float | None = None,
    max_rounds: int = 10,
    on_round: Callable[[Round], Any] | None = None,
) -> Decision:
    """Solve a model with predictors in it, and check the answer against the predictors themselves.

    A table of rows is solved by pricing the constraints that the rows share, so that few rows need
    binaries. It counts as `optimal` at a gap of 1e-4. With neither a time limit nor a `rel_gap`, it
    stops with its best answer after about 20 seconds.

    A surrogate only approximates its followed model, and a solver seeks out the places where it
    errs. So each *round* solves the MILP and asks the followed models about the answer. If they
    disagree, each block is *refined*: its pieces are refitted to be exact there.

    The answer is loaded into the model's variables, and nothing outside the model changes. The
    refined function is `block.surrogate`, and each call starts again from the first fit.
    Ctrl-C and the time limit keep the best answer so far, with the status `limit_reached`.

    Args:
        model: A ConcreteModel with blocks from `add_predictor`.
        solver: A solver's name, or a `SolverConfig`, whose time limit is for all rounds together.
        time_limit: That limit in seconds, in place of the config's.
        max_rounds: The most solves.
        on_round: Called with a `Round` after each solve. `print` shows progress.

    Returns:
        The result. For a surrogate, `optimal` is proved for the MILP that the model now holds,
            the followed model itself meets every constraint at the answer, and no feasible
            training row is better by it. Otherwise the status is `limit_reached`, and the message
            says what is known. For an infeasible model, `conflict` names your own constraints that
            clash, and `shortfalls` say how much could be met.

    Warns:
        AgreementWarning: If a followed model still disagrees at the end, or could not be asked.
            The result's `message` says the same.

    Examples:
        The smallest house, 10 km out, that fetches 300 or more nine times in ten:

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
        >>> result = optimize(m, "highs")
        >>> print(result.status, round(result.objective, -1))
        optimal 150.0
    """
    config = SolverConfig.of(solver)
    config = config if time_limit is None else replace(config, time_limit=time_limit)
    if not (is_whole(max_rounds) and max_rounds > 0):
        raise InputError(f"max_rounds must be a whole number, 1 or more, not {max_rounds!r}.")
    if not isinstance(model, pyo.Block) or not any(b.encoded.linear for b in blocks_in(model)):
        return Decision(**vars(replace(solve(model, config, on_interrupt="stop"), rounds=1)))
    rounds = Rounds(model, config, on_round)
    try:
        with task("Optimizing", max_rounds) as advance:
            rounds.run(max_rounds, advance)
    except KeyboardInterrupt:
        rounds.stopped = Run(Status.limit_reached).stopped(StopReason.interrupted)
    finally:
        with kept_interrupts(at_once=False):
            decision = rounds.finish()
    if rounds.doubt and decision.objective is not None and not rounds.stopped:
        warn(rounds.doubt, AgreementWarning, stacklevel=2)
    return decision
