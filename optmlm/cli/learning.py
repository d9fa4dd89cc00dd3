"""The verbs fit, predict and evaluate."""

from pathlib import Path
from typing import Annotated

from typer import Option

from optmlm.cli import options
from optmlm.cli.console import require_solved, say, show_json, show_table
from optmlm.cli.dialect import Dialect
from optmlm.cli.saved import SavedModel
from optmlm.parallel import cluster


def fit(
    table: options.TableFile,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    target: options.Targets = None,
    ignore: options.Ignored = None,
    ids: options.Identifiers = None,
    text: options.TextColumns = None,
    weight: options.Weight = None,
    drop_incomplete: options.DropIncomplete = False,
    config: options.ConfigFile = None,
    kind: options.Kind = None,
    formulation: options.FormulationName = None,
    n_references: options.References = None,
    references: options.ReferenceRule = None,
    smoothing: options.Smoothing = None,
    metric: options.MetricName = None,
    solver: options.SolverName = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    *,
    dialect: Dialect,
) -> None:
    """Fit a model to a table, and save it."""
    from optmlm.cli import assembly
    from optmlm.cli.columns import Reader
    from optmlm.cli.output import require_writable
    from optmlm.cli.tables import Table
    from optmlm.persistence import save

    require_writable(output, table, config)
    settings = assembly.config_from(config, kind)
    model = assembly.new_estimator(
        settings,
        {"random_state": 0},
        formulation=formulation,
        n_references=n_references,
        references=references,
        smoothing=smoothing,
        metric=metric,
        solver=solver,
        n_jobs=jobs,
        random_state=seed,
    )
    reader = Reader(Table(table, dialect), drop_incomplete)
    X, y, weights = assembly.data_for(
        model, reader, settings, target=target, ignore=ignore, id=ids, text=text, weight=weight
    )
    with cluster(scheduler):
        model.fit(X, y, weights)
    # `explain` names rows of the user's table, where the dropped ones count too.
    model.reference_indices_ = X.index[model.reference_indices_].to_numpy()
    save(model, output)
    say(
        f"Wrote {output}: {settings.kind} with {model.n_references_:,} reference points, from "
        f"{len(X):,} rows of {X.shape[1]:,} features."
    )
    if settings.data.bounds:
        say("The bounds in [data] belong to the queries: pass this config to predict too.")
    if model.metric == "learned":
        heaviest = model.feature_weights_.nlargest(10).items()
        say(f"Feature weights: {', '.join(f'{name} {share:.2f}' for name, share in heaviest)}.")


def predict(
    model: options.ModelFile,
    table: options.TableFile,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")
    ] = None,
    diagnostics: Annotated[
        bool, Option("--diagnostics", help="Add each row's status, objective and interval.")
    ] = False,
    quantiles: Annotated[str | None, Option(help="Add these quantiles, such as 0.1,0.9.")] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a classifier's probabilities.")
    ] = False,
    ids: options.Identifiers = None,
    drop_incomplete: options.DropIncomplete = False,
    config: options.ConfigFile = None,
    formulation: options.FormulationName = None,
    solver: options.SolverName = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    *,
    dialect: Dialect,
) -> None:
    """Predict a table's rows. Columns are matched by name."""
    from optmlm.cli.answers import Answers
    from optmlm.cli.columns import Reader
    from optmlm.cli.output import require_writable, write_table
    from optmlm.cli.tables import Table

    require_writable(output, model, table, config)
    saved = SavedModel(model, config, formulation, solver, jobs, ids)
    reader = Reader(Table(table, dialect), drop_incomplete)
    answers = Answers(saved, reader, diagnostics, probabilities, quantiles)
    with cluster(scheduler):
        write_table(answers, output)
    require_solved(answers.statuses.elements())


def evaluate(
    table: options.TableFile,
    target: options.Targets = None,
    ignore: options.Ignored = None,
    ids: options.Identifiers = None,
    text: options.TextColumns = None,
    weight: options.Weight = None,
    drop_incomplete: options.DropIncomplete = False,
    splits: Annotated[int, Option(min=1, help="How many random splits.")] = 10,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
    config: options.ConfigFile = None,
    kind: options.Kind = None,
    formulation: options.FormulationName = None,
    n_references: options.References = None,
    references: options.ReferenceRule = None,
    smoothing: options.Smoothing = None,
    metric: options.MetricName = None,
    solver: options.SolverName = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    *,
    dialect: Dialect,
) -> None:
    """Measure test errors by the LPMLM paper's protocol.

    Each random split trains on two thirds of the rows. Without smoothing, K comes from ten-fold
    cross-validation; on a table of many thousand rows, pass `--n-references auto`.
    """
    from sklearn.base import is_classifier

    from optmlm import evaluation
    from optmlm.cli import assembly
    from optmlm.cli.columns import Reader
    from optmlm.cli.output import records, require_writable
    from optmlm.cli.tables import Table
    from optmlm.plotting.axes import picture, require_picture
    from optmlm.plotting.predictions import plot_confusion, plot_predictions

    require_writable(plot, table, config)
    require_picture(plot)
    settings = assembly.config_from(config, kind)
    model = assembly.new_estimator(
        settings,
        {},
        formulation=formulation,
        n_references=n_references,
        references=references,
        smoothing=smoothing,
        metric=metric,
        solver=solver,
        n_jobs=jobs,
    )
    chosen = n_references is not None or "n_references" in settings.arguments
    if not chosen and not model.smoothing and isinstance(model.references, str):
        model.set_params(n_references="cv")
    seed = (model.random_state or 0) if seed is None else seed
    model.set_params(random_state=None)

    reader = Reader(Table(table, dialect), drop_incomplete)
    X, y, weights = assembly.data_for(
        model, reader, settings, target=target, ignore=ignore, id=ids, text=text, weight=weight
    )
    with cluster(scheduler):
        held_out = evaluation.held_out_predictions(
            model, X, y, sample_weight=weights, n_splits=splits, seed=seed, n_jobs=model.n_jobs
        )
    scores = evaluation.score(held_out, classes=is_classifier(model))
    summary = evaluation.summarize(scores).reset_index()
    if plot is not None:
        draw = plot_confusion if is_classifier(model) else plot_predictions
        with picture(plot) as figure:
            figure.set_figwidth(5 * len(summary))
            axes = figure.subplots(1, len(summary), squeeze=False)[0]
            for ax, (name, rows) in zip(axes, held_out.groupby("target", sort=False), strict=True):
                draw(rows.actual, rows.predicted, name=name, ax=ax)
    if as_json:
        show_json({"summary": records(summary), "splits": records(scores)})
    else:
        say(f"Means over {splits} splits of {len(X):,} rows:")
        show_table(summary.columns, summary.to_numpy().tolist())
