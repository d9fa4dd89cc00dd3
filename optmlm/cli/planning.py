"""From a config to the plan, the solver and the surrogate of `optmlm optimize`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from optmlm.cli.console import say
from optmlm.cli.flags import given
from optmlm.config import Config, SolverTable
from optmlm.decision.plan import Answer, Plan, read_plan
from optmlm.errors import InputError
from optmlm.results import ProblemClass
from optmlm.solvers import SolverConfig
from optmlm.solvers.registry import choose_for_model
from optmlm.surrogate import Surrogate

FEW_VALUES = 20


def require_plan(config: Config, path: Path) -> None:
    if not config.decide:
        raise InputError(
            f"{path} has no [decide] table. `optmlm init TABLE --target NAME` writes a plan."
        )
    if config.kind != "mlm-regressor":
        raise InputError(f"{path}: a plan needs a regressor, and kind is {config.kind!r}.")
    if config.data.bounds:
        raise InputError(f"{path}: bounds in [data] are for predict. Use [[decide.require]].")


def solver_for(config: Config, name: str | None, time_limit: float | None) -> SolverConfig:
    """A solver that is missing or unsuitable is refused before the fit."""
    solver = replace(config.solver_config(name), **given(time_limit=time_limit))
    choose_for_model(solver, ProblemClass.MILP)
    return solver


def plan_for(config: Config, path: Path, X: Any, y: Any) -> Plan:
    try:
        return read_plan(config.decide, X, y)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def surrogate_for(
    config: Config,
    X: Any,
    y: Any,
    weights: Any = None,
    seed: int | None = None,
    jobs: int | None = None,
) -> Surrogate:
    """It follows the model of [model], which is accurate unless the plan says otherwise. [solver]
    is the MILP's, and not that model's."""
    keys = {"accurate": True, "random_state": 0} | config.model
    keys |= given(random_state=seed, n_jobs=jobs)
    followed = config.with_model(**keys).model_copy(update={"solver": SolverTable()}).estimator()
    if weights is not None:
        followed.fit(X, y, weights)
    return Surrogate(followed, random_state=followed.random_state).fit(X, y)


def describe(surrogate: Surrogate) -> None:
    if not (preprocessor := surrogate.fitted_.preprocessor).plain:
        say(preprocessor.summary())
    for target, row in surrogate.fidelity_.iterrows():
        say(
            f"{target}: outcomes spread by {row.spread:.3g} around the model, and the MILP follows "
            f"it to {row.rmse:.3g}."
        )


def mention_fractions(answer: Answer, surrogate: Surrogate) -> None:
    """A fraction of a count or of a code is seldom what was meant."""
    for each in surrogate.inputs_ if answer.report else ():
        if each.whole and each.upper - each.lower <= FEW_VALUES:  # type: ignore[operator]
            value = answer.report.inputs[each.name]  # type: ignore[union-attr]
            if abs(value - round(value)) > 1e-6 and not answer.plan.numbers[each.name].values:
                say(
                    f"{each.name} is {value:.6g} here, and a whole number in every row. If it must "
                    "be, give it integer = true in [decide.inputs]."
                )
