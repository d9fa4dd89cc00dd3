"""Files that other solvers read back to the same optimum."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyomo.core.base.label import TextLabeler

from optmlm._utils.files import FilePath, replacing
from optmlm.errors import InputError
from optmlm.solvers.adapters.pyomo_session import PYOMO_LOCK
from optmlm.solvers.compile.standard_form import StandardForm

COMMENT_MARKS = {".lp": "\\", ".mps": "*", ".nl": "#"}
LONGEST_NAME = 60

# Readers take these for keywords or for the start of a number, some without a complaint.
_RESERVED = re.compile(
    r"(min|max)(imi[sz]e|imum)?$|(st|subject|such|end|free|semis?|sos|rhs|ranges|obj)$"
    r"|(bound|gen|general|int|integer|bin)s?$|binar(y|ies)$|inf|nan|e\d*$|[^a-z]",
    re.IGNORECASE,
)


def require_format(suffix: str, linear: bool) -> None:
    if suffix not in COMMENT_MARKS:
        raise InputError(f"Cannot export to a file that ends in {suffix!r}. Use .lp, .mps or .nl.")
    if suffix != ".nl" and not linear:
        raise InputError(
            f"An {suffix} file holds linear models only, and this problem is nonlinear. "
            "Write an .nl file, or use formulation 'lp' or 'milp'."
        )


def write_model(form: StandardForm, path: FilePath, header: list[str]) -> None:
    suffix = Path(path).suffix.lower()
    require_format(suffix, form.problem_class.linear)
    form.numbers()  # refuses NaN and what a reader would take for infinity

    options: dict[str, Any] = {} if suffix == ".nl" else {"labeler": _SafeNames()}
    if suffix == ".mps":
        options["skip_objective_sense"] = True  # GLPK refuses the section, and CBC ignores it
    negated = suffix == ".mps" and form.sign < 0
    if negated:
        header = [*header, "This maximisation is written as the minimisation of its negative."]
    with TemporaryDirectory() as folder, PYOMO_LOCK, _negated(form.objective if negated else None):
        plain = Path(folder, f"model{suffix}")
        form.model.write(str(plain), io_options=options, int_marker=suffix == ".mps")
        text = plain.read_text(encoding="utf-8")
    if suffix == ".mps":  # Pyomo bounds an integer by ±1e21, which GLPK takes literally
        text = re.sub(r"^ LI (BOUND \S+) -10E20$", r" MI \1", text, flags=re.MULTILINE)
        text = re.sub(r"^ UI (BOUND \S+) 10E20$", r" PL \1", text, flags=re.MULTILINE)
    with replacing(path) as draft:
        draft.write_text(_with_header(text, header, suffix), encoding="utf-8")


def _with_header(text: str, header: list[str], suffix: str) -> str:
    mark = COMMENT_MARKS[suffix]
    if suffix != ".nl":
        return "".join(f"{mark} {line}\n" for line in header) + text
    # An .nl file has no comment lines, but each of its ten header lines may end in a comment.
    lines = text.split("\n", 10)
    for number, comment in enumerate(header[:10]):
        lines[number] = f"{lines[number].split(mark)[0]}{mark} {comment}"
    return "\n".join(lines)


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
