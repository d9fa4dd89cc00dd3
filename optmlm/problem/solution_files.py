"""The solution files of HiGHS, CBC, SCIP, Gurobi and GLPK. No library reads them all."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from optmlm._utils.files import FilePath
from optmlm.errors import InputError

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class SolutionFile:
    solver: str
    status: str
    """In the solver's own words, in lower case; empty where the format has none."""
    objective: float | None
    values: dict[str, float]
    """By column name or, if `numbered`, in the order of the model file's columns."""
    sparse: bool = False
    """Whether columns at 0 are left out."""
    numbered: bool = False
    precision: float = 1e-9


def read_solution_file(path: FilePath) -> SolutionFile:
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    for sign, reader in _FORMATS.items():
        if re.search(sign, text, re.MULTILINE):
            try:
                return reader(text)
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"{path} is damaged: {error}. Write it again.") from error
    raise InputError(
        f"{path} is not a solution file of HiGHS, CBC, SCIP, Gurobi or GLPK. Export an .lp or an "
        ".mps file, and let one of them write its solution."
    )


def _words(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.MULTILINE | re.IGNORECASE)
    return found[1].strip().lower() if found else ""


def _objective(text: str) -> float | None:
    found = _words(rf"objective(?: value)?(?::? +\S* *= *|:? +)({NUMBER})", text)
    return float(found) if found else None


def _pairs(pattern: str, text: str) -> dict[str, float]:
    found: Iterable[re.Match[str]] = re.finditer(pattern, text, re.MULTILINE)
    return {each["name"]: float(each["value"]) for each in found}


def _plain_pairs(text: str) -> dict[str, float]:
    return _pairs(rf"^(?P<name>[^\s#]\S*)[ \t]+(?P<value>{NUMBER})(?:[ \t].*)?$", text)


def _highs(text: str) -> SolutionFile:
    primal = text.partition("# Dual solution")[0]
    columns = primal.partition("# Columns")[2].partition("# Rows")[0]
    status, sparse = _words(r"Model status\n(.*)", text), "# Columns -" in primal
    return SolutionFile("highs", status, _objective(primal), _plain_pairs(columns), sparse)


def _highs_table(text: str) -> SolutionFile:
    line = rf"^ +\d+ +(?:[A-Z]{{2}} +)?\S+ +\S+ +(?P<value>{NUMBER}) .*?(?P<name>\S+) *$"
    values, status = _pairs(line, text.partition("\nRows")[0]), _words("Model status:(.*)", text)
    return SolutionFile("highs", status, _objective(text), values, precision=1e-5)


def _cbc(text: str) -> SolutionFile:
    lines = re.split(r"^(?=[ *]*0 )", text, flags=re.MULTILINE)[-1]  # rows may be listed first
    values = _pairs(rf"^[ *]*\d+ +(?P<name>\S+) +(?P<value>{NUMBER})", lines)
    values = {name: v for name, v in values.items() if not re.match(r"[cr]_[elu]_.*_$", name)}
    status = _words("(.*) - objective", text)
    return SolutionFile("cbc", status, _objective(text), values, sparse=True, precision=1e-7)


def _scip(text: str) -> SolutionFile:
    status = _words("solution status:(.*)", text)
    return SolutionFile("scip", status, _objective(text), _plain_pairs(text), sparse=True)


def _gurobi(text: str) -> SolutionFile:
    return SolutionFile("gurobi", "", _objective(text), _plain_pairs(text))


def _gurobi_json(text: str) -> SolutionFile:
    content = json.loads(text)
    info = content["SolutionInfo"]
    closed = float(info.get("MIPGap", 0)) <= 1e-7
    status = {2: "optimal" * closed, 3: "infeasible", 5: "unbounded"}.get(info["Status"], "")
    values = {each["VarName"]: float(each["X"]) for each in content.get("Vars", [])}
    objective = float(info["ObjVal"]) if "ObjVal" in info else None
    return SolutionFile("gurobi", status, objective, values, sparse=True)


def _glpk_report(text: str) -> SolutionFile:
    columns = text.partition("Column name")[2].partition("\n\n")[0]
    line = rf"^ *\d+ (?P<name>\S+)\s+(?:(?:\*|B|N[LUFS]) +)?(?P<value>{NUMBER})"
    status = _words("Status:(.*)", text)
    return SolutionFile("glpk", status, _objective(text), _pairs(line, columns), precision=1e-5)


def _glpk(text: str) -> SolutionFile:
    values = _pairs(rf"^j (?P<name>\d+) (?:[a-z] )?(?P<value>{NUMBER})", text)
    return SolutionFile(
        "glpk", _words("Status:(.*)", text), _objective(text), values, numbered=True
    )


_FORMATS = {
    r'"SolutionInfo"': _gurobi_json,
    r"^# Primal solution values": _highs,
    r"\AColumns\n +Index": _highs_table,
    r"\A.* - objective value": _cbc,
    r"\A(solution status|objective value):": _scip,
    r"^s (bas|mip|ipt) \d+ \d+": _glpk,
    r"\AProblem:.*\nRows:": _glpk_report,
    r"^# Objective value =": _gurobi,
}
