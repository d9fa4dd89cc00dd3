"""What `optmlm demo` does."""

from pathlib import Path
from shlex import quote

import numpy as np

from optmlm import datasets, graph
from optmlm._utils.files import replacing
from optmlm.cli.console import show, show_table
from optmlm.cli.io.output import write_table
from optmlm.cli.planning import surrogate_for
from optmlm.config import load_config
from optmlm.decision.plan import read_plan, solve_plan
from optmlm.formulations import FORMULATIONS
from optmlm.graph.holdout.edge_fit import BASELINES
from optmlm.graph.settings import BETA_RULES
from optmlm.mlm import MLMRegressor
from optmlm.persistence import save

PLAN = """\
[data]
target = "price"

[decide]
minimize = { area = 2, distance = -3 }

[decide.inputs]
age = 10
rooms = { integer = true, max = 4 }

[[decide.require]]
terms = { price = 1 }
min = 400
chance = 0.9
"""


def regression_tour(folder: Path) -> None:
    houses = datasets.houses(300)
    training, test = houses[:200], houses[200:]
    features = houses.columns.drop("price")
    model = MLMRegressor(n_references=25, random_state=0).fit(training[features], training.price)
    error = np.sqrt(np.mean((model.predict(test[features]) - test.price) ** 2))
    show("Minimal Learning Machine, on generated house prices\n")
    show(f"Fitted on {len(training)} houses with {model.n_references_} reference points.")
    show(f"RMS error on {len(test)} others: {error:.1f} (prices spread by {test.price.std():.1f}).")

    query = test[features].iloc[0]
    show(f"\nOne house, worth {test.price.iloc[0]}, as three problems for each installed solver:\n")
    rows = []
    for formulation in FORMULATIONS.values():
        problem = model.set_params(formulation=formulation.name).problem(query)
        for name in problem.able_solvers():
            result = problem.solve(name)
            price = None if result.y is None else float(result.y[0])
            rows.append([formulation.name, name, result.status, price, result.objective])
    show_table(["formulation", "solver", "status", "prediction", "objective"], rows)

    model.set_params(formulation="lp")
    saved, new = folder / "houses.optmlm", folder / "new_houses.csv"
    save(model, saved)
    write_table([test[features]], new)
    exports = [folder / "house.lp", folder / "house.mps"]
    for path in exports:
        model.problem(query).write(path)
    show(f"\nIts linear program is in {exports[0]} and {exports[1]}. Try:\n")
    show(f"  optmlm predict {quote(str(saved))} {quote(str(new))} --solver highs --status")


def graph_tour(folder: Path) -> None:
    table, truth = datasets.moons_table()
    moons = graph.knn_graph(table[["x", "y"]])
    hidden = table.label.isna()
    show("\nPotts mean field, on two generated moons\n")
    show(f"{(~hidden).sum()} of {len(table)} points have a label. Accuracy on the others:\n")
    rows = []
    for method, beta in [*(("potts", rule) for rule in BETA_RULES), *((m, "") for m in BASELINES)]:
        result = graph.transduce(moons, table.label, method, beta or "anneal")
        accuracy, diagnostics = (result.labels == truth)[hidden].mean(), result.diagnostics
        rows.append(
            [method, beta, f"{accuracy:.1%}", diagnostics.iterations, diagnostics.converged]
        )
    show_table(["method", "beta", "accuracy", "sweeps", "converged"], rows)
    path = folder / "moons.csv"
    write_table([table], path)
    show(
        f"\nThe points are in {path}. Try:\n\n  optmlm transduce {quote(str(path))} --target label"
    )


def decision_tour(folder: Path) -> None:
    houses, table, plan = datasets.houses(120), folder / "houses.csv", folder / "plan.toml"
    write_table([houses], table)
    with replacing(plan) as draft:
        draft.write_text(PLAN, encoding="utf-8")
    show("\nA decision, with the fitted model inside a MILP\n")
    show("Floor area costs money, and land is cheaper far from the centre. Which is the cheapest")
    show("house that will sell for 400 after ten years, nine times in ten?\n")
    show(f"`optmlm optimize {quote(str(table))} --config {quote(str(plan))}` answers:\n")
    config, X, y = load_config(plan), houses.drop(columns="price"), houses.price
    show(repr(solve_plan(read_plan(config.decide, X, y), surrogate_for(config, X, y))))
