import pyomo.environ as pyo
import pytest

from optmlm import MLMRegressor, multilateration
from optmlm.formulations import FORMULATIONS


def squeezed(text):
    return " ".join(text.split())


def test_print_gives_class_size_and_algebra():
    text = squeezed(str(multilateration([0, 1, 3], [1, 1, 1], "milp")))

    assert "MILP with 10 variables (3 integer) and 21 constraints" in text
    assert "z[s,k] >= y[s] - t[s,k] distance_above (3 rows)" in text
    assert "above binary" in text


def test_rows_are_the_papers_with_their_numbers():
    problem = multilateration([2], [1e-3])

    text = squeezed(problem.text(rows=True))

    for row in ("-y[0] + z[0,0] >= -2", "y[0] + z[0,0] >= 2", "z[0,0] + w[0,0] >= 0.001"):
        assert row in text
    assert r"- y_{0} + z_{0,0} \ge -2" in problem.latex(rows=True)


def test_an_edit_is_shown_as_it_is_and_never_by_its_old_formula():
    problem = multilateration([0, 1], [3, 4])
    m = problem.model
    m.total_misfit.expr += 2 * m.y[0]
    m.misfit_under[0, 1].deactivate()
    m.window = pyo.Constraint(expr=(1, 3 * m.y[0] + 1, 1e16))
    m.z[0, 1].fix(5)

    text = squeezed(str(problem))

    assert "minimise w[0,0] + w[0,1] + 2 y[0]" in text
    assert "misfit_under[0,0]" in text
    assert "misfit_under[0,1]" not in text
    assert "0 <= 3 y[0] <= 1e+16 window" in text
    assert "z[0,1] fixed at 5" in text
    assert "distance_above (2 rows)" in text


@pytest.mark.parametrize("formulation", FORMULATIONS)
@pytest.mark.parametrize("rows", [False, True])
def test_latex_is_balanced_and_escapes_names(formulation, rows):
    problem = multilateration([0, 1], [3, 4], formulation)
    problem.model.add_component("50%_$&", pyo.Constraint(expr=problem.model.y[0] <= 1))

    latex = problem.latex(rows)

    assert latex.count("{") == latex.count("}")
    assert r"50\%\_\$\&" in latex
    assert (latex in problem._repr_markdown_()) is not rows  # a notebook shows the short form


def test_no_name_from_a_table_reaches_a_listing_or_a_file(houses, tmp_path):
    X, y = houses
    name = r"end \input{x}"
    model = MLMRegressor(3, bounds={name: (0, None)}).fit(X, y.rename(name))
    problem = model.problem(X.iloc[0])
    problem.write(tmp_path / "a.lp")

    for text in (str(problem), problem.latex(rows=True), (tmp_path / "a.lp").read_text()):
        assert "input" not in text
        assert "bound" in text


def test_a_result_prints_as_a_short_summary():
    lines = str(multilateration([0, 1], [3, 4]).solve("builtin")).splitlines()

    assert lines[0].startswith("optimal, by builtin in ")
    assert list(map(squeezed, lines[1:])) == ["y [0]", "interval [[-3, 3]]", "objective 0"]
