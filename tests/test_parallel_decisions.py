"""Surrogates, plans and positions: the same answers in this process, on workers and on Dask."""

import json
import pickle
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

from optmlm import InputError, Surrogate, datasets, locate
from optmlm._utils.progress import reporting_to
from optmlm.decision.plan import read_plan, solve_plan
from optmlm.surrogate.followed.fits import held_out_predictions
from tests.support import needs

needs_dask = needs(find_spec("distributed"), "the dask extra")

TABLE = datasets.houses(40)
X, Y = TABLE[["area", "distance"]], TABLE.price
HALL = datasets.ranging(60)
PLAN = """
[data]
target = "price"
[decide]
maximize = { price = 1, area = -2 }
"""


def on_positions(n_jobs=None):
    fixes = locate(HALL.anchors, HALL.ranges, n_jobs=n_jobs)
    return np.r_[fixes.positions.ravel(), fixes.covariances.ravel(), fixes.outliers.ravel()]


def quantiles_of(estimator, n_jobs):
    surrogate = Surrogate(estimator, max_ridges=1, random_state=0, n_jobs=n_jobs)
    return surrogate.fit(X, Y).predict_quantiles(X, [0.2, 0.8]).ravel()


JOBS = {
    "locate": on_positions,
    "our model": lambda n_jobs=None: quantiles_of(None, n_jobs),
    "another model": lambda n_jobs=None: quantiles_of(LinearRegression(), n_jobs),
}


@pytest.fixture(scope="module")
def serial():
    return {name: job() for name, job in JOBS.items()}


@pytest.fixture(scope="module")
def address():
    from distributed import LocalCluster

    settings = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def client(address):
    from distributed import Client

    with Client(address) as client:
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


class Counting(joblib.parallel.ThreadingBackend):
    calls = 0

    def configure(self, *arguments, **keywords):
        self.calls += 1
        return super().configure(*arguments, **keywords)


@pytest.mark.parametrize("name", JOBS)
def test_n_jobs_hands_the_work_to_joblib_and_changes_no_answer(name, serial):
    with joblib.parallel_config(backend=(backend := Counting())):
        found = JOBS[name](n_jobs=2)

    assert backend.calls
    assert found == pytest.approx(serial[name], rel=1e-9)


@needs_dask
@pytest.mark.parametrize("name", JOBS)
def test_a_cluster_does_the_work_and_changes_no_answer(name, serial, client):
    before = tasks_run(client)
    with joblib.parallel_config(backend="dask"):
        found = JOBS[name]()

    assert tasks_run(client) > before
    assert found == pytest.approx(serial[name], rel=1e-9)


@needs_dask
def test_both_verbs_run_on_a_scheduler(client, address, cli):
    TABLE[["area", "distance", "price"]].to_csv("t.csv", index=False)
    HALL.anchors.to_csv("anchors.csv")
    HALL.ranges.to_csv("ranges.csv")
    Path("plan.toml").write_text(PLAN)
    verbs = {
        "locate ranges.csv --anchors anchors.csv": str,
        "optimize t.csv -c plan.toml --json": lambda text: json.loads(text)["outputs"],
    }

    for line, read in verbs.items():
        before = tasks_run(client)
        on_cluster = cli(f"{line} --jobs 2 --scheduler {address}")

        assert on_cluster.exit_code == 0
        assert tasks_run(client) > before
        assert read(on_cluster.stdout) == read(cli(line).stdout)


def test_the_small_questions_of_optimize_stay_in_this_process():
    with joblib.parallel_config(backend=(backend := Counting())):
        surrogate = Surrogate(max_ridges=0, random_state=0, n_jobs=2).fit(X, Y)
        backend.calls = 0
        answer = solve_plan(read_plan({"maximize": {"price": 1}}, X, Y), surrogate)

    assert (answer.result.status, backend.calls) == ("optimal", 0)


def test_held_out_predictions_are_those_of_scikit_learn():
    y, folds = TABLE[["price", "rooms"]].to_numpy(), KFold(5, shuffle=True, random_state=3)

    found, _ = held_out_predictions(LinearRegression(), X, y, 3, None)

    assert found == pytest.approx(cross_val_predict(LinearRegression(), X, y, cv=folds))


def test_progress_is_reported_to_its_end():
    steps = {}

    @contextmanager
    def listener(description, total):
        yield (done := []).append
        steps[description] = sum(done), total

    with reporting_to(listener):
        JOBS["another model"]()
        locate(HALL.anchors, HALL.ranges)

    assert steps == {
        "Fitting the surrogate": (2, 2),
        "Measuring the model's errors": (5, 5),
        "Locating": (60, 60),
    }


def test_a_bad_n_jobs_is_named_and_a_pickle_may_lack_one():
    older = Surrogate()
    del older.n_jobs

    assert pickle.loads(pickle.dumps(older)).get_params()["n_jobs"] is None
    with pytest.raises(InputError, match="n_jobs"):
        Surrogate(LinearRegression(), n_jobs=0).fit(X, Y)
