"""Which solver to use, and its limits and options."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from optmlm._utils.arrays import is_number, is_whole
from optmlm._utils.records import saved_as
from optmlm.errors import InputError

OWN_METHOD = "builtin"
"""The name under which a problem may offer an exact method of its own."""


@saved_as("solver")
@dataclass(frozen=True)
class SolverConfig:
    """A solver's name, the limits that mean the same on every solver, and native options.

    Pass one wherever a solver's name is taken.

    Attributes:
        name: "highs", "ipopt", "glpk", "cbc", "scip", "gurobi", another name that Pyomo knows or,
            for a prediction, "builtin". "auto" takes the first that is installed and able.
        time_limit: Seconds for one problem, tie-breaks included.
        rel_gap: A search over integers may stop when the bound is within this share of the
            objective. Without a gap, a MILP is solved exactly.
        abs_gap: The same, in the units of your objective.
        threads: How many threads the solver may use.
        options: The named solver's own options, `{"presolve": "off"}`, or a table for each solver,
            `{"highs": {...}, "ipopt": {...}}`, of which only the chosen solver's applies.

    Examples:
        >>> from optmlm import SolverConfig, multilateration
        >>> config = SolverConfig("highs", time_limit=60, options={"presolve": "off"})
        >>> print(multilateration([0, 10], [4, 6]).solve(config).status)
        optimal
        >>> config.options_for("highs"), config.named("cbc").options_for("cbc")
        ({'presolve': 'off'}, {})
    """

    name: str = "auto"
    time_limit: float | None = None
    rel_gap: float | None = None
    abs_gap: float | None = None
    threads: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError(f"A solver is a name or a SolverConfig, not {self.name!r}.")
        for setting in ("time_limit", "rel_gap", "abs_gap"):
            value = getattr(self, setting)
            if value is not None and not (is_number(value) and 0 <= value < math.inf):
                raise InputError(f"{setting} must be a finite number, 0 or more, not {value!r}.")
        if self.threads is not None and not (is_whole(self.threads) and self.threads > 0):
            raise InputError(f"threads must be a whole number, 1 or more, not {self.threads!r}.")
        if not isinstance(self.options, Mapping):
            raise InputError(f"options must map names to values, not {self.options!r}.")

        tables = {k: dict(v) for k, v in self.options.items() if isinstance(v, Mapping)}
        loose = {str(k): v for k, v in self.options.items() if k not in tables}
        if loose and self.name == "auto":
            raise InputError(
                f"Option {next(iter(loose))!r} belongs to no solver. Name the solver, or put "
                "the option in that solver's own table."
            )
        if loose:
            tables[self.name] = tables.get(self.name, {}) | loose
        object.__setattr__(self, "options", tables)

    @classmethod
    def of(cls, solver: "str | SolverConfig") -> "SolverConfig":
        """Take a solver in either of the forms that optmlm accepts.

        Args:
            solver: A name, or a config.

        Returns:
            The config itself, or one with that name and no limits.
        """
        return solver if isinstance(solver, SolverConfig) else cls(solver)

    def named(self, name: str) -> "SolverConfig":
        """Keep the limits and the tables of options, and change the solver.

        Args:
            name: The other solver's name.

        Returns:
            A new config.
        """
        return replace(self, name=name)

    def options_for(self, solver: str) -> dict[str, Any]:
        """Look up one solver's native options.

        Args:
            solver: The solver's name.

        Returns:
            A copy of its table, which is empty if it has none.
        """
        return dict(self.options.get(solver, {}))


@dataclass(frozen=True)
class SolveOptions:
    """All that an adapter is told about one solve. `solve` makes it from its arguments.

    Attributes:
        config: The solver, its limits and its options.
        break_ties: Whether to go on and choose among equal optima.
        details: Whether to spend time on the log, and on ends of intervals that no tie-break needs.
        warm_start: Whether a search over integers starts from the variables' present values.
        stop_on_interrupt: Whether Ctrl-C gives `limit_reached` instead of raising.
        find_conflict: Whether to search an infeasible model for the constraints that clash.
        heuristics: Whether a search over integers looks for good points by heuristics. With a good
            start, HiGHS would spend most of its time in looking for a point like it.
        plain_branching: Whether it goes without strong branching, and without cuts at its nodes.
        branch_early: Whether it spends little on presolving, cuts and trial branches. They cost
            more than they save where the binaries are those of trees or of ReLU units.
    """

    config: SolverConfig
    break_ties: bool = True
    details: bool = True
    _: KW_ONLY
    warm_start: bool = False
    stop_on_interrupt: bool = False
    find_conflict: bool = True
    heuristics: bool = True
    plain_branching: bool = False
    branch_early: bool = False
