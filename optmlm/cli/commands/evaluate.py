from typing import Annotated, Any

from typer import Option

from optmlm.cli import flags
from optmlm.cli.console import say, show_json, show_table
from optmlm.cli.flags import refuse
from optmlm.parallel import cluster

SPLITS = 10


def evaluate(
    training: flags.Evaluated,
    network: flags.GraphFlags,
    unlabelled: flags.Unlabelled = None,
    method: flags.GraphMethod = None,
    splits: Annotated[
        int | None, Option(min=1, help=f"How many random splits of a table. Default: {SPLITS}.")
    ] = None,
    plot: flags.Plot = None,
    as_json: flags.AsJson = False,
) -> None:
    """Measure test errors and the intervals' coverage, by the LPMLM paper's protocol.

    Each random split trains on two thirds of the rows, or with `--group` of the groups. Without
    smoothing, K comes from ten-fold cross-validation; on a table of many thousand rows, pass
    `--n-references auto`.

    For a graph, the given labels are held out in folds, and the accuracy on the rest is estimated.
    """
    from sklearn.base import is_classifier

    from optmlm import evaluation
    from optmlm.cli.graph.graph_files import is_graph_file
    from optmlm.cli.io.output import records, require_outputs
    from optmlm.cli.training import data_for, new_estimator
    from optmlm.plotting.axes import picture
    from optmlm.preprocessing import Preprocessor, Target

    potts = {"unlabelled": unlabelled, "method": method}
    if network.edges or training.table is None or is_graph_file(training.table):
        from optmlm.cli.graph.evaluation import evaluate_graph

        refuse("applies to a table, and not to a graph", group=training.group)
        refuse("applies to a table. A graph's labels are each held out once", splits=splits)
        return evaluate_graph(training, network, potts, plot, as_json)
    refuse("applies to a graph, and not to a table", **vars(network), **potts)
    require_outputs(training.table, training.config, plot=plot)
    model, config = new_estimator(training)
    chosen = training.model.n_references is not None or "n_references" in config.arguments
    if not chosen and not model.smoothing and isinstance(model.references, str):
        model.set_params(n_references="cv")
    seed, splits = model.random_state or 0, splits or SPLITS
    model.set_params(random_state=None)

    X, y, weights, groups = data_for(model, training, config)
    preprocessor = Preprocessor.learn(X, Target(y, weights, is_classifier(model)))[0]
    if not preprocessor.plain:
        say(preprocessor.summary())
    with cluster(training.scheduler):
        held_out = evaluation.held_out_predictions(
            model,
            X,
            y,
            sample_weight=weights,
            groups=groups,
            n_splits=splits,
            seed=seed,
            n_jobs=model.n_jobs,
        )
    scores = evaluation.score(held_out, classes=is_classifier(model))
    summary = evaluation.summarize(scores).reset_index()
    if as_json:
        show_json({"summary": records(summary), "splits": records(scores)})
    else:
        say(f"Means over {splits} splits of {len(X):,} rows:")
        show_table(summary.columns, summary.to_numpy().tolist())
    if plot is not None:
        with picture(plot) as figure:
            _draw(figure, held_out, is_classifier(model))


def _draw(figure: Any, held_out: Any, classes: bool) -> None:
    """A row of panels a target: how near the predictions come, and how honest their doubt is."""
    from optmlm.evaluation import coverage
    from optmlm.plotting import predictions as plots

    targets = held_out.groupby("target", sort=False)
    figure.set_size_inches(10, 4.5 * len(targets))
    panels = figure.subplots(len(targets), 2, squeeze=False)
    for (left, right), (name, rows) in zip(panels, targets, strict=True):
        if classes:
            plots.plot_confusion(rows.actual, rows.predicted, name=name, ax=left)
            plots.plot_reliability(rows.confidence, rows.actual == rows.predicted, ax=right)
        else:
            plots.plot_predictions(rows.actual, rows.predicted, name=name, ax=left)
            plots.plot_coverage(coverage(rows), ax=right)
