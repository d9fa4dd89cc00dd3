"""Solve, check each block against the model that it follows, sharpen it there, and solve again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any
from warnings import warn

import numpy as np
import pyomo.environ as pyo

from optmlm._utils.arrays import Floats, is_whole
from optmlm._utils.progress import task
from optmlm.decision.outcome import AgreementWarning, Decision, Round
from optmlm.decision.outline import Outline
from optmlm.decision.piecewise.block import SurrogateBlock, blocks_in, blocks_of
from optmlm.decision.scouting import Scout
from optmlm.decision.shortfall import diagnose
from optmlm.decision.stepping import Find
from optmlm.errors import InputError
from optmlm.results import Model, Status
from optmlm.solvers import SolverConfig, solve
from optmlm.solvers.interrupts import kept_interrupts
from optmlm.solvers.registry import choose_for_model
from optmlm.solvers.session import Deadline
from optmlm.surrogate.sharpening import Sharpener

FIRST_TOLERANCE, LAST_TOLERANCE = 0.05, 0.5
"""In spreads. It widens by half each round, since no pieces can follow a jagged model closely."""
WITH_A_START = {
    "mip_allow_restart": False,
    "mip_heuristic_effort": 0.0,
    **{
        f"mip_heuristic_run_{each}": False
        for each in ("rins", "rens", "feasibility_jump", "root_reduced_cost")
    },
}
"""HiGHS would spend most of its time in looking for a point like the one that it is given."""
LEAST_SPREAD = 0.01
"""In deviations, for data without noise."""


def optimize(
    model: Model,
    solver: str | SolverConfig = "auto",
    *,
    time_limit: float | None = None,
    max_rounds: int = 10,
    on_round: Callable[[Round], Any] | None = None,
) -> Decision:
    """Solve a model with surrogates in it, until the models that they follow bear the answer out.

    Each surrogate is sharpened in place, so afterwards its `predict` still equals its blocks'
    `outputs`. Each call sharpens the first fit afresh. Ctrl-C and the time limit keep the best
    answer so far, with the status `limit_reached`.

    Args:
        model: A ConcreteModel with blocks from `add_predictor`.
        solver: A solver's name, or a `SolverConfig`, whose time limit is for all rounds together.
        time_limit: That limit in seconds, in place of the config's.
        max_rounds: The most solves.
        on_round: Called after each solve. `print` shows progress.

    Returns:
        The result of the MILP that the model now holds: `optimal` is proved for that MILP. Its
        message, and a warning, tell if a followed model still disagrees. For an infeasible model,
        `conflict` names the user's own rows, and `shortfalls` say how much could be met.
    """
    config = SolverConfig.of(solver)
    config = config if time_limit is None else replace(config, time_limit=time_limit)
    if not (is_whole(max_rounds) and max_rounds > 0):
        raise InputError(f"max_rounds must be a whole number, 1 or more, not {max_rounds!r}.")
    if not isinstance(model, pyo.Block) or not (blocks := blocks_in(model)):
        return Decision(**vars(replace(solve(model, config, on_interrupt="stop"), rounds=1)))
    search = _Search(model, blocks, config, on_round)
    try:
        with task("Optimizing", max_rounds) as advance:
            search.run(max_rounds, advance)
    except KeyboardInterrupt:
        search.stopped = "interrupted"
    finally:
        with kept_interrupts(at_once=False):
            decision = search.finish()
    if decision.status is Status.optimal and decision.message:
        warn(decision.message, AgreementWarning, stacklevel=2)
    return decision


@dataclass(frozen=True)
class _State:
    """The surrogates' records, the values outside the pieces, and what the solver said of them."""

    fitted: list[Any]
    values: list[float | None]
    result: Decision


class _Search:
    def __init__(
        self, model: Model, blocks: list[SurrogateBlock], config: SolverConfig, on_round: Any
    ) -> None:
        self.started, self.deadline = perf_counter(), Deadline(config.time_limit)
        self.model, self.blocks, self.on_round = model, blocks, on_round
        self.surrogates = list({id(block.surrogate): block.surrogate for block in blocks}.values())
        self.followed: list[Any] = [block.surrogate.followed() for block in blocks]
        self.sharpeners = {
            id(block.surrogate): Sharpener(block.surrogate.fitted_, followed)
            for block, followed in zip(blocks, self.followed, strict=True)
            if followed
        }
        for block in blocks:
            block.rebuild()
        self.outline = Outline(model, blocks)
        self.config, form = config, self.outline.form
        self.solver = choose_for_model(config, form.problem_class).name
        self.linear = form.problem_class.linear
        self.scout = None
        if self.linear and all(self.followed):
            self.scout = Scout(self.outline, self.followed)
        self.history: list[Round] = []
        self.nodes, self.stopped = 0, ""
        self.best = self._state(Decision(Status.limit_reached, self.solver))
        self.before = self.best.values

    def run(self, max_rounds: int, advance: Callable[[int], None]) -> None:
        start = None
        if self.scout:
            seconds = self.deadline.seconds_left()
            finds = self.scout.explore(Deadline(seconds and seconds / 3))
            if start := next(iter(finds), None):
                self._note(start.x, candidate=True)
                self._note_rivals([start.x] * len(finds) + [find.x for find in finds])
                self._sharpen(start)
        for number in range(1, max_rounds + 1):
            answers = self._solve(number, warm=start is not None)
            advance(1)
            if self.stopped or self._agrees(self.history[-1], number):
                return
            if number < max_rounds:
                for x in answers:
                    start = self._learn_from(x, start)
                self._sharpen(start)

    def _solve(self, number: int, warm: bool) -> list[Floats]:
        """The answer, or for an infeasible model the points that come nearest to being one."""
        started, options = perf_counter(), dict(self.config.options)
        if warm:
            options["highs"] = WITH_A_START | self.config.options_for("highs")
        config = replace(self.config, time_limit=self.deadline.seconds_left(), options=options)
        solved = solve(self.model, config, warm_start=warm, on_interrupt="stop", conflict=False)
        result, answers = Decision(**vars(solved)), []
        self.nodes += result.nodes or 0
        if result.status is Status.limit_reached and "gap" not in result.message:
            self.stopped = result.message
        if result.objective is not None:
            answers = [self.outline.form.start()]
        elif result.status is Status.infeasible and self.linear:
            self.best = self._state(result)
            result, answers = self._explained(result)
        gaps = [gap for x in answers if (gap := self._disagreement(x)) is not None]
        result = replace(result, disagreement=max(gaps, default=None))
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

    def _explained(self, result: Decision) -> tuple[Decision, list[Floats]]:
        now = Outline(self.model, self.blocks)
        found = diagnose(now, self.deadline)
        column_of = {id(variable): column for column, variable in enumerate(now.form.variables)}
        same = [column_of.get(id(variable), 0) for variable in self.outline.form.variables]
        told: dict[str, Any] = {
            "conflict": found.conflict,
            "shortfalls": found.shortfalls,
            "message": found.message,
        }
        return replace(result, **told), [x[same] for x in found.points]

    def _rank(self, state: _State) -> tuple[float, float]:
        """As the followed models judge the answer, however late it is."""
        if not self.scout:
            return 0, state.result.disagreement or 0
        x = np.nan_to_num(np.array(state.values, float))
        finds = self.scout.climb([x], self.deadline, steps=0)
        return finds[0].rank if finds else (np.inf, np.inf)

    def _disagreement(self, x: Floats) -> float | None:
        gaps = []
        for place, followed in zip(self.outline.places, self.followed, strict=True):
            if followed:
                fitted, row = place.block.fitted, place.block.table_of(x[None, place.inputs])
                [theirs], [ours] = followed(row), fitted.inside(fitted.training.scaled(row))
                spreads = np.tile(np.maximum(np.split(theirs, 2)[1], LEAST_SPREAD), 2)
                matters = self.outline.pulls(place) != 0
                gaps.append((np.abs(ours - theirs) / spreads)[matters].max(initial=0))
        return float(max(gaps)) if gaps else None

    def _learn_from(self, x: Floats, start: Find | None) -> Find | None:
        """Note the answer, and return the best start, which a climb from the answer may be."""
        climbed = self.scout.climb([x], self.deadline) if self.scout else []
        if climbed and (start is None or climbed[0].rank < start.rank):
            start = climbed[0]
            self._note(start.x, candidate=True)
        self._note(x, candidate=False)
        self._note_rivals([x, start.x] if start else [x])
        return start

    def _note(self, x: Floats, candidate: bool) -> None:
        for place in self.outline.places:
            if sharpener := self.sharpeners.get(id(place.block.surrogate)):
                sharpener.pin(place.block.table_of(x[None, place.inputs]), candidate)

    def _note_rivals(self, points: list[Floats]) -> None:
        rivals = np.array(self.scout.rivals(points, self.deadline) if self.scout else [])
        for place in self.outline.places if len(rivals) else ():
            sharpener = self.sharpeners[id(place.block.surrogate)]
            sharpener.follow(place.block.table_of(rivals[:, place.inputs]))

    def _sharpen(self, start: Find | None) -> None:
        fitted = [
            self.sharpeners[id(each)].sharpened() if id(each) in self.sharpeners else each.fitted_
            for each in self.surrogates
        ]
        self._put(fitted, None if start is None else start.x.tolist())

    def _state(self, result: Decision) -> _State:
        values = [variable.value for variable in self.outline.form.variables]
        return _State([each.fitted_ for each in self.surrogates], values, result)

    def _put(self, fitted: list[Any], values: Any) -> None:
        for surrogate, record in zip(self.surrogates, fitted, strict=True):
            surrogate.fitted_ = record
        if values is not None:
            self.outline.form.load(values)
        for block in self.blocks:
            block.rebuild()
            block.settle()

    def finish(self) -> Decision:
        """Leave the model, the surrogates and the result in agreement."""
        best = self.best
        if best.result.objective is None and self.history:
            best = replace(best, values=self.before)
        self._put(best.fitted, best.values)
        for surrogate in self.surrogates:
            for block in blocks_of(surrogate):
                block.catch_up()
        result = best.result
        if self.stopped and result.status is not Status.infeasible:
            result = replace(result, status=Status.limit_reached, message=self.stopped)
        if result.objective is not None and (doubt := self._doubt(result)):
            result = replace(result, message=f"{result.message}. {doubt}".removeprefix(". "))
        return replace(
            result,
            seconds=perf_counter() - self.started,
            nodes=self.nodes if result.nodes is not None else None,
            rounds=len(self.history),
            history=tuple(self.history),
        )

    def _doubt(self, result: Decision) -> str:
        for block, followed in zip(self.blocks, self.followed, strict=True):
            if not followed:
                return (
                    f"{block.name} was not checked, since a model file does not keep a "
                    f"{block.fitted.follows}. Set the surrogate's estimator_ to the fitted one."
                )
        if (result.disagreement or 0) > LAST_TOLERANCE:
            return (
                f"At the answer, a surrogate is still {result.disagreement:.2g} spreads from the "
                "model that it follows. See block.report(), and allow more rounds or time."
            )
        return ""
