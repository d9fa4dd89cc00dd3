"""`evaluate` for a graph: how the given labels fare when each fold of them is held out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from optmlm.cli.console import say, show_json, show_table
from optmlm.cli.flags import Evaluated, GraphFlags, given
from optmlm.cli.graph.transductions import one_source, potts_model, transduce_graph
from optmlm.cli.io.output import records, require_outputs
from optmlm.errors import InputError
from optmlm.parallel import cluster
from optmlm.plotting.axes import picture
from optmlm.plotting.graphs import plot_confidence
from optmlm.plotting.predictions import plot_confusion


def evaluate_graph(
    asked: Evaluated, flags: GraphFlags, potts: dict[str, Any], plot: Path | None, as_json: bool
) -> None:
    source = one_source(asked.table, flags.edges)
    if others := given(**vars(asked.model)).keys() - {"n_jobs"}:
        raise InputError(f"The MLM's setting {min(others)} does not apply to a graph.")
    require_outputs(source, flags.labels, flags.features, asked.config, plot=plot)
    model, data = potts_model(asked.config, **potts, n_jobs=asked.model.n_jobs)
    files = replace(flags, edge_weight=flags.edge_weight or asked.data.weight)
    data = data.overridden(**vars(asked.data) | {"weight": None})
    with cluster(asked.scheduler):
        found = transduce_graph(model, source, files, data, asked.dialect, lambda rows: None)
        found.require_convergence()
        result, tested = found.result, found.result.suspects()
    if tested.empty:
        raise InputError("No label can be held out. That takes two connected labels of a class.")
    tested = tested.assign(right=tested.label == tested.suggested)
    classes = tested.groupby("label").right.agg(held_out="size", accuracy="mean").reset_index()
    method, reason, expected = result.diagnostics.method, result.diagnostics.reason, result.accuracy
    if as_json:
        overall = {"held_out": len(tested), "accuracy": float(tested.right.mean())}
        report = {"method": method, "reason": reason, "summary": [overall]}
        show_json(
            report | {"classes": records(classes), "expected": expected and expected._asdict()}
        )
    else:
        say(f"Method: {method}. {reason}")
        rows = [*classes.to_numpy().tolist(), ["(all)", len(tested), tested.right.mean()]]
        show_table(list(classes.columns), rows)
        if expected:
            say(f"Expected accuracy on the unlabelled nodes: {expected}.")
    if plot:
        with picture(plot) as figure:
            figure.set_figwidth(10)
            left, right = figure.subplots(1, 2)
            plot_confusion(
                tested.label, tested.suggested, name=str(found.rows.columns[-1]), ax=left
            )
            plot_confidence(result, ax=right)
