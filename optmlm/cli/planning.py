"""From a config to the plan, the solver and the model of `optmlm optimize`."""

from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import pandas as pd
from pyomo.common.tee import redirect_fd

from optmlm.cli.console import say, show, show_json
from optmlm.cli.flags import given
from optmlm.cli.io.output import is_file, records, write_table
from optmlm.cli.rows_file import RowsFile
from optmlm.config import Config, SolverTable
from optmlm.decision.plan import Answer, Plan, read_plan
from optmlm.decision.plan.answer import predicted_names
from optmlm.decision.plan.front import front_table, read_trade_off, trace_plan
from optmlm.decision.plan.parts import sum_in_words
from optmlm.decision.plan.rows import Rows
from optmlm.decision.plan.terms import names_a_class
from optmlm.embedding.tabulation.boxes import MOST_AXES, MOST_BOXES
from optmlm.errors import InputError, SolveError
from optmlm.plotting.axes import picture
from optmlm.plotting.decisions import draw_decisions, draw_probabilities
from optmlm.plotting.experiments import draw_front
from optmlm.plotting.responses import draw_responses
from optmlm.results import ProblemClass
from optmlm.solvers import SolverConfig
from optmlm.solvers.registry import choose_for_model
from optmlm.surrogate import Surrogate

FEW_VALUES = 20


def planned(config: Config, path: Path, targets: list[str] | None) -> Config:
    """The config with the kind of model that its plan needs."""
    if not config.decide:
        raise InputError(
            f"{path} has no [decide] table. `optmlm init TABLE --target NAME` writes a plan."
        )
    if not config.kind.startswith("mlm-"):
        raise InputError(f"{path}: a plan needs an MLM, and kind is {config.kind!r}.")
    if config.data.bounds:
        raise InputError(f"{path}: bounds in [data] are for predict. Use [[decide.require]].")
    if not names_a_class(config.decide, targets or config.data.target):
        return config
    if config.model.get("kind") == "mlm-regressor":
        raise InputError(f"{path}: the plan names a class, which needs a classifier. Remove kind.")
    return config.of_kind("mlm-classifier")


def solver_for(config: Config, name: str | None, time_limit: float | None) -> SolverConfig:
    """A solver that is missing or unsuitable is refused before the fit."""
    solver = replace(config.solver_config(name), **given(time_limit=time_limit))
    choose_for_model(solver, ProblemClass.MILP)
    return solver


def plan_for(
    config: Config, path: Path, X: Any, y: Any, rows: Rows | None, front: bool = False
) -> Plan:
    try:
        if front:
            return read_trade_off(config.decide, X, y, rows)
        return read_plan(config.decide, X, y, rows)
    except InputError as error:
        if rows and str(error).startswith(rows.source):
            raise
        raise InputError(f"{path}: {error}") from error


def surrogate_for(
    config: Config,
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    seed: int | None = None,
    jobs: int | None = None,
    plan: Plan | None = None,
) -> Any:
    """It follows the model of [model], which is accurate unless the plan says otherwise, and it is
    that model itself where the plan needs no surrogate. [solver] is the MILP's alone."""
    keys = {"accurate": True, "random_state": 0} | config.model
    keys |= given(random_state=seed, n_jobs=jobs)
    followed = config.with_model(**keys).model_copy(update={"solver": SolverTable()}).estimator()
    if plan and (plan.rows is not None or plan.classes) and _can_be_tabulated(plan):
        return followed.fit(X, y, weights, groups)
    if weights is not None:
        followed.fit(X, y, weights, groups)
    return Surrogate(followed, random_state=followed.random_state).fit(X, y, groups)


def _can_be_tabulated(plan: Plan) -> bool:
    """With few open numbers, and not too many combinations of the choices."""
    counts, n_open = [len(plan.known), *map(len, plan.texts.values())], 0
    for each in plan.numbers.values():
        lower, upper = each.ends(plan.known)
        if each.values or (each.integer and (upper - lower).max() <= FEW_VALUES):
            counts.append(len(each.values) or int((upper - lower).max()) + 1)
        else:
            n_open += 1
    return n_open <= MOST_AXES and prod(counts) <= MOST_BOXES[n_open]


def describe(model: Any) -> None:
    if not (preprocessor := model.fitted_.preprocessor).plain:
        say(preprocessor.summary())
    for target, row in model.fidelity_.iterrows() if isinstance(model, Surrogate) else ():
        if "spread" in row:
            say(
                f"{target}: outcomes spread by {row.spread:.3g} around the model, and the MILP "
                f"follows it to {row.rmse:.3g}."
            )
        else:
            say(f"Class {target}: the MILP follows the model's probability to {row.rmse:.3g}.")


def mention_fractions(answer: Answer) -> None:
    """A fraction of a count or of a code is seldom what was meant."""
    chosen = answer.model.predictor.chosen()
    for name, allowed in answer.plan.numbers.items():
        seen, values = answer.plan.data[0][name].dropna().astype(float), chosen[name].astype(float)
        if not (allowed.values or (seen % 1).any()) and seen.max() - seen.min() <= FEW_VALUES:
            for value in values[(values - values.round()).abs() > 1e-6][:1]:
                say(
                    f"{name} is {value:.6g} here, and a whole number in every row of the data. If "
                    "it must be, give it integer = true in [decide.inputs]."
                )


def trade_off(
    plan: Plan,
    model: Any,
    n: int,
    solver: SolverConfig,
    jobs: int | None,
    output: Path | None,
    plot: Path | None,
    as_json: bool,
    rows: RowsFile | None,
) -> None:
    """Trace the front, and write it."""
    with redirect_fd(1, synchronize=False):
        front, decisions, message = trace_plan(plan, model, n, solver, jobs)
    points = front_table(front, [] if rows else decisions).iloc[:, 1:]
    goals = sum_in_words(plan.objective), sum_in_words(plan.rival)
    lines = [f"Status: {front.status}", message, "Minimize {}, and maximize {}".format(*goals)]
    if len(points):
        lines.append(points.to_string(float_format="{:.6g}".format))
    if as_json:
        show_json({"status": str(front.status), "message": message, "points": records(points)})
    else:
        (show if output is None or is_file(output) else say)("\n".join(filter(None, lines)))
    if not len(points):
        raise SolveError(f"There is no answer: the status is {front.status}.")
    if output is not None:
        by_row = rows and front_table(front, [rows.as_written(d, output) for d in decisions])
        write_table([points if by_row is None else by_row], output)
    elif rows:
        say("Pass -o FILE to keep each point's decisions.")
    if plot is not None:
        with picture(plot) as figure:
            draw_front(figure, points, *goals)
    for path in filter(is_file, [output, plot]):
        say(f"Wrote {path}.")
    if front.status != "optimal":
        raise SolveError(f"The front is not proven: the status is {front.status}.")


def draw(figure: Any, answer: Answer, model: Any) -> None:
    plan, block = answer.plan, answer.model.predictor
    if plan.rows is not None:
        # Of two probabilities, one tells all.
        names = predicted_names(plan)[len(plan.classes) == 2 :]
        draw_decisions(figure, plan, block.chosen(), pd.DataFrame(answer.decisions)[names])
    elif plan.classes:
        draw_probabilities(figure, plan, model, block.chosen())
    else:
        draw_responses(figure, block.surrogate, block.chosen(), plan=plan)
