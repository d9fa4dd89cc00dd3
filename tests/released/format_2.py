"""The estimators that are kept in format_2/, and what is asked of them.

That folder was written by running this file with a checkout of 6a7c098 as PYTHONPATH.
"""

import json
import lzma
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyomo.environ as pyo
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint
from sklearn.base import is_classifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from optmlm import (
    MLMClassifier,
    MLMRegressor,
    PottsClassifier,
    SolverConfig,
    Surrogate,
    add_predictor,
    optimize,
    save,
    solve,
)

KEPT = Path(__file__).parent / "format_2"
COMMAND_LINE = KEPT / "command_line"
FITTED = """classes_ feature_names_in_ feature_weights_ label_distributions_ n_breakpoints_
n_features_in_ n_iter_ n_neighbors_ n_references_ reference_indices_
search_counts_ search_errors_ smoothing_ target_names_ transduction_ unreached_ fidelity_"""

# The last two queries have missing values, a town that is new, and numbers outside the range.
TRAINING, QUERIES = (pd.read_csv(COMMAND_LINE / f"{name}.csv") for name in ("training", "queries"))

NOT_FEATURES = "price", "rent", "grade", "known"
UNCERTAINTY = "--status --interval 0.8 --quantiles 0.25,0.5 --scenarios 3"
COMMANDS = {
    "regressor": ("fit -t price -k 10 --id id -o", UNCERTAINTY),
    "accurate": ("fit -t price -t rent --accurate --weight rooms -o", UNCERTAINTY),
    "configured": ("fit -t price -t rent --config configured.toml -o", "--status"),
    "classifier": ("fit -t grade --accurate --kind mlm-classifier -o", "--probabilities"),
    "potts": ("transduce -t known --standardize --ignore street --save", "--probabilities"),
}


def mixed(table):
    """Every kind of column: an id, numbers, text of few and of many values, dates and booleans."""
    return table.drop(columns=list(NOT_FEATURES), errors="ignore").assign(
        sold=pd.to_datetime(table.sold), listed=pd.to_timedelta(table.listed, unit="D")
    )


def numbers(table):
    return table[["area", "rooms"]]


def unnamed(table):
    return numbers(table).to_numpy()


def with_text(table):
    return table[["area", "town"]]


def with_dates(table):
    return table[["area", "age", "sold"]]


def as_sparse(table):
    return sparse.csr_array(unnamed(table) / [100, 3])


def cases():
    """By name: the estimator, what it reads of a table, and its y."""
    price, both, grade = TRAINING.price, TRAINING[["price", "rent"]], TRAINING.grade
    few = {"n_references": 10, "random_state": 0}
    accurate, classifier = MLMRegressor.accurate, MLMClassifier.accurate
    highs = SolverConfig("highs", time_limit=60, threads=1, options={"presolve": "off"})
    total = {"name": "total", "terms": {"price": 1, "rent": 1}, "upper": 260}
    limits = {"bounds": {"price": (150, None)}, "constraints": [total]}
    scipy_limits = {"bounds": Bounds(20, 240), "constraints": LinearConstraint([1, 1], ub=260)}
    searched = MLMRegressor("cv", formulation="milp", bounds=(150, 250), random_state=0)
    joint = MLMRegressor(formulation="nlp", metric="cityblock", references="maximin", **few)
    learned = MLMRegressor(metric="learned", smoothing="auto", references="kmeans", **few)
    kernel_ridge = make_pipeline(StandardScaler(), KernelRidge(0.01, kernel="rbf", gamma=0.1))
    ridges = {"max_ridges": 2, "random_state": 0}
    codes = TRAINING.known.map({"low": 0, "middle": 1, "high": 2}).fillna(-1).to_numpy(int)
    cosine = PottsClassifier(n_neighbors=5, metric="cosine", method="potts")
    return {
        "lp_mixed": (MLMRegressor(**few), mixed, price),
        "milp_unnamed": (searched, unnamed, price.to_numpy()),
        "nlp_two_targets": (joint, numbers, both),
        "learned": (learned, with_dates, price),
        "constrained": (MLMRegressor(solver=highs, **scipy_limits, **few), numbers, both),
        "accurate_mixed": (accurate(random_state=0), mixed, price),
        "accurate_skewed": (accurate(random_state=0), unnamed, np.exp(price.to_numpy() / 40)),
        "accurate_two_targets": (accurate(random_state=0), with_text, both),
        "accurate_nlp": (accurate(formulation="nlp", random_state=0), numbers, both),
        "accurate_constrained": (accurate(random_state=0, **limits), numbers, both),
        "pipeline": (make_pipeline(StandardScaler(), accurate(random_state=0)), numbers, price),
        "classifier_unnamed": (MLMClassifier(**few), unnamed, (grade == "high").to_numpy()),
        "classifier_accurate": (classifier(class_weight="balanced", **few), mixed, grade),
        "potts_mixed": (PottsClassifier(standardize=True), with_text, TRAINING.known),
        "potts_unnamed": (PottsClassifier(2.0, 5, "rbf"), unnamed, codes),
        "potts_sparse": (cosine, as_sparse, codes),
        "surrogate": (Surrogate(**ridges), with_text, both),
        "surrogate_of_plain_mlm": (Surrogate(MLMRegressor(**few), **ridges), numbers, price),
        "surrogate_of_sklearn": (Surrogate(kernel_ridge, **ridges), numbers, price),
        "surrogate_sharpened": (Surrogate(**ridges), numbers, price),
    }


def answers(model, X):
    """As plain lists."""
    with warnings.catch_warnings(action="ignore"):  # of the queries' missing and new values
        found = {"predict": model.predict(X)}
        if isinstance(model, Pipeline):
            model, X = model[-1], model[:-1].transform(X)
        if hasattr(model, "estimate_distances"):
            found["estimate_distances"] = model.estimate_distances(X)[..., :5]
        if is_classifier(model):
            found["predict_proba"] = model.predict_proba(X)
        else:
            found["deviations"] = model.predict(X, return_std=True)[1]
            found["quantiles"] = model.predict_quantiles(X, [0.25, 0.5, 0.95])
            found["interval"] = model.predict_interval(X, 0.8)
        if isinstance(model, MLMRegressor):
            found["scenarios"] = model.sample(X, 4, random_state=0)
            found |= {f"solve {name}": column for name, column in model.solve(X).items()}
    found |= {name: getattr(model, name) for name in FITTED.split() if hasattr(model, name)}
    found["categories_"] = json.dumps(model.categories_)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def best_house(surrogate):
    """A Pyomo model of the most price for the area, which is dear in nine sales out of ten."""
    m = pyo.ConcreteModel()
    m.x = pyo.Var([each.name for each in surrogate.inputs_ if each.kind == "number"])
    block = add_predictor(m, surrogate, dict(m.x.items()), within="hull")
    m.gain = pyo.Objective(expr=block.outputs["price"] - 0.9 * m.x["area"], sense=pyo.maximize)
    m.dear = pyo.Constraint(expr=block.quantile(0.1)["price"] >= 170)
    return m


def keep(model, stem):
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".pickle.xz").write_bytes(lzma.compress(pickle.dumps(model)))
    joblib.dump(model, stem.with_suffix(".joblib"), compress="xz")


def write_json(record, path):
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write():
    for name, (model, columns, y) in cases().items():
        folder = KEPT / name
        if name in ("accurate_constrained", "classifier_accurate", "potts_mixed", "surrogate"):
            keep(model, folder / "unfitted")
        model.fit(columns(TRAINING), y)
        if name == "surrogate_sharpened":
            optimize(best_house(model), "highs")
            assert model.fitted_.sharpened is not None
        keep(model, folder / "fresh")
        if name != "pipeline":
            save(model, folder / "model.optmlm")
        write_json(answers(model, columns(QUERIES)), folder / "answers.json")
        if isinstance(model, Surrogate):
            solved = solve(best_house(model), "highs")
            optimized = optimize(best_house(pickle.loads(pickle.dumps(model))), "highs")
            decision = {"solve": solved.objective, "optimize": optimized.objective}
            write_json(decision, folder / "decision.json")
        keep(model, folder / "used")  # with whatever the answers have cached

    for name, (command, flags) in COMMANDS.items():
        unused = [column for column in NOT_FEATURES if column not in command.split()]
        ignored = " ".join(f"--ignore {column}" for column in unused)
        fit = f"{command} {name}.optmlm training.csv {ignored}"
        for line in (fit, f"predict {name}.optmlm queries.csv {flags} -o {name}.csv"):
            arguments = [sys.executable, "-m", "optmlm", *line.split()]
            subprocess.run(arguments, cwd=COMMAND_LINE, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    write()
