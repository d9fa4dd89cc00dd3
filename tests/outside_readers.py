"""The optimum of an exported file, as solvers that know nothing of optmlm read it."""

import re
import subprocess

import highspy
import pytest

from tests.support import needs_program, needs_solver


def by_highs(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs.getObjectiveValue()


def by_glpsol(path):
    report = path.with_suffix(".txt")
    flag = {".lp": "--lp", ".mps": "--freemps"}[path.suffix]
    subprocess.run(["glpsol", flag, path, "-o", report], check=True, capture_output=True)
    assert "OPTIMAL" in report.read_text()
    return float(re.search(r"Objective: .* = (\S+)", report.read_text())[1])


def by_cbc(path):
    report = path.with_suffix(".txt")
    subprocess.run(["cbc", path, "-solve", "-solution", report], check=True, capture_output=True)
    return float(re.match(r"Optimal - objective value (\S+)", report.read_text())[1])


def by_scip(path):
    import pyscipopt

    scip = pyscipopt.Model()
    scip.hideOutput()
    scip.readProblem(str(path))
    scip.optimize()
    assert scip.getStatus() == "optimal"
    return scip.getObjVal()


READERS = [
    by_highs,
    pytest.param(by_glpsol, marks=needs_program("glpsol")),
    pytest.param(by_cbc, marks=needs_program("cbc")),
    pytest.param(by_scip, marks=needs_solver("scip")),
]
every_reader = pytest.mark.parametrize("read", READERS)
every_suffix = pytest.mark.parametrize("suffix", [".lp", ".mps"])
