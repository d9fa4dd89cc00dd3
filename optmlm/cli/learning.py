"""The verbs fit, predict and evaluate."""

from pathlib import Path
from typing import Annotated

from typer import Option

from optmlm.cli import options
from optmlm.cli.console import require_solved, say, show_json, show_table
from optmlm.cli.saved import SavedModel
from optmlm.parallel import cluster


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
    from optmlm.cli.answers import Answers
    from optmlm.cli.output import require_writable, write_table
    from optmlm.cli.tables import Dialect, Table

    require_writable(output, model, table, config)
    saved = SavedModel(model, config, formulation, solver, jobs)
    source = Table(table, Dialect(separator, decimal, encoding, header_line))
    answers = Answers(saved, source, diagnostics)
    with cluster(scheduler):
        write_table(map(answers.to, source.chunks()), output)
    require_solved(answers.statuses.elements())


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
    from optmlm.cli.output import records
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
        show_json({"summary": records(summary), "splits": records(scores)})
    else:
        say(f"Formulation {model.formulation}, means over {splits} splits of {len(X):,} rows:")
        show_table(summary.columns, summary.to_numpy().tolist())
