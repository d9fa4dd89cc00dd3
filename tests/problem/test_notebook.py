"""Problems, solutions and results, as a notebook and as `repr` show them."""

import re
from html import unescape

import numpy as np
import pyomo.environ as pyo
import pytest

from optmlm import Problem, Result, Status, multilateration, solve
from optmlm.formulations import FORMULATIONS


def lines(shown):
    """The cells of each paragraph and of each table row."""
    html = shown._repr_html_()
    assert "<b>" not in html
    parts = (re.split("<[^>]+>", part) for part in re.split("</tr>|</p>", html))
    found = ([unescape(cell).strip() for cell in part if cell.strip()] for part in parts)
    return [cells for cells in found if cells]


@pytest.fixture
def workshop():
    m = pyo.ConcreteModel("<b>workshop")
    m.make = pyo.Var(["<b>chairs", "desks"], bounds=(0, None))
    chairs, desks = m.make.values()
    m.profit = pyo.Objective(expr=30 * chairs + 40 * desks, sense=pyo.maximize)
    m.wood = pyo.Constraint(expr=2 * chairs + 4 * desks <= 8)
    return m


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_a_problem_shows_all_that_it_prints_and_stays_untaken(formulation):
    problem = multilateration([0, 10, 4], [2, 3, 9], formulation)

    shown = [" ".join(cells).split() for cells in lines(problem)]

    assert shown == [line.split() for line in str(problem).splitlines() if line]
    assert not problem.taken


def test_a_model_shows_its_own_names_and_numbers(workshop):
    shown = lines(Problem(workshop))

    assert shown[0] == ["<b>workshop: LP with 2 variables and 1 constraint"]
    assert ["subject to", "2 make[<b>chairs] + 4 make[desks] <= 8", "wood"] in shown


def test_a_result_shows_its_values_and_prices(workshop):
    shown = lines(solve(workshop))

    assert shown[:2] == [["optimal, by highs"], ["objective", "120"]]
    assert ["make[<b>chairs]", "4", "0"] in shown
    assert ["make[desks]", "0", "-20"] in shown
    assert ["wood", "0", "15"] in shown
    assert ["Outputs"] not in shown


def test_a_prediction_shows_the_range_of_its_optima():
    shown = lines(multilateration([0, 10, 4], [2, 3, 9]).solve())

    assert shown[shown.index(["y", "lowest optimum", "highest optimum"]) + 1][1:] == [
        "4.5",
        "2",
        "7",
    ]


def test_a_result_without_a_point_shows_why_and_no_table(workshop):
    workshop.order = pyo.Constraint(expr=workshop.make["desks"] >= 3)
    result = solve(workshop)

    shown = lines(result)

    assert shown[:2] == [["infeasible, by highs"], [result.message]]
    assert {cells[0] for cells in shown[2:]} <= {"seconds"}


@pytest.mark.parametrize("status", [Status.limit_reached, Status.optimal])
def test_a_gap_is_shown_even_where_it_was_allowed_and_a_long_point_is_cut(status):
    values = {f"x[{j}]": 1.0 for j in range(5000)}

    shown = lines(Result(status, "highs", np.ones(5000), None, 100.0, 90.0, values=values))

    assert shown[1:4] == [["objective", "100"], ["bound", "90"], ["gap", "0.1"]]
    assert len(shown) < 20
