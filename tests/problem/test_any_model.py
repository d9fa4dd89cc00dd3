"""`Problem(m)` on models that are not ours: printed, written, explained, and read back."""

import pickle
import subprocess
from functools import partial

import highspy
import pyomo.environ as pyo
import pytest

from optmlm import InputError, Problem, SolveError, Status, multilateration
from tests.outside_readers import by_highs, by_scip, every_reader, every_suffix
from tests.solvers.test_controls import market_split
from tests.solvers.test_hard_inputs import (
    fixed_charge,
    fractional_bound,
    huge_bounds,
    nearest_point,
)
from tests.solvers.test_models import workshop
from tests.support import needs_program, needs_solver

GOODS = ["oak table", "oak-table", "end of a very long name, é"]


def plan(domain=pyo.NonNegativeReals):
    """The workshop under awkward names, with a third good that is not worth making."""
    m = pyo.ConcreteModel("my plan")
    m.make = pyo.Var(GOODS, domain=domain)
    m.st = pyo.Var(bounds=(-5, None))
    a, b, c = m.make.values()
    m.profit = pyo.Objective(expr=5 * a + 4 * b + c + 1, sense=pyo.maximize)
    m.wood = pyo.Constraint(expr=6 * a + 4 * b + 6 * c <= 24)
    m.labour = pyo.Constraint(expr=(1, a + 2 * b + c, 6))
    m.debt = pyo.Constraint(expr=m.st == -a / 3)
    return m


def partly_deactivated():
    m = workshop()
    m.old = pyo.Objective(expr=m.a)
    m.part = pyo.Block()
    m.part.spare = pyo.Var(bounds=(0, 2))
    m.part.none = pyo.Constraint(expr=m.a <= 0)
    m.profit.expr += m.part.spare
    m.old.deactivate()
    m.part.deactivate()
    return m


def aimless():
    m = workshop()
    m.profit.deactivate()
    return m


def all_of_a_row_fixed():
    m = workshop()
    m.b.fix(1)
    m.spent = pyo.Constraint(expr=m.b <= 2)
    return m


@every_reader
@every_suffix
@pytest.mark.parametrize(
    ("build", "optimum"),
    [
        (huge_bounds, 7.5),
        (fractional_bound, 7),
        (partly_deactivated, 24),
        (aimless, 0),
        (all_of_a_row_fixed, 65 / 3),
        (plan, 22),
    ],
)
def test_an_export_means_what_was_solved(read, suffix, build, optimum, tmp_path):
    problem, path = Problem(build()), tmp_path / f"plan{suffix}"

    problem.write(path)

    assert problem.solve().objective == pytest.approx(optimum)
    assert read(path) == pytest.approx(-optimum if suffix == ".mps" else optimum)


@every_suffix
@pytest.mark.parametrize("read", [by_highs, pytest.param(by_scip, marks=needs_solver("scip"))])
def test_a_quadratic_objective_is_exported(read, suffix, tmp_path):
    Problem(nearest_point()).write(tmp_path / f"plan{suffix}")

    assert abs(read(tmp_path / f"plan{suffix}")) == pytest.approx(0.72, abs=1e-5)


def test_any_model_is_printed_and_explained():
    problem = Problem(plan())

    table = problem.explain()

    assert str(problem).startswith("my plan: LP with 4 variables and 3 constraints")
    assert table.dual.to_dict() == pytest.approx({"wood": 0.75, "labour": 0.5, "debt": 0})
    assert table.binding.all()
    assert table.attrs["reduced_costs"][problem.model.make[GOODS[2]].name] == pytest.approx(-4)


def test_a_milp_is_explained_with_its_integers_fixed():
    table = Problem(workshop(pyo.NonNegativeIntegers)).explain()

    assert table.slack.to_dict() == {"wood": 0, "labour": 2}
    assert table.binding.to_dict() == {"wood": True, "labour": False}
    assert "integers fixed" in table.attrs["note"]


def test_what_is_no_model_or_has_no_point_is_refused():
    m = workshop()
    m.stock = -1

    with pytest.raises(SolveError, match="wood"):
        Problem(m).explain()
    with pytest.raises(InputError, match="ConcreteModel, not str"):
        Problem("plan.lp")


def test_a_problem_is_pickled_with_its_edits():
    problem = multilateration([0, 1, 3], [1, 0.5, 2], "milp")
    problem.model.least = pyo.Constraint([0], rule=lambda m, s: m.y[s] >= 2)

    assert pickle.loads(pickle.dumps(problem)).solve().y == pytest.approx(problem.solve().y)
    assert problem.solve().y[0] >= 2


def highs_writes(style, model, solution):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(model))
    highs.run()
    highs.writeSolution(str(solution), style)


def cbc_writes(listed, model, solution):
    command = ["cbc", model, "-solve", "-printingOptions", listed, "-solution", solution]
    subprocess.run(command, check=True, capture_output=True)


def glpk_writes(flag, model, solution):
    kind = "--lp" if model.suffix == ".lp" else "--freemps"
    subprocess.run(["glpsol", kind, model, flag, solution], check=True, capture_output=True)


def scip_writes(model, solution):
    import pyscipopt

    scip = pyscipopt.Model()
    scip.hideOutput()
    scip.readProblem(str(model))
    scip.optimize()
    scip.writeBestSol(str(solution))


def gurobi_writes(suffix, model, solution):
    import gurobipy

    with gurobipy.Env(params={"OutputFlag": 0}) as env, gurobipy.read(str(model), env) as m:
        m.optimize()
        m.write(str(solution.with_suffix(suffix)))
    solution.with_suffix(suffix).replace(solution)


WRITERS = [
    *(partial(highs_writes, style) for style in range(5)),
    *(pytest.param(partial(cbc_writes, k), marks=needs_program("cbc")) for k in ("normal", "all")),
    *(pytest.param(partial(glpk_writes, f), marks=needs_program("glpsol")) for f in ("-o", "-w")),
    pytest.param(scip_writes, marks=needs_solver("scip")),
    *(
        pytest.param(partial(gurobi_writes, s), marks=needs_solver("gurobi"))
        for s in (".sol", ".json")
    ),
]


@every_suffix
@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("domain", "made", "profit"),
    [(pyo.NonNegativeReals, [3, 1.5, 0], 22), (pyo.NonNegativeIntegers, [4, 0, 0], 21)],
    ids=["LP", "MILP"],
)
def test_a_solution_comes_back_under_the_users_names(write, suffix, domain, made, profit, tmp_path):
    Problem(plan(domain)).write(tmp_path / f"plan{suffix}")
    write(tmp_path / f"plan{suffix}", tmp_path / "plan.sol")
    m = plan(domain)

    result = Problem(m).read_solution(tmp_path / "plan.sol")

    assert (result.status, result.objective) == (Status.optimal, pytest.approx(profit))
    assert [m.make[good].value for good in GOODS] == pytest.approx(made)
    assert result.values["st"] == pytest.approx(-made[0] / 3, rel=1e-5)


@every_suffix
@pytest.mark.parametrize("write", [*WRITERS[:2], *WRITERS[-3:]])
@pytest.mark.parametrize(("limit", "optimum"), [(2, 1), (5, 0)])
def test_the_solution_of_a_quadratic_comes_back(write, suffix, limit, optimum, tmp_path):
    m = pyo.ConcreteModel()
    m.x = pyo.Var()
    m.miss = pyo.Objective(expr=(m.x - 3) ** 2)
    m.cap = pyo.Constraint(expr=m.x <= limit)
    Problem(m).write(tmp_path / f"plan{suffix}")
    write(tmp_path / f"plan{suffix}", tmp_path / "plan.sol")

    result = Problem(m).read_solution(tmp_path / "plan.sol")

    assert (result.status, result.objective) == (Status.optimal, pytest.approx(optimum, abs=1e-5))


def read(model, text, tmp_path):
    (tmp_path / "plan.sol").write_text(text)
    return Problem(model).read_solution(tmp_path / "plan.sol")


@pytest.mark.parametrize(
    ("lines", "status", "message"),
    [
        ("0 a 5 0", Status.failed, "violates wood by 6"),
        ("0 a 2.5 0", Status.failed, "a = 2.5, outside its domain"),
        ("0 a 3 0", Status.limit_reached, "a better one exists"),
    ],
)
def test_a_file_is_not_taken_at_its_word(lines, status, message, tmp_path):
    m = workshop(pyo.NonNegativeIntegers)

    result = read(m, f"Optimal - objective value 16\n{lines}\n", tmp_path)

    assert result.status is status
    assert message in result.message
    assert m.a.value == (None if status is Status.failed else 3)


@pytest.mark.parametrize(("capacity", "status"), [(21, "optimal"), (31, "limit_reached")])
def test_the_answer_to_a_large_model_before_its_edit_is_not_optimal(capacity, status, tmp_path):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(50), domain=pyo.Binary)
    m.room = pyo.Constraint(expr=2 * sum(m.x.values()) <= capacity)
    m.worth = pyo.Objective(expr=sum((100 - i) * m.x[i] for i in m.x), sense=pyo.maximize)
    lines = "".join(f"{i} x({i}) 1 0\n" for i in range(10))

    result = read(m, f"Optimal - objective value 955\n{lines}", tmp_path)

    assert (result.status, result.objective) == (status, 955)


def test_a_files_word_for_a_hard_model_is_no_proof(monkeypatch, tmp_path):
    monkeypatch.setattr("optmlm.problem.read_back.SECONDS_TO_CHECK", 0.2)
    m = market_split(8, 70)
    count, lines = m.count(), "".join(f"{i} x({i}) {x.value} 0\n" for i, x in m.x.items())

    result = read(m, f"Optimal - objective value {count}\n{lines}", tmp_path)

    assert (result.reason, result.objective) == ("unproven", count)


@every_suffix
def test_an_edit_beyond_the_big_m_box_is_exported(suffix, tmp_path):
    problem = multilateration([0, 1], [3, 4], "milp")
    problem.model.far = pyo.Constraint(expr=problem.model.y[0] >= 100)
    before = problem.model.y[0].value

    problem.write(tmp_path / f"far{suffix}")

    assert by_highs(tmp_path / f"far{suffix}") == pytest.approx(97 + 95)
    assert problem.model.y[0].value == before


def test_a_leak_in_a_file_is_caught(tmp_path):
    text = "Optimal - objective value 0.5\n0 x(0_1) 0.5 0\n1 b(0_1) 5e-10 0\n"

    assert "violates open[0,1]" in read(fixed_charge(1e9), text, tmp_path).message


def test_a_claim_of_infeasibility_is_checked(tmp_path):
    m, text = workshop(), "Infeasible - objective value 0\n"

    assert read(m, text, tmp_path).status is Status.failed
    m.stock = -1
    assert read(m, text, tmp_path).status is Status.infeasible


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Objective value = 1\na 1\nb 1\nc 1\n", "names 'c'"),
        ("# Objective value = 1\na 1\n", "no value for 'b'"),
        ("a,b\n1,2\n", "not a solution file"),
    ],
)
def test_another_models_file_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(workshop(), text, tmp_path)
