import re
import subprocess

import pyomo.environ as pyo
import pytest
from scipy.optimize import LinearConstraint

from optmlm import InputError, Problem, multilateration
from tests.outside_readers import every_reader, every_suffix
from tests.support import awkward_instance, needs_program


@every_reader
@every_suffix
@pytest.mark.parametrize("formulation", ["lp", "milp"])
@pytest.mark.parametrize("seed", [1, 3, 5, 9, 11])
def test_an_export_reads_back_to_the_same_optimum(read, suffix, formulation, seed, tmp_path):
    problem = multilateration(*awkward_instance(seed), formulation)
    path = tmp_path / f"row{suffix}"

    problem.write(path)

    assert read(path) == pytest.approx(problem.solve().objective, abs=1e-5)


@every_reader
@every_suffix
def test_edits_with_awkward_names_read_back(read, suffix, tmp_path):
    problem = multilateration([0, 1], [3, 4])
    model = problem.model
    names = ["end", "st", "inflow", "e1", "x" * 300, "a b", "a-b", "数"]
    for name in names:
        model.add_component(name, pyo.Var(bounds=(1, None)))
    model.far = pyo.Constraint(expr=model.y[0] >= sum(map(model.component, names)))
    model.total_misfit.expr += 10
    path = tmp_path / f"edited{suffix}"

    problem.write(path)

    assert read(path) == pytest.approx((8 - 3) + (7 - 4) + 10)
    assert "before any edit" in path.read_text()


KEYWORDS = """Name NAME OBJSENSE ObjSense ROWS COLUMNS RHS RANGES BOUNDS BOUND ENDATA MARKER
QSECTION QMATRIX QUADOBJ QCMATRIX CSECTION SOS INDICATORS GENCONS
quadobjvar ONE_VAR_CONSTANT free b s"""


@every_reader
@every_suffix
@pytest.mark.parametrize("goal", ["g", "maxi", "OBJNAME"])
def test_a_keyword_may_be_a_name(read, suffix, goal, tmp_path):
    m, names = pyo.ConcreteModel("ROWS"), KEYWORDS.split()
    for name in names:
        m.add_component(name, pyo.Var(bounds=(1, 7), domain=pyo.Integers))
    total = sum(map(m.component, names))
    m.add_component(goal, pyo.Objective(expr=1 - total))
    m.room = pyo.Constraint(expr=total <= 7 * len(names) - 0.5)

    Problem(m).write(tmp_path / f"plan{suffix}")

    assert read(tmp_path / f"plan{suffix}") == pytest.approx(2 - 7 * len(names))


@every_reader
@every_suffix
@pytest.mark.parametrize("formulation", ["lp", "milp"])
def test_bounds_and_constraints_are_exported(read, suffix, formulation, tmp_path):
    rules = LinearConstraint([[1, 1], [1, -1]], [30, 2], [30, 9])
    t, d = [[0, 1], [2, 5], [3, 3]], [[1, 2], [1, 1], [2, 4]]
    problem = multilateration(t, d, formulation, bounds=(None, [99, 12]), constraints=rules)

    problem.write(tmp_path / f"row{suffix}")

    assert read(tmp_path / f"row{suffix}") == pytest.approx(3 * 30 - 14 - 11)


@every_reader
def test_a_maximisation_is_negated_in_mps_and_says_so(read, tmp_path):
    problem = multilateration([0, 1], [0.25, 0.25])
    goal = problem.model.total_misfit
    goal.expr, goal.sense = 3 - goal.expr, pyo.maximize

    problem.write(tmp_path / "a.mps")

    assert read(tmp_path / "a.mps") == pytest.approx(-2.5)
    assert "minimisation of its negative" in (tmp_path / "a.mps").read_text()
    assert problem.solve().objective == pytest.approx(2.5)


@pytest.mark.parametrize("name", ["a.lp", "a.mps", "a.nl", "A.LP"])
def test_the_header_gives_the_optimal_interval(name, tmp_path, capfd):
    multilateration([0, 1], [3, 4]).write(tmp_path / name)

    assert "Optimal interval of y(0): [-3.0, 3.0]" in (tmp_path / name).read_text()[:400]
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert capfd.readouterr() == ("", "")


@needs_program("ipopt")
def test_an_nl_export_is_solved_by_the_ipopt_executable(tmp_path):
    problem = multilateration([(0, 0), (4, 0), (0, 3)], [1.5, 3, 2.5], "nlp")
    problem.write(tmp_path / "row.nl")

    log = subprocess.run(["ipopt", tmp_path / "row.nl"], capture_output=True, text=True).stdout

    objective = float(re.search(r"Objective\.+: +\S+ +(\S+)", log)[1])
    assert objective == pytest.approx(problem.solve().objective)


@pytest.mark.parametrize(
    ("formulation", "name", "message"),
    [
        ("nlp", "a.lp", r"quadratic models only.*\.nl"),
        ("nlp", "a.mps", r"quadratic models only.*\.nl"),
        ("lp", "a.txt", r"Use \.lp, \.mps or \.nl"),
    ],
)
def test_a_refused_export_keeps_the_old_file(formulation, name, message, tmp_path):
    (tmp_path / name).write_text("old")

    with pytest.raises(InputError, match=message):
        multilateration([0, 1], [3, 4], formulation).write(tmp_path / name)

    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@every_reader
@every_suffix
def test_a_free_integer_stays_free_and_whole(read, suffix, tmp_path):
    problem = multilateration([0], [0])
    model = problem.model
    model.n = pyo.Var(domain=pyo.Integers)
    model.low = pyo.Constraint(expr=model.n <= -2.5)
    model.tie = pyo.Constraint(expr=model.y[0] == model.n)

    problem.write(tmp_path / f"row{suffix}")

    assert read(tmp_path / f"row{suffix}") == pytest.approx(3)
