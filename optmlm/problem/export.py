"""Files that other solvers read back to the same optimum."""

import re
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyomo.common.log import LoggingIntercept
from pyomo.core.base.label import TextLabeler

from optmlm._utils.files import FilePath, replacing
from optmlm.errors import InputError
from optmlm.solvers.adapters.pyomo_session import PYOMO_LOCK, plainly_named
from optmlm.solvers.compile.cross_check import mismatch_anywhere
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.plain_model import plain_model
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.highs_instance import configured

COMMENT_MARKS = {".lp": "\\", ".mps": "*", ".nl": "#"}
LONGEST_NAME = 60
CONSTANT_COLUMN = "ONE_VAR_CONSTANT"
SOLVERS_COLUMNS = {CONSTANT_COLUMN, "quadobjvar", "qmatrixvar", "objconstant"}
"""Those that Pyomo's writers and SCIP's readers add for an objective's constant or its squares."""

# Readers take these for keywords or for the start of a number, some without a complaint.
_RESERVED = re.compile(
    r"(min|max)(imi[sz]e|imum)?$|(st|subject|such|end|free|semis?|sos|rhs|ranges|obj)$"
    r"|(bound|gen|general|int|integer|bin)s?$|binar(y|ies)$|inf|nan|e\d*$|[^a-z]"
    r"|(name|objsense|[qc]section|qcmatrix|gencons|pwlobj|scenario)$",
    re.IGNORECASE,
)


def require_format(suffix: str, linear: bool) -> None:
    """A quadratic model counts as `linear`."""
    if suffix not in COMMENT_MARKS:
        raise InputError(f"Cannot export to a file that ends in {suffix!r}. Use .lp, .mps or .nl.")
    if suffix != ".nl" and not linear:
        raise InputError(
            f"An {suffix} file holds linear and quadratic models only, and this problem is "
            "nonlinear. Write an .nl file, or use formulation 'lp' or 'milp'."
        )


def write_model(form: StandardForm, path: FilePath, header: list[str]) -> None:
    suffix = Path(path).suffix.lower()
    require_format(suffix, form.problem_class.at_most_quadratic)
    if suffix == ".mps" and form.sign < 0:
        header = [*header, "This maximisation is written as the minimisation of its negative."]
    text = _text(form, suffix)
    with replacing(path) as draft:
        draft.write_text(_with_header(text, header, suffix), encoding="utf-8")


def column_names(form: StandardForm) -> list[str]:
    """Each variable's name in an .lp or .mps file."""
    return list(map(_SafeNames(), form.variables))


def column_orders(form: StandardForm) -> list[list[str]]:
    """The columns as a reader of the .lp file numbers them, and as one of the .mps file does."""
    highs, orders = configured({"output_flag": False}), []
    with TemporaryDirectory() as folder:
        for path in (Path(folder, "model.lp"), Path(folder, "model.mps")):
            write_model(form, path, [])
            highs.readModel(str(path))
            orders.append(list(highs.getLp().col_names_))
    return orders


def _text(form: StandardForm, suffix: str) -> str:
    """The file holds the numbers that a solver is given: no huge bound, no fraction in an
    integer's bound, and nothing that is deactivated."""
    plain = form.problem_class.convex or suffix != ".nl"
    numbers, model = form.expanded() if plain else form.numbers(), form.model
    if not form.variables:
        raise InputError("The model has no variable left to decide, so there is nothing to write.")
    if fault := mismatch_anywhere(form, numbers):
        raise InputError(f"Nothing was written, since {fault}.")
    options: dict[str, Any] = {}
    if plain:
        # GLPK refuses an .mps file's section for the sense, and CBC ignores it.
        model = plain_model(numbers, 1 if suffix == ".mps" else form.sign, form.values())
        model.name = form.model.name
    if suffix != ".nl":
        safe, ours = _SafeNames(), [*model.x.values(), *model.rows.values(), model.goal]
        goal = model.goal if form.objective is None else form.objective
        theirs = [*form.variables, *form.rows, goal]
        names = {id(each): safe(own) for each, own in zip(ours, theirs, strict=True)}
        options["labeler"] = lambda each: names.get(id(each), CONSTANT_COLUMN)
    if suffix == ".mps":
        options["skip_objective_sense"] = True
    with TemporaryDirectory() as folder, PYOMO_LOCK, LoggingIntercept(StringIO(), "pyomo"):
        draft = Path(folder, f"model{suffix}")
        with plainly_named(model):
            model.write(str(draft), io_options=options, int_marker=suffix == ".mps")
        text = draft.read_text(encoding="utf-8")
    if suffix == ".mps":  # without the word, CBC reads a short line by fixed columns
        text = re.sub(r"^NAME .*", r"\g<0> FREE", text, count=1, flags=re.MULTILINE)
        text = _with_all_columns(text, numbers, column_names(form), names[id(model.goal)])
        # Pyomo bounds an integer by ±1e21, which GLPK takes literally
        text = re.sub(r"^ LI (BOUND \S+) -10E20$", r" MI \1", text, flags=re.MULTILINE)
        text = re.sub(r"^ UI (BOUND \S+) 10E20$", r" PL \1", text, flags=re.MULTILINE)
    if suffix == ".lp":  # at the start of a line, GLPK takes "g" or "maxi" for a keyword
        text = re.sub(r"^(min|max) *\n", r"\g<0> ", text, count=1, flags=re.MULTILINE)
    return text.replace(" ^ 2\n", "^2\n")  # SCIP reads a square only so


def _with_all_columns(text: str, numbers: LinearData, names: list[str], goal: str) -> str:
    """Pyomo leaves a variable that is only in products out of COLUMNS, and Gurobi refuses that."""
    if (products := numbers.without_hessian().products) is None:
        return text
    head, tail = text.split("\nRHS\n", 1)
    listed = set(re.findall(r"^ +(\S+)", head.split("\nCOLUMNS", 1)[1], re.MULTILINE))
    lines = [head]
    for j in sorted({*products.left, *products.right}):
        if names[j] not in listed:
            entry = f"     {names[j]} {goal} 0"
            marks = [f"     PRODUCT{j}{end} 'MARKER' 'INT{end}'" for end in ("ORG", "END")]
            lines += [marks[0], entry, marks[1]] if numbers.integers[j] else [entry]
    return "\n".join([*lines, "RHS", tail])


def _with_header(text: str, header: list[str], suffix: str) -> str:
    mark = COMMENT_MARKS[suffix]
    if suffix != ".nl":
        return "".join(f"{mark} {line}\n" for line in header) + text
    # An .nl file has no comment lines, but each of its ten header lines may end in a comment.
    lines = text.split("\n", 10)
    for number, comment in enumerate(header[:10]):
        lines[number] = f"{lines[number].split(mark)[0]}{mark} {comment}"
    return "\n".join(lines)


class _SafeNames:
    """Pyomo's readable names, made short, ASCII, distinct and unlike any keyword."""

    def __init__(self) -> None:
        self._readable = TextLabeler()
        self._taken = set(SOLVERS_COLUMNS)

    def __call__(self, component: Any) -> str:
        name = re.sub(r"[^A-Za-z0-9_()]", "_", self._readable(component))[:LONGEST_NAME]
        if _RESERVED.match(name):
            name = f"x_{name}"
        while name in self._taken:
            name = f"{name}_{len(self._taken)}"
        self._taken.add(name)
        return name
