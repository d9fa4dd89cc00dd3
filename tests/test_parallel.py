"""The same results on threads, on processes and on a Dask cluster."""

import os
import time
from importlib.util import find_spec

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from optmlm import InputError, MLMRegressor, datasets, evaluate, multilateration
from optmlm.parallel import run_tasks
from optmlm.problem.locating import SOLVERS
from optmlm.problem.locating.outside import Adapted
from optmlm.solvers.registry import ADAPTERS
from tests.support import needs

needs_dask = needs(find_spec("distributed"), "the dask extra")


def outcomes(n_jobs=None):
    """Of a fit in chunks, a search, built-in and HiGHS batches, and an evaluation."""
    table = datasets.houses(11_000).to_numpy()
    X, y = table[:, :-1], table[:, -1]
    large = MLMRegressor(60, n_jobs=n_jobs, random_state=0).fit(X, y)
    searched = MLMRegressor("cv", solver="highs", n_jobs=n_jobs, random_state=0).fit(X[:50], y[:50])
    scores = evaluate(MLMRegressor(10), X[:60], y[:60], n_splits=3, n_jobs=n_jobs)
    parts = [large.predict(X), searched.search_errors_, searched.predict(X[50:70]), scores.mse]
    return np.concatenate(parts)


@pytest.fixture(scope="module")
def serial():
    with threadpool_limits(1):
        return outcomes()


@pytest.fixture
def client():
    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        yield client


def test_threads_give_the_serial_result_and_restore_blas(serial):
    with threadpool_limits(2):
        assert outcomes() == pytest.approx(serial, rel=1e-9)
        assert {pool["num_threads"] for pool in threadpool_info()} == {2}


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_give_the_serial_result_after_this_process_solved_a_milp(serial, backend):
    multilateration([0, 1], [3, 4], "milp").solve("highs")

    with joblib.parallel_config(backend=backend):
        assert outcomes(n_jobs=2) == pytest.approx(serial, rel=1e-9)


def test_tasks_come_back_in_order_and_an_error_gets_through():
    def slow_first(task):
        time.sleep(0.05 * (task == 0))
        return 1 / (task - 5)

    with threadpool_limits(2):
        assert list(run_tasks(slow_first, range(3))) == [-1 / 5, -1 / 4, -1 / 3]
        with pytest.raises(ZeroDivisionError):
            list(run_tasks(slow_first, range(99)))


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_n_jobs_is_named(houses, n_jobs):
    with pytest.raises(InputError, match="n_jobs"):
        MLMRegressor(n_jobs=n_jobs).fit(*houses)


@needs_dask
def test_a_cluster_does_the_work_and_gives_the_serial_result(serial, client, cli):
    def tasks_run():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    with joblib.parallel_config(backend="dask"):
        assert outcomes() == pytest.approx(serial, rel=1e-9)
    from_python = tasks_run()
    datasets.houses(50).to_csv("t.csv", index=False)
    on_cluster = f"--scheduler {client.scheduler.address}"
    cli(f"fit t.csv -t price -o m {on_cluster}")
    from_fit = tasks_run()
    predicted = cli(f"predict m t.csv --solver highs {on_cluster}").stdout

    assert 0 < from_python < from_fit < tasks_run()
    assert predicted == cli("predict m t.csv --solver highs").stdout


@needs_dask
def test_a_worker_that_dies_midway_changes_nothing(client, fitted, tmp_path, monkeypatch):
    queries = datasets.houses(300).drop(columns="price")
    expected = fitted.set_params(solver="highs").predict(queries)
    marker, serial_pid = tmp_path / "died", os.getpid()

    class Mortal(Adapted):
        def locator(self, *arguments):
            locate, calls = super().locator(*arguments), []

            def mortal(distances, bounds):
                calls.append(distances)
                if len(calls) == 3 and os.getpid() != serial_pid and not marker.exists():
                    marker.touch()
                    os._exit(1)
                return locate(distances, bounds)

            return mortal

    monkeypatch.setitem(SOLVERS, "highs", Mortal(ADAPTERS["highs"]))
    with joblib.parallel_config(backend="dask"):
        predicted = fitted.predict(queries)

    assert marker.exists()
    assert np.array_equal(predicted, expected)
