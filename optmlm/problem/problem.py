"""What every problem offers, whatever model it holds."""

import pickle
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm._utils.files import FilePath
from optmlm.errors import InputError
from optmlm.formulations import Model, ProblemClass
from optmlm.formulations.base import Algebra
from optmlm.problem.pickling import pickled
from optmlm.results import Result
from optmlm.solvers import SolverConfig, solve
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.form_solving import form_of

if TYPE_CHECKING:
    import pandas as pd

    from optmlm.problem.printing import Listing


class Problem:
    """Any Pyomo model, to print, write, solve and explain.

    `print` shows its algebra, and so does a notebook.

    Args:
        model: A ConcreteModel. It is not copied, so later edits count. A subclass passes none,
            and builds its own when that is first needed.

    Examples:
        >>> import pyomo.environ as pyo
        >>> from optmlm import Problem
        >>> m = pyo.ConcreteModel("workshop")
        >>> m.chairs = pyo.Var(bounds=(0, None))
        >>> m.profit = pyo.Objective(expr=30 * m.chairs, sense=pyo.maximize)
        >>> m.wood = pyo.Constraint(expr=2 * m.chairs <= 8)
        >>> problem = Problem(m)
        >>> print(problem)
        workshop: LP with 1 variable and 1 constraint
        <BLANKLINE>
        maximise    30 chairs            profit
        subject to  2 chairs <= 8        wood
        where       chairs in [0, inf]
        >>> problem.solve().values
        {'chairs': 4.0}
        >>> problem.explain()[["slack", "binding", "dual"]]
                    slack  binding  dual
        constraint
        wood          0.0     True  15.0
    """

    def __init__(self, model: Model = None) -> None:
        if model is not None or type(self) is Problem:
            from optmlm.solvers.compile.components import require_concrete

            require_concrete(model)
            vars(self)["model"] = model

    def _build(self) -> Model:
        return vars(self)["model"]

    def _title(self) -> str:
        name = self.model.name
        return "Model" if name == "unknown" else " ".join(name.strip("'").split())

    def _algebra(self) -> Mapping[str, Algebra]:
        return {}

    def _header(self) -> list[str]:
        """Make the model ready for export, and give the file's comment lines."""
        return ["Written by optmlm."]

    def solve(self, solver: str | SolverConfig | None = None) -> Result:
        """Solve the model as it now stands, as `optmlm.solve` does.

        Args:
            solver: A solver's name, or a `SolverConfig`. The default is the first installed solver
                that can take the model.

        Returns:
            The status and, if there is a point, the values, which are also loaded into the model.
        """
        return solve(self.model, solver or "auto")

    def explain(self, result: Result | None = None) -> "pd.DataFrame":
        """Find which constraints hold a solution in place, and what each one costs.

        Args:
            result: What `solve` returned. Without it, the problem is solved first.

        Returns:
            A table with a row for each constraint, by name. Its columns are `lower`, `activity`,
                `upper`, `slack`, `binding` and `dual`. With integer variables, the duals are those
                of the model with the integers fixed. The table's `attrs` hold the status, the
                objective, and the variables' values and reduced costs.

        Raises:
            SolveError: The result has no point.
        """
        from optmlm.problem.explanation import explain_rows

        result = self._solved(result)
        return explain_rows(self._form(), result)

    def read_solution(self, path: FilePath) -> Result:
        """Read what an outside solver made of our .lp or .mps file, and check it.

        Args:
            path: A solution file of HiGHS, CBC, SCIP, Gurobi or GLPK.

        Returns:
            The result under the model's own names. A feasible point is also loaded into the
            model; any other gives `failed`, with the row that it violates.
        """
        from optmlm.problem.read_back import read_solution

        return read_solution(form_of(self._form().model), path)

    def _solved(self, result: Result | None) -> Result:
        if not isinstance(result, Result | None):
            raise InputError(f"explain takes a result of this problem's solve, not {result!r}.")
        return result or self.solve()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"model": pickled(self.model)} if self.taken else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state.get("model"), bytes):
            vars(self)["model"] = pickle.loads(state["model"])

    def _warn_of_scaling(self) -> None:
        """Called when the model leaves our hands."""
        return None

    @cached_property
    def model(self) -> Model:
        """A plain Pyomo ConcreteModel, in the user's units. `solve` and `write` honour edits."""
        self._warn_of_scaling()
        return self._build()

    @property
    def taken(self) -> bool:
        """Whether you have asked for `model`. From then on, it counts as edited."""
        return "model" in vars(self)

    def _form(self) -> StandardForm:
        return StandardForm(self.model if self.taken else self._build())

    def _listing(self, rows: bool) -> "Listing":
        from optmlm.problem.printing import Listing

        original = self._build() if self.taken else None
        return Listing(self._title(), self._form(), self._algebra(), original, rows)

    def text(self, rows: bool = False) -> str:
        """The problem's class, size and algebra, as `print` shows them.

        Args:
            rows: Whether to list every constraint with its numbers. Otherwise a family of
                constraints is given by its formula, or by its first few rows.

        Returns:
            A heading, and then the objective, the constraints and the variables, a line each.
        """
        return self._listing(rows).text()

    def latex(self, rows: bool = False) -> str:
        """The problem's algebra in LaTeX.

        Args:
            rows: Whether to list every constraint with its numbers.

        Returns:
            An `aligned` environment, for use in display mathematics.
        """
        return self._listing(rows).latex()

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<Problem: {self._title()}>"

    def _repr_html_(self) -> str:
        return self._listing(rows=False).html()

    def _repr_markdown_(self) -> str:
        listing = self._listing(rows=False)
        return f"{listing.heading}\n\n$$\n{listing.latex()}\n$$"

    def matrices(self) -> tuple[Floats, Any, Floats]:
        """The LP as arrays: minimise c'p subject to Ap ≥ b, with p free.

        Rows and columns are in the order of their declaration: p = [w, z, y] for the LPMLM. An
        equality gives two rows, and bounds on variables give rows after all others.

        Returns:
            The vector c, the sparse matrix A and the vector b.

        Raises:
            InputError: The problem is not an LP.

        Examples:
            >>> from optmlm import multilateration
            >>> c, A, b = multilateration([0, 10], [4, 6]).matrices()
            >>> c.tolist(), A.shape
            ([1.0, 1.0, 0.0, 0.0, 0.0], (8, 5))
        """
        form = self._form()
        if form.problem_class is not ProblemClass.LP:
            raise InputError(
                f"Only an LP is min c'p subject to Ap >= b, and this problem's class is "
                f"{form.problem_class}. Use formulation 'lp' or relax=True, or export by write()."
            )
        numbers = form.numbers()
        rows = sparse.vstack([numbers.matrix, sparse.eye_array(len(numbers.cost))], format="csr")
        lower = np.concatenate([numbers.row_lower, numbers.lower])
        upper = np.concatenate([numbers.row_upper, numbers.upper])
        sides = np.column_stack([lower, -upper])
        row, side = np.nonzero(np.isfinite(sides))
        matrix = sparse.csr_array(sparse.diags_array(1.0 - 2 * side) @ rows[row])
        matrix.sort_indices()
        return numbers.cost, matrix, sides[row, side] + 0.0

    def write(self, path: FilePath) -> None:
        """Write the problem, with your edits, for another solver to read.

        Args:
            path: The file. Its extension picks the format: .lp or .mps for a linear or a
                quadratic model, and .nl for any model.
        """
        from optmlm.problem.export import write_model

        header = self._header()
        write_model(self._form(), path, header)
        if not self.taken:
            self._warn_of_scaling()
