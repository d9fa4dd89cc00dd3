"""Naming, choosing and configuring a solver."""

import pytest

from optmlm import InputError, SolverConfig, multilateration
from optmlm.errors import IncompatibleSolverError, SolverUnavailableError
from optmlm.solvers.adapters.ipopt import adapter as ipopt
from tests.support import needs_solver


def solve(solver, formulation="lp"):
    return multilateration([0, 1, 3], [1, 0.5, 2], formulation).solve(solver)


def test_auto_takes_the_built_in_solver():
    assert solve("auto").solver == "builtin"


def test_a_solver_is_never_replaced_by_one_that_could():
    with pytest.raises(IncompatibleSolverError, match=r"'highs' cannot solve .*'nlp'.*'builtin'"):
        solve("highs", "nlp")


def test_a_missing_solver_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(ipopt, "has_casadi", lambda: False)
    monkeypatch.setenv("PATH", "")

    with pytest.raises(SolverUnavailableError, match="'ipopt' extra"):
        solve("ipopt")


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ("higs", "Unknown solver 'higs'. Did you mean 'highs'"),
        (SolverConfig("highs", options={"presolv": "off"}), "Did you mean 'presolve'"),
        (SolverConfig("highs", options={"presolve": 3}), "refuses 3 for option 'presolve'"),
        (SolverConfig("highs", options={"presolve": ["off"]}), "refuses"),
        (SolverConfig("highs", options={"higs": {}}), "Unknown solver 'higs'"),
        (SolverConfig("builtin", options={"tol": 1}), "Unknown option 'tol'"),
        pytest.param(
            SolverConfig("ipopt", options={"maxiter": 5}),
            "Did you mean 'max_iter'",
            marks=needs_solver("ipopt"),
        ),
        pytest.param(
            SolverConfig("ipopt", options={"mu_strategy": "fast"}),
            "refuses 'fast'",
            marks=needs_solver("ipopt"),
        ),
    ],
)
def test_a_wrong_name_or_option_is_named(solver, message, capfd):
    with pytest.raises(InputError, match=message):
        solve(solver)

    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "settings",
    [
        {"time_limit": -1},
        {"time_limit": "10"},
        {"rel_gap": float("nan")},
        {"threads": 0},
        {"threads": 1.5},
        {"options": {"presolve": "off"}},
    ],
)
def test_a_bad_setting_is_refused_at_once(settings):
    [name] = settings.get("options", settings)

    with pytest.raises(InputError, match=name):
        SolverConfig(**settings)


def test_only_the_chosen_solvers_options_apply_and_none_sticks():
    options = {"highs": {"presolve": "off"}, "ipopt": {"max_iter": 0}}

    assert "Presolving" not in solve(SolverConfig("highs", options=options)).log
    assert "Presolving" in solve("highs").log
