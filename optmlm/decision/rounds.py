"""The rounds of `optimize`, and which of their answers it returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from optmlm._utils.arrays import Floats
from optmlm.decision.compiled import CompiledModel
from optmlm.decision.infeasibility import diagnose
from optmlm.decision.judging import Judge, Verdict
from optmlm.decision.outcome import Decision, Round
from optmlm.decision.polishing import solve_and_polish
from optmlm.decision.refinement import Refiner
from optmlm.embedding.encodings.base import Encoding
from optmlm.results import Model, Result, Status, StopReason
from optmlm.solvers import SolverConfig
from optmlm.solvers.interrupts import kept_interrupts
from optmlm.solvers.registry import check_names
from optmlm.solvers.run import Deadline, Run

FIRST_TOLERANCE, LAST_TOLERANCE = 0.05, 0.5
"""In spreads. It widens by half each round, since no pieces can follow a jagged model closely."""
FIRST_MARGIN, MOST_CORRECTIONS = 0.3, 8
PATIENCE, SLOWER = 3, 2
EXPLORING = 1 / 3
"""Of a time limit."""


@dataclass(frozen=True)
class _State:
    """The blocks' encodings, a point, and what the solver and the followed models said of them."""

    encodings: list[Encoding]
    values: list[float | None]
    result: Decision
    verdict: Verdict | None = None
    gain: float = 0.0
    """The part of the disagreement by which the answer may gain."""
    mismatch: tuple[Model, str] | None = None


class _UntilInterrupted(Deadline):
    def __init__(self, seconds: float | None, interrupts: list[BaseException]) -> None:
        super().__init__(seconds)
        self.interrupts = interrupts

    def seconds_left(self) -> float | None:
        return 0.0 if self.interrupts else super().seconds_left()


class Rounds:
    def __init__(self, model: Model, config: SolverConfig, on_round: Any) -> None:
        self.started, self.deadline = perf_counter(), Deadline(config.time_limit)
        self.config, self.on_round = config, on_round
        self.compiled = CompiledModel(model)
        self.blocks = [each.block for each in self.compiled.blocks]
        self.refiner, self.judge = Refiner(self.compiled), Judge(self.compiled)
        self.history: list[Round] = []
        self.nodes = self.corrections = 0
        self.stopped: Run | Decision | None = None
        """What ended the rounds early, for its reason and its message."""
        self.row: Verdict | None = None
        """The best training row, which no answer may be worse than."""
        self.doubt = ""
        check_names(config)
        solver = self.compiled.solver = config.name
        self.first = self.best = self._state(Result(Status.limit_reached, solver))

    def run(self, max_rounds: int, advance: Callable[[int], None]) -> None:
        seconds = self.deadline.seconds_left()
        with kept_interrupts(at_once=False) as interrupts:
            self._hold([block.first_encoded for block in self.blocks])
            for block in self.blocks:
                block.component(block.encoding).forget_points()
            exploring = _UntilInterrupted(seconds and seconds * EXPLORING, interrupts)
            if any(block.encoded.imitates for block in self.blocks):
                self.row = self.judge.best_row(exploring)
            if refined := self.refiner.explore(exploring, self.row.x if self.row else None):
                self._hold(refined)
        start = self.refiner.best and self.refiner.best.x
        for number in range(1, max_rounds + 1):
            state, answers = self._solve(number, start)
            advance(1)
            tolerance = min(FIRST_TOLERANCE * 1.5 ** (number - 1), LAST_TOLERANCE)
            agrees = not self.stopped and (state.result.disagreement or 0) <= tolerance
            # After a step to the safe side, no answer is no proof that there is none.
            agrees &= not (self.corrections and self.refiner.search and state.verdict is None)
            if agrees and state.verdict and self._better(state) and number >= PATIENCE:
                state = self._row_instead(state)
            better, holds = self._better(state), self._holds(state)
            if agrees and holds and not better:
                self.best = state
                if not self._cells_were_off(state):
                    return
            elif self.stopped or number == max_rounds:
                return
            elif agrees and not holds:
                start = self._corrected_from(answers[0])
            elif not self._has_time_for_another():
                self.stopped = Run(Status.limit_reached).stopped(StopReason.time_limit)
                return
            else:
                self.corrections = 0
                self._hold(self.refiner.learn_from(answers, self.deadline, better))
                start = self.refiner.best and self.refiner.best.x

    def _has_time_for_another(self) -> bool:
        """A round that is cut short proves nothing, and may well take longer than the last."""
        left = self.deadline.seconds_left()
        solving = SLOWER * self.history[-1].seconds * (self.best.verdict is not None)
        return left is None or left > self.refiner.seconds + solving

    def _holds(self, state: _State) -> bool:
        """Variables that the results define may be slightly off, once a correction was tried."""
        verdict = state.verdict
        return not verdict or verdict.as_it_stands or bool(self.corrections and not verdict.broken)

    def _row_instead(self, state: _State) -> _State:
        """The best training row lies between the answer and its bound, which agree. Pieces cannot
        always peak exactly at a row, as a model with a kink there does."""
        assert self.row is not None
        found = self._at(self.row.x)
        if found.verdict is None or found.verdict.broken:
            return state
        proof = {
            name: getattr(state.result, name) for name in ("status", "reason", "bound", "message")
        }
        return replace(found, result=replace(found.result, **proof))

    def _better(self, state: _State) -> list[Floats]:
        """A known point that refutes this answer's optimality, or this infeasibility."""
        if (verdict := state.verdict) is not None:
            row = None if verdict.broken else self.row
            return [row.x] if row and self.judge.beats(row, verdict) else []
        if state.result.status is not Status.infeasible:
            return []
        known = (each for each in (self.best.verdict, self.row) if each and not each.broken)
        return [each.x for each in known][:1]

    def _cells_were_off(self, state: _State) -> bool:
        """Where the solve went through Pyomo, whose cells then get corners at the answer."""
        if state.mismatch is None or not self.compiled.needs_pyomo:
            return False
        return sum(block.component(block.encoding).pin_cells() for block in self.blocks) > 0

    def _solve(self, number: int, start: Any) -> tuple[_State, list[Floats]]:
        """Also the answer, or for an infeasible model the points that come nearest to being one."""
        started = perf_counter()
        solved = solve_and_polish(self.compiled, self.config, self.deadline, start)
        state = self._state(solved)
        answers = [] if solved.objective is None else [self.compiled.form.start()]
        self.nodes += solved.nodes or 0
        if solved.reason not in (None, StopReason.gap_limit):
            self.stopped = state.result
        if solved.status is Status.infeasible and self.compiled.has_linear_rows:
            self._keep(state)  # should the diagnosis be interrupted
            found = diagnose(self.compiled, self.deadline)
            sizes = [each[0] for x in found.points if (each := self.refiner.disagreement(x))]
            result = replace(
                state.result,
                conflict=found.conflict,
                shortfalls=found.shortfalls,
                message=found.message,
                disagreement=max(sizes, default=None),
            )
            state, answers = replace(state, result=result, gain=max(sizes, default=0)), found.points
        self._keep(state)
        result, seconds = state.result, perf_counter() - started
        self.history.append(
            Round(number, result.status, result.objective, result.disagreement, seconds)
        )
        if self.on_round:
            self.on_round(self.history[-1])
        return state, answers

    def _keep(self, state: _State) -> None:
        """The better by the followed models, and else the later."""
        old, new = self.best.verdict, state.verdict
        if old and new:
            is_worse = not old.broken and old.rank < new.rank
        else:
            is_worse = bool(old and (self.stopped or self.corrections or not old.broken))
        self.best = self.best if is_worse else state

    def _state(self, result: Result) -> _State:
        """Of the model as it stands."""
        values = [variable.value for variable in self.compiled.form.variables]
        state = _State([block.encoded for block in self.blocks], values, Decision(**vars(result)))
        if result.objective is None:
            return state
        x = self.compiled.form.start()
        size, gain = self.refiner.disagreement(x) or (None, 0.0)
        return replace(
            state,
            result=replace(state.result, disagreement=size),
            verdict=self.judge.verdict(x),
            gain=gain,
            mismatch=self.refiner.mismatch(x),
        )

    def _corrected_from(self, x: Floats) -> Floats | None:
        """Move the encodings until the followed models bear out the best point with the same
        integers, which takes only LPs. Returns that point, if there is one."""
        for _ in range(MOST_CORRECTIONS):
            self._hold(self.refiner.corrected(x, FIRST_MARGIN * 2 ** min(self.corrections, 6)))
            self.corrections += 1
            if self.compiled.needs_pyomo:
                return None
            if (found := self.compiled.run_with_integers_of(x, self.config).x) is None:
                return None
            if self.judge.verdict(x := found).as_it_stands:
                break
        return x

    def _at(self, x: Floats) -> _State:
        """A point that no solver has proved."""
        compiled = self.compiled
        x, numbers = compiled.with_results(x), compiled.numbers
        if compiled.form.violation(numbers, x):
            return self.first
        return self._state(compiled.result(Run(Status.limit_reached, x, numbers.objective(x))))

    def _hold(self, encodings: list[Encoding]) -> None:
        for block, encoded in zip(self.blocks, encodings, strict=True):
            if block.encoded is not encoded:
                block.encoded = encoded
                block.rebuild()

    def _rescued(self) -> _State:
        """Where the rounds end with no answer that holds, or with one that a training row beats."""
        best = self.best
        if best.verdict is None and self.stopped and self.refiner.best:
            run = self.compiled.run_with_integers_of(self.refiner.best.x, self.config)
            if run.x is not None and (found := self._at(run.x)).verdict:
                best = found
        if best.verdict and best.verdict.broken:
            self._hold(best.encodings)
            self.compiled.load(best.values)
            x = self._corrected_from(self.compiled.form.start())
            if x is not None and (found := self._at(x)).verdict and not found.verdict.broken:
                best = found
        if best.verdict is None and self.corrections and not self.row:
            self.row = self.judge.best_row(self.deadline)
        row = None if best.result.status in (Status.unbounded, Status.failed) else self.row
        if row and (best.verdict is None or self.judge.beats(row, best.verdict)):
            self._hold(best.encodings)
            self._hold(self.refiner.corrected(row.x, None))
            best = found if (found := self._at(row.x)).verdict else best
        return best

    def finish(self) -> Decision:
        """Leave the model and the result in agreement."""
        best = self._rescued()
        result, stopped = best.result, best.result.status is not Status.infeasible and self.stopped
        self._hold(best.encodings)
        self.compiled.load((self.first if result.objective is None else best).values)
        for block in self.blocks:
            block.shadow_prices = self.compiled.shadow_prices(block, result)
            if result.objective is not None and not self.compiled.needs_pyomo:
                block.component(block.encoding).pin_cells()
        if best.mismatch:
            block, message = best.mismatch
            if block.exact:
                message += ". Has the model been changed since add_predictor?"
            status = Status.failed if block.exact else Status.limit_reached
            result = replace(result, status=status, message=message)
        self.doubt, unproven = self._doubt(best)
        if unproven and result.status in (Status.optimal, Status.infeasible, Status.limit_reached):
            result = replace(result, status=Status.limit_reached, reason=StopReason.unproven)
        if stopped:
            status = Status.limit_reached
            result = replace(result, status=status, reason=stopped.reason, message=stopped.message)
        return replace(
            result,
            message=". ".join(filter(None, [result.message, self.doubt])),
            seconds=perf_counter() - self.started,
            nodes=self.nodes if result.nodes is not None else None,
            rounds=len(self.history),
            history=tuple(self.history),
        )

    def _doubt(self, state: _State) -> tuple[str, bool]:
        """What is not known of this outcome, and whether that takes its status away."""
        result, verdict = state.result, state.verdict
        if result.status is not Status.infeasible and verdict is None:
            return "", False
        for block in self.blocks:
            if not block.encoded.can_ask and verdict:
                return (
                    f"{block.name} was not checked, since a model file does not keep a "
                    f"{block.encoded.model_name}. Set the surrogate's estimator_ to the fitted one "
                    "before add_predictor."
                ), True
        if verdict is None and self.corrections:
            return (
                "That is with the caution that the last answer needed. One that lies nearer to the "
                "data may need less, so try within='hull'."
            ), True
        if verdict and verdict.broken:
            return f"By the model itself, the answer does not meet {verdict.broken}.", True
        if verdict and state is not self.best and not self.stopped:
            return (
                "This is the best point found that the model itself bears out. More rounds, or "
                "within='hull', may prove an answer."
            ), True
        if state.gain > LAST_TOLERANCE:
            where, advice = "At the answer", "See block.report(), and allow"
            if verdict is None:
                where, advice = "There", "Allow"
            return (
                f"{where}, a surrogate is still {state.gain:.2g} spreads from the "
                f"model that it follows. {advice} more rounds or time."
            ), False
        return "", False
