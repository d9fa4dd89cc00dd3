"""The verbs fit, predict and evaluate."""

import warnings
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from optmlm.cli import options
from optmlm.cli.console import say, show_json, show_table
from optmlm.errors import SolveError, UnprovenWarning
from optmlm.parallel import cluster

if TYPE_CHECKING:
    import pandas as pd


def fit(
    table: options.TableFile,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    target: options.Targets = None,
    ignore: options.Ignored = None,
    config: options.ConfigFile = None,
    formulation: options.FormulationName = None,
    n_references: options.References = None,
    solver: options.SolverName = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header_line: options.HeaderLine = None,
) -> None:
    """Fit a model to a table, and save it."""
    from optmlm.cli import assembly
    from optmlm.cli.output import require_writable
    from optmlm.cli.tables import Dialect, Table
    from optmlm.persistence import save

    require_writable(output, table, config)
    settings = assembly.config_from(config)
    model = assembly.new_estimator(
        settings,
        {"random_state": 0},
        formulation=formulation,
        n_references=assembly.count_or_rule(n_references),
        solver=solver,
        n_jobs=jobs,
        random_state=seed,
    )
    source = Table(table, Dialect(separator, decimal, encoding, header_line))
    X, y = assembly.training_columns(source, settings, target, ignore)
    with cluster(scheduler):
        model.fit(X, y)
    save(model, output)
    say(
        f"Wrote {output}: formulation {model.formulation}, {model.n_references_:,} reference "
        f"points from {len(X):,} rows of {X.shape[1]:,} features."
    )


def predict(
    model: options.ModelFile,
    table: options.TableFile,
    output: Annotated[Path | None, Option("--output", "-o", help="A file to write.")] = None,
    diagnostics: Annotated[
        bool, Option("--diagnostics", help="Add each row's status, objective and interval.")
    ] = False,
    config: options.ConfigFile = None,
    formulation: options.FormulationName = None,
    solver: options.SolverName = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header_line: options.HeaderLine = None,
) -> None:
    """Predict a table's rows. Columns are matched by name."""
    from optmlm.cli import assembly
    from optmlm.cli.output import require_writable, write_table
    from optmlm.cli.tables import Dialect, Table

    require_writable(output, model, table, config)
    estimator = assembly.saved_estimator(model, config, formulation, solver, jobs)
    source = Table(table, Dialect(separator, decimal, encoding, header_line))
    statuses: Counter[str] = Counter()

    def answer(queries: "pd.DataFrame") -> "pd.DataFrame":
        if not diagnostics:
            return _proven_predictions(estimator, queries)
        solved = estimator.solve(queries)
        statuses.update(solved.iloc[:, len(estimator.target_names_)])
        return solved

    with cluster(scheduler):
        write_table(map(answer, assembly.queries(estimator, source)), output)
    if statuses.keys() - {"optimal", "locally_optimal"}:
        tally = ", ".join(f"{count} {status}" for status, count in statuses.items())
        raise SolveError(f"Not every row was solved: {tally}. See the status column.")


def _proven_predictions(estimator: Any, queries: "pd.DataFrame") -> "pd.DataFrame":
    """A file keeps no warning, so without a status column only proven optima are written."""
    import pandas as pd

    from optmlm.mlm.solutions import SEE_STATUS

    try:
        with warnings.catch_warnings(action="error", category=UnprovenWarning):
            return pd.DataFrame(estimator.predict(queries), columns=estimator.target_names_)
    except (SolveError, UnprovenWarning) as error:
        remedy = "Pass --diagnostics to write every row with its status."
        raise SolveError(str(error).replace(SEE_STATUS, remedy)) from error


def evaluate(
    table: options.TableFile,
    target: options.Targets = None,
    ignore: options.Ignored = None,
    splits: Annotated[int, Option(min=1, help="How many random splits.")] = 10,
    as_json: options.AsJson = False,
    config: options.ConfigFile = None,
    formulation: options.FormulationName = None,
    n_references: options.References = None,
    solver: options.SolverName = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header_line: options.HeaderLine = None,
) -> None:
    """Measure test errors by the LPMLM paper's protocol.

    Each random split trains on two thirds of the rows, with K by ten-fold cross-validation. On a
    table of many thousand rows, pass `--n-references auto`.
    """
    from optmlm import evaluation
    from optmlm.cli import assembly
    from optmlm.cli.tables import Dialect, Table

    settings = assembly.config_from(config)
    model = assembly.new_estimator(
        settings,
        {"n_references": "auto" if "references" in settings.arguments else "cv"},
        formulation=formulation,
        n_references=assembly.count_or_rule(n_references),
        solver=solver,
        n_jobs=jobs,
    )
    source = Table(table, Dialect(separator, decimal, encoding, header_line))
    X, y = assembly.training_columns(source, settings, target, ignore)
    seed = (model.random_state or 0) if seed is None else seed
    model.set_params(random_state=None)
    with cluster(scheduler):
        scores = evaluation.evaluate(model, X, y, n_splits=splits, seed=seed, n_jobs=model.n_jobs)
    summary = evaluation.summarize(scores).reset_index()
    if as_json:
        parts = {"summary": summary, "splits": scores}
        records = {name: part.replace({float("nan"): None}) for name, part in parts.items()}
        show_json({name: part.to_dict("records") for name, part in records.items()})
    else:
        say(f"Formulation {model.formulation}, means over {splits} splits of {len(X):,} rows:")
        show_table(summary.columns, summary.to_numpy().tolist())
