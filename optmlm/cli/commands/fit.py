from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from optmlm.cli import flags
from optmlm.cli.console import say
from optmlm.parallel import cluster


def fit(
    training: flags.Training,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
) -> None:
    """Fit a model to a table, and save it."""
    from optmlm.cli.io.output import require_writable
    from optmlm.cli.training import data_for, new_estimator
    from optmlm.persistence import save

    require_writable(output, training.table, training.config)
    model, config = new_estimator(training, random_state=0)
    X, y, weights, groups = data_for(model, training, config)
    with cluster(training.scheduler):
        model.fit(X, y, weights, groups)
    # `explain` names rows of the user's table, where the dropped ones count too.
    rows = X.index[model.fitted_.reference_indices].to_numpy()
    model.fitted_ = replace(model.fitted_, reference_indices=rows)
    save(model, output)
    say(model.fitted_.preprocessor.summary())
    say(
        f"Wrote {output}: {config.kind} with {len(rows):,} reference points, from "
        f"{len(X):,} rows of {X.shape[1]:,} features."
    )
    if config.data.bounds:
        say("The bounds in [data] belong to the queries: pass this config to predict too.")
    if model.metric not in ("euclidean", "cityblock"):
        heaviest = model.feature_weights_.nlargest(10).items()
        say(f"Feature weights: {', '.join(f'{name} {share:.2f}' for name, share in heaviest)}.")
