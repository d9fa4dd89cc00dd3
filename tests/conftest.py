import os

import matplotlib
import pytest
from typer.testing import CliRunner

from optmlm import MLMRegressor, datasets
from optmlm.cli import app

matplotlib.use("agg")


def pytest_configure(config):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each new process compiles the package anew
    if config.getoption("numprocesses", None):  # the workers already fill the cores
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def houses():
    table = datasets.houses(60)
    return table.drop(columns="price"), table.price


@pytest.fixture
def buildings():
    table = datasets.buildings(60)
    return table.iloc[:, :-2], table.iloc[:, -2:]


@pytest.fixture
def fitted(houses):
    return MLMRegressor(n_references=12, random_state=0).fit(*houses)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command line in an empty folder. An exception that escapes fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False)
