"""Files that other solvers read back to the same optimum."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyomo.core.base.label import TextLabeler

from optmlm.errors import InputError
from optmlm.files import FilePath, replacing
from optmlm.formulations import ProblemClass
from optmlm.solvers.pyomo_session import PYOMO_LOCK
from optmlm.solvers.standard_form import StandardForm

COMMENT_MARKS = {".lp": "\\", ".mps": "*", ".nl": "#"}
LONGEST_NAME = 60

# Readers take these for keywords or for the start of a number, some without a complaint.
_RESERVED = re.compile(
    r"(min|max)(imi[sz]e|imum)?$|(st|subject|such|end|free|semis?|sos|rhs|ranges|obj)$"
    r"|(bound|gen|general|int|integer|bin)s?$|binar(y|ies)$|inf|nan|e\d*$|[^a-z]",
    re.IGNORECASE,
)


def write_model(form: StandardForm, path: FilePath, header: list[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in COMMENT_MARKS:
        raise InputError(f"Cannot tell a format from the name {path}. Use .lp, .mps or .nl.")
    if suffix != ".nl" and form.problem_class not in (ProblemClass.LP, ProblemClass.MILP):
        raise InputError(
            f"Cannot write {path}: an {suffix} file holds linear models only, and this one is "
            "nonlinear. Write an .nl file, or use formulation 'lp' or 'milp'."
        )
    form.numbers()  # refuses NaN and what a reader would take for infinity

    options: dict[str, Any] = {} if suffix == ".nl" else {"labeler": _SafeNames()}
    if suffix == ".mps":
        options["skip_objective_sense"] = True  # GLPK refuses the section, and CBC ignores it
    negated = suffix == ".mps" and form.sign < 0
    if negated:
        header = [*header, "This maximisation is written as the minimisation of its negative."]
    with replacing(path) as draft, PYOMO_LOCK, _negated(form.objective if negated else None):
        form.model.write(str(draft), format=suffix[1:], io_options=options)
        text = draft.read_text(encoding="utf-8")
        mark = COMMENT_MARKS[suffix]
        if suffix == ".nl":
            # An .nl file has no comment lines, but each of its ten header lines may end in one.
            first, rest = text.split("\n", 1)
            intervals = " ".join(line for line in header if "interval of" in line or "edit" in line)
            text = f"{first.split(mark)[0]}{mark} {intervals[:200]}\n{rest}"
        else:
            text = "".join(f"{mark} {line}\n" for line in header) + text
        draft.write_text(text, encoding="utf-8")


@contextmanager
def _negated(objective: Any) -> Iterator[None]:
    if objective is None:
        yield
        return
    expression, sense = objective.expr, objective.sense
    objective.expr, objective.sense = -expression, -sense
    try:
        yield
    finally:
        objective.expr, objective.sense = expression, sense


class _SafeNames:
    """Pyomo's readable names, made short, ASCII, distinct and unlike any keyword."""

    def __init__(self) -> None:
        self._readable = TextLabeler()
        self._taken: set[str] = set()

    def __call__(self, component: Any) -> str:
        name = re.sub(r"[^A-Za-z0-9_()]", "_", self._readable(component))[:LONGEST_NAME]
        if _RESERVED.match(name):
            name = f"x_{name}"
        while name in self._taken:
            name = f"{name}_{len(self._taken)}"
        self._taken.add(name)
        return name
