"""The runs so far, perhaps none, read together with a plan that may reach beyond them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, is_number
from optmlm.decision.experiments.space import Space, total
from optmlm.decision.plan import Plan, read_plan
from optmlm.decision.plan.columns import spelling
from optmlm.decision.plan.parts import Factor, Requirement, Term
from optmlm.decision.plan.relations import relations_in
from optmlm.decision.plan.rows import Rows
from optmlm.decision.plan.terms import factors_in
from optmlm.errors import InputError, unknown
from optmlm.preprocessing import folded
from optmlm.preprocessing.categories import codes_among
from optmlm.preprocessing.kinds import kind_of, named_like_id

FAILED = "failed"
ROUNDED = 0.02
"""A past run whose shares miss their sum by no more of it still counts."""
EXACTLY = 0.1
"""An outcome that is to equal a value may miss it by this share of its deviation among the runs."""
FORECASTS, CHANCE = ("predicted_{}", "{}_lower90", "{}_upper90"), "chance_of_best"
RUN_NUMBER = re.compile(r"(run|trial|experiment)( ?(no|nr|number|#)\.?)?|no\.|nr\.?|#")


@dataclass(frozen=True, eq=False)
class History:
    space: Space
    points: Floats
    outcomes: dict[Factor, Floats]
    """NaN where a run is under way, or has failed."""
    failed: Any

    def __str__(self) -> str:
        done = np.isfinite([*self.outcomes.values()]).any(axis=0) & ~self.failed
        counts = done.sum(), self.failed.sum(), (~done & ~self.failed).sum()
        return "Runs so far: {:,} measured, {:,} failed and {:,} under way".format(*counts)

    @property
    def cells(self) -> dict[Factor, Floats]:
        return self.space.cells(self.points) | self.outcomes

    def limits(self, demand: Requirement) -> tuple[float, float]:
        """With room for rounding. No measurement is exact, so one that is to be has more."""
        (low, high), values = demand.limits, total(demand.terms, self.cells)
        slack = 1e-6 * max(np.nanmax(np.abs(values), initial=0), 1e-9)
        if low == high and not self.split(demand.terms)[0]:
            slack += ROUNDED * abs(low)
        elif low == high and np.isfinite(values).any():
            slack += EXACTLY * np.nanstd(values)
        return low - slack, high + slack

    def objectives(self) -> Floats:
        """Each run's, or NaN unless it has met the requirements."""
        plan, met = self.space.plan, ~self.failed
        for each in (each for each in plan.requirements if each.over == "each"):
            (low, high), values = self.limits(each), total(each.terms, self.cells)
            met &= (low <= values) & (values <= high)
        return np.where(met, total(plan.objective, self.cells), np.nan)

    def split(self, terms: tuple[Term, ...]) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
        """Those with an outcome in them, and those of inputs alone."""
        uncertain = tuple(term for term in terms if self.outcomes.keys() & term.factors)
        return uncertain, tuple(term for term in terms if term not in uncertain)


def named_rows(table: pd.DataFrame, source: str) -> Rows:
    rows = Rows(table.reset_index(drop=True) if table.index.has_duplicates else table)
    rows.source = source
    return rows


def names_in(decide: Mapping[str, Any]) -> list[str]:
    """Of the inputs that a plan lists."""
    return list(map(str, decide["inputs"])) if isinstance(decide.get("inputs"), Mapping) else []


def names_runs(name: str, columns: list[pd.Series]) -> bool:
    """Whether it is an id. A catalyst_id is none, since its values come again."""
    named = named_like_id(name) or bool(RUN_NUMBER.fullmatch(folded(name)))
    return named and all(c[c.notna() & (c != "")].is_unique for c in columns)


def forecasts_among(names: Collection[str], outcomes: Collection[str]) -> list[str]:
    """The columns that `suggest` adds, which often stay when its runs join the others."""
    own = [form.format(outcome) for form in (*FORECASTS, CHANCE) for outcome in outcomes]
    return [name for name in names if spelling(name, own)]


def read_history(X: Any, y: Any, decide: Any, candidates: Any) -> History:
    if not isinstance(decide, Mapping):
        raise InputError("plan must be a dictionary, such as {'maximize': {'yield': 1}}.")
    if not all(each is None or isinstance(each, pd.DataFrame) for each in (X, candidates)):
        raise InputError("X and candidates must be DataFrames, or None.")
    X = pd.DataFrame() if X is None else X.rename(columns=str)
    pool = pd.DataFrame() if candidates is None else candidates.rename(columns=str)
    if candidates is not None and pool.empty:
        raise InputError("candidates has no rows.")
    limits = decide["inputs"] if names_in(decide) else {}
    names = list(X) or list(pool) or names_in(decide)
    if not names:
        raise InputError("With no runs yet, list each input's limits or values in the plan.")
    y = _outcomes(y, X, [f.name for f in factors_in(decide, names) if not spelling(f.name, names)])
    if twice := [
        name for table in (X, pool, y) for name in table.columns[table.columns.duplicated()]
    ]:
        raise InputError(f"Two columns are named {twice[0]!r}. Rename one.")
    if not len(X.columns):
        names = [name for name in names if not spelling(name, list(y))]
    forecasts = forecasts_among(names, list(y))
    names = [name for name in names if name not in forecasts or spelling(name, names_in(decide))]
    for name in (name for name in limits if not spelling(str(name), [*names, *y])):
        raise unknown("input", name, names, " in [decide.inputs]")
    rules = {spelling(str(name), names): rule for name, rule in limits.items()}
    cells = {name: _cells(name, rules.get(name), pool, X) for name in names}
    space = Space(_plan(decide, cells, list(y)))
    if not isinstance(keeps := decide.get("relations", True), bool):
        raise InputError(f"relations in [decide] is true or false, not {keeps!r}.")
    for name in (*space.plan.numbers, *space.plan.texts) if len(pool) else ():
        if name not in pool:
            raise InputError(f"The candidates have no column named {name!r}.")
    if not len(X):
        nothing = np.empty(0)
        points = np.empty((0, len(space.factors)))
        return History(space, points, dict.fromkeys(map(Factor, y), nothing), nothing > 0)
    marks = y.astype(object).map(lambda cell: isinstance(cell, str) and folded(cell) == FAILED)
    rows = named_rows(y.astype(object).mask(marks), "The runs")
    outcomes = {Factor(name): rows.read(name, may_be_empty=True).to_numpy() for name in y}
    points = space.points(named_rows(X, "The runs"))
    if keeps and candidates is None and space.ranges:
        space = Space(_with_sums(space.plan, points[:, space.numbers]))
    return History(space, points, outcomes, marks.any(axis=1).to_numpy())


def _with_sums(plan: Plan, numbers: Floats) -> Plan:
    """Shares that add up in every run go on doing so. Any other equation among a few runs is more
    likely to come from their design, which the next ones should break."""
    stated = [{t.name for t in each.terms} for each in plan.requirements if "equals" in each.sides]
    sums = tuple(
        each
        for each in relations_in(pd.DataFrame(numbers, columns=list(plan.numbers)))
        if {term.weight for term in each.terms} == {1}
        and each.sides["equals"]
        and any(map(plan.is_open, names := {term.name for term in each.terms}))
        and not any(names & own for own in stated)
    )
    return replace(plan, requirements=plan.requirements + sums)


def _outcomes(y: Any, X: pd.DataFrame, named: list[str]) -> pd.DataFrame:
    """Where y has no names, it takes those that the plan uses and that are no inputs."""
    named = list(dict.fromkeys(named))
    if y is None or not len(y):
        own = list(y) if isinstance(y, pd.DataFrame) else []
        y = pd.DataFrame(np.nan, X.index if y is None else [], own or named)
    elif not isinstance(y, pd.DataFrame) and getattr(y, "name", None) is None:
        if np.ndim(y) != 1 or len(named) != 1:
            raise InputError("A plan names its targets, so y must be a named Series or DataFrame.")
        y = pd.Series(y, name=named[0])
    if len(y := pd.DataFrame(y).rename(columns=str)) != len(X):
        raise InputError(f"X has {len(X):,} rows and y has {len(y):,}. A run under way needs NaN.")
    if not len(y.columns):
        raise InputError("The plan names no outcome, so there is nothing to learn from a run.")
    return y


def _cells(name: str, rule: Any, pool: pd.DataFrame, X: pd.DataFrame) -> pd.Series:
    """All that an input has been, or may be."""
    if isinstance(rule, Mapping):
        ends = [rule[key] for key in ("min", "max") if is_number(rule.get(key))]
        rule = rule.get("values", rule.get("value"))
    else:
        ends = []
    listed = list(rule) if isinstance(rule, list | tuple) else [] if rule is None else [rule]
    own = [table[name] for table in (pool, X) if name in table]
    if rule is None and not ends and names_runs(name, own):
        return pd.Series([np.nan])
    declared = [list(c.cat.categories) for c in own if isinstance(c.dtype, pd.CategoricalDtype)]
    parts = [listed, *(cells.dropna().tolist() for cells in own), *declared]
    if not any(parts) and len(ends) < 2:
        if not len(X):
            raise InputError(f"With no runs yet, {name!r} needs min and max, or values.")
        return pd.Series([np.nan])
    # The plan's values stand twice, or a long list of them would look like an id.
    cells = pd.Series([cell for part in (ends, listed, *parts) for cell in part], name=name)
    kind = kind_of(cells)
    if kind == "id" and not listed:
        return pd.Series([np.nan])
    if kind not in ("category", "id") and not declared:
        return cells
    levels: dict[str, Any] = {}
    for part in parts:
        values = [v.strip() if isinstance(v, str) else v for v in dict.fromkeys(part)]
        codes = codes_among(list(levels), pd.Series(values, dtype=object))
        levels |= {str(v): v for v, code in zip(values, codes, strict=True) if code < 0 and v != ""}
    return pd.Series(2 * list(levels.values()), dtype="category")


def _plan(decide: Mapping[str, Any], cells: dict[str, pd.Series], targets: list[str]) -> Plan:
    """It is read against a table that has every value, for the rows of a batch."""
    decide = {key: value for key, value in decide.items() if key != "within"}  # runs must explore
    rows = np.arange(max(map(len, cells.values())))
    table = pd.DataFrame({n: own.iloc[rows % len(own)].set_axis(rows) for n, own in cells.items()})
    outcomes = pd.DataFrame(0.0, rows, targets)
    plan = read_plan(decide | {"relations": False}, table, outcomes, pd.DataFrame(index=[0]))
    if plan.classes:
        raise InputError(f"suggest needs outcomes that are numbers. A run may be {FAILED!r}.")
    for each in plan.requirements:
        if each.over == "total" and any(f.name in targets for t in each.terms for f in t.factors):
            raise InputError(f"{each.name} is a total over the batch, so it takes only inputs.")
    return replace(plan, rows=None)
