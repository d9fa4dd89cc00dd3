"""Solve, check each block against the model that it follows, refine it there, and solve again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any
from warnings import warn

import numpy as np
import pyomo.environ as pyo

from optmlm._utils.arrays import Floats, is_whole
from optmlm._utils.progress import task
from optmlm.decision.compiled import CompiledModel
from optmlm.decision.infeasibility import diagnose
from optmlm.decision.outcome import AgreementWarning, Decision, Round
from optmlm.decision.polishing import solve_and_polish
from optmlm.decision.refinement import Refiner
from optmlm.embedding.block import blocks_in
from optmlm.embedding.encodings.base import Encoding
from optmlm.errors import InputError
from optmlm.results import Model, Status, StopReason
from optmlm.solvers import SolverConfig, solve
from optmlm.solvers.interrupts import kept_interrupts
from optmlm.solvers.registry import check_names
from optmlm.solvers.run import Deadline, Run

FIRST_TOLERANCE, LAST_TOLERANCE = 0.05, 0.5
"""In spreads. It widens by half each round, since no pieces can follow a jagged model closely."""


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
        The result. For a surrogate, `optimal` is proved for the MILP that the model now holds.
            For an infeasible model, `conflict` names your own constraints that clash, and
            `shortfalls` say how much could be met.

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
    rounds = _Rounds(model, config, on_round)
    try:
        with task("Optimizing", max_rounds) as advance:
            rounds.run(max_rounds, advance)
    except KeyboardInterrupt:
        rounds.stopped = Run(Status.limit_reached).stopped(StopReason.interrupted)
    finally:
        with kept_interrupts(at_once=False):
            decision = rounds.finish()
    if decision.status is Status.optimal and (doubt := rounds.doubt(decision)):
        warn(doubt, AgreementWarning, stacklevel=2)
    return decision


@dataclass(frozen=True)
class _State:
    """The blocks' encodings, a point, and what the solver said of them."""

    encodings: list[Encoding]
    values: list[float | None]
    result: Decision


class _UntilInterrupted(Deadline):
    def __init__(self, seconds: float | None, interrupts: list[BaseException]) -> None:
        super().__init__(seconds)
        self.interrupts = interrupts

    def seconds_left(self) -> float | None:
        return 0.0 if self.interrupts else super().seconds_left()


class _Rounds:
    def __init__(self, model: Model, config: SolverConfig, on_round: Any) -> None:
        self.started, self.deadline = perf_counter(), Deadline(config.time_limit)
        self.config, self.on_round = config, on_round
        self.compiled = CompiledModel(model)
        self.blocks = [each.block for each in self.compiled.blocks]
        self.refiner = Refiner(self.compiled)
        self.history: list[Round] = []
        self.nodes = 0
        self.stopped: Run | Decision | None = None
        """What ended the rounds early, for its reason and its message."""
        self.mismatch: tuple[Model, str] | None = None
        check_names(config)
        solver = self.compiled.solver = config.name
        self.first = self.best = self._state(Decision(Status.limit_reached, solver))

    def run(self, max_rounds: int, advance: Callable[[int], None]) -> None:
        seconds = self.deadline.seconds_left()
        with kept_interrupts(at_once=False) as interrupts:
            self._hold([block.first_encoded for block in self.blocks])
            for block in self.blocks:
                block.component(block.encoding).forget_points()
            if refined := self.refiner.explore(
                _UntilInterrupted(seconds and seconds / 3, interrupts)
            ):
                self._hold(refined)
        for number in range(1, max_rounds + 1):
            answers = self._solve(number)
            advance(1)
            agrees = self._agrees(self.history[-1], number)
            if self.stopped or (agrees and not self._cells_were_off()) or number == max_rounds:
                return
            if not agrees:
                self._hold(self.refiner.learn_from(answers, self.deadline))

    def _cells_were_off(self) -> bool:
        """Where the solve went through Pyomo, whose cells then get corners at the answer."""
        if self.mismatch is None or not self.compiled.needs_pyomo:
            return False
        return sum(block.component(block.encoding).pin_cells() for block in self.blocks) > 0

    def _solve(self, number: int) -> list[Floats]:
        """The answer, or for an infeasible model the points that come nearest to being one."""
        started, start = perf_counter(), self.refiner.best
        solved = solve_and_polish(
            self.compiled, self.config, self.deadline, start.x if start else None
        )
        result, answers, self.mismatch = Decision(**vars(solved)), [], None
        self.nodes += result.nodes or 0
        if result.reason not in (None, StopReason.gap_limit):
            self.stopped = result
        if result.objective is not None:
            answers = [self.compiled.form.start()]
            self.mismatch = self.refiner.mismatch(answers[0])
        elif result.status is Status.infeasible and self.compiled.has_linear_rows:
            self.best = self._state(result)
            found = diagnose(self.compiled, self.deadline)
            result = replace(
                result, conflict=found.conflict, shortfalls=found.shortfalls, message=found.message
            )
            answers = found.points
        differences = [each for x in answers if (each := self.refiner.disagreement(x)) is not None]
        result = replace(result, disagreement=max(differences, default=None))
        state = self._state(result)
        if not self._agrees(result, number) and self.best.result.objective is not None:
            if result.objective is not None:
                state = min(state, self.best, key=self._rank)
            elif self.stopped:
                state = self.best
        self.best = state
        seconds = perf_counter() - started
        self.history.append(
            Round(number, result.status, result.objective, result.disagreement, seconds)
        )
        if self.on_round:
            self.on_round(self.history[-1])
        return answers

    def _agrees(self, result: Decision | Round, number: int) -> bool:
        tolerance = min(FIRST_TOLERANCE * 1.5 ** (number - 1), LAST_TOLERANCE)
        return not self.stopped and (result.disagreement or 0) <= tolerance

    def _rank(self, state: _State) -> tuple[float, float]:
        return self.refiner.rank(np.nan_to_num(np.array(state.values, float)))

    def _completed(self, start: Floats) -> _State:
        """Where the solver was stopped without an answer: the best point with the start's
        integers, which takes only an LP."""
        run = self.compiled.run_with_integers_of(start, self.config)
        result = self.compiled.result(replace(run, bound=None))
        if run.x is None or result.objective is None:
            return self.first
        disagreement = self.refiner.disagreement(run.x)
        return self._state(Decision(**vars(replace(result, bound=None)), disagreement=disagreement))

    def _state(self, result: Decision) -> _State:
        values = [variable.value for variable in self.compiled.form.variables]
        return _State([block.encoded for block in self.blocks], values, result)

    def _hold(self, encodings: list[Encoding]) -> None:
        for block, encoded in zip(self.blocks, encodings, strict=True):
            if block.encoded is not encoded:
                block.encoded = encoded
                block.rebuild()

    def finish(self) -> Decision:
        """Leave the model and the result in agreement."""
        best, stopped = self.best, self.best.result.status is not Status.infeasible and self.stopped
        if best.result.objective is None:
            best = replace(best, values=self.first.values)
            if stopped and self.refiner.best:
                best = self._completed(self.refiner.best.x)
        self._hold(best.encodings)
        self.compiled.load(best.values)
        result = best.result
        for block in self.blocks:
            block.shadow_prices = self.compiled.shadow_prices(block, result)
            if result.objective is not None and not self.compiled.needs_pyomo:
                block.component(block.encoding).pin_cells()
        if self.mismatch and result.objective is not None:
            block, message = self.mismatch
            if block.exact:
                message += ". Has the model been changed since add_predictor?"
            status = Status.failed if block.exact else Status.limit_reached
            result = replace(result, status=status, message=message)
        if stopped:
            status = Status.limit_reached
            result = replace(result, status=status, reason=stopped.reason, message=stopped.message)
        if doubt := self.doubt(result):
            result = replace(result, message=f"{result.message}. {doubt}".removeprefix(". "))
        return replace(
            result,
            seconds=perf_counter() - self.started,
            nodes=self.nodes if result.nodes is not None else None,
            rounds=len(self.history),
            history=tuple(self.history),
        )

    def doubt(self, result: Decision) -> str:
        if result.objective is None and not result.disagreement:
            return ""
        for block in self.blocks:
            if not block.encoded.can_ask:
                return (
                    f"{block.name} was not checked, since a model file does not keep a "
                    f"{block.encoded.model_name}. Set the surrogate's estimator_ to the fitted one "
                    "before add_predictor."
                )
        if (result.disagreement or 0) > LAST_TOLERANCE:
            where, advice = "At the answer", "See block.report(), and allow"
            if result.objective is None:
                where, advice = "There", "Allow"
            return (
                f"{where}, a surrogate is still {result.disagreement:.2g} spreads from the "
                f"model that it follows. {advice} more rounds or time."
            )
        return ""
