from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from optmlm.cli import flags
from optmlm.cli.console import say
from optmlm.errors import InputError
from optmlm.parallel import cluster


def locate(
    *,
    ranges: Annotated[
        Path, Argument(metavar="RANGES", help="A column an anchor, or columns tag,anchor,range.")
    ],
    anchors: Annotated[Path, Option(help="A table anchor,x,y[,z][,sigma].")],
    sigma: Annotated[float | None, Option(help="The ranges' noise. Default: estimated.")] = None,
    loss: Annotated[str, Option(help="robust, squared or absolute.")] = "robust",
    bound: Annotated[
        list[str] | None,
        Option(metavar="AXIS=LOW:HIGH", help="A limit. May be repeated."),
    ] = None,
    height: Annotated[float | None, Option(help="The tags' known third coordinate.")] = None,
    ids: flags.Identifiers = None,
    ignore: Annotated[list[str] | None, Option(help="A column to skip. May be repeated.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")
    ] = None,
    plot: flags.Plot = None,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    dialect: flags.Dialect,
    anchors_dialect: Annotated[flags.Dialect, flags.Own("anchors", without=("date_order",))],
) -> None:
    """Find tags from their measured ranges to anchors, which are matched by name.

    An empty cell is a lost range. Only a row with the status 'ok' is a fix.
    """
    import numpy as np

    from optmlm import positioning
    from optmlm.cli.io import output as out
    from optmlm.cli.io.tables import Role, Table, read_ahead
    from optmlm.cli.positioning.anchors import read_anchors
    from optmlm.cli.positioning.ranges import read_ranges
    from optmlm.plotting.axes import picture
    from optmlm.plotting.positions import plot_positions

    out.require_outputs(ranges, anchors, tables=[output], plot=plot)
    places, noise = read_anchors(Table(anchors, anchors_dialect, Role("--anchors-", ["anchors"])))
    bounds = _bounds(bound, height, list(places.columns), anchors)
    table = Table(ranges, dialect, Role(sheets=["ranges"]))
    statuses: Counter[str] = Counter()
    first: list[positioning.Fixes] = []

    def located() -> Iterator[Any]:
        known = noise if sigma is None else np.full_like(noise, sigma)
        chunks = read_ranges(table, places.index, ids or [], ignore or [])
        if out.is_file(output):  # a pipe gets each chunk as soon as it is done
            chunks = read_ahead(chunks, lambda chunk: out.require_cells(chunk.ids, [], output))
        for chunk in chunks:
            given = known if sigma is not None else chunk.sigma_or(known)
            fixes = positioning.locate(places, chunk.ranges, given, loss, bounds, n_jobs=jobs)
            if not first:  # its estimate serves the rest, so that a short last chunk is no worse
                first.append(fixes)
                known = _with_estimates(known, given, fixes)
            statuses.update(fixes.status)
            found = fixes.to_frame().set_axis(chunk.ids.index)
            out.require_cells(chunk.ids, list(found.columns), output)
            yield chunk.ids.join(found)

    with cluster(scheduler):
        out.write_table(located(), output)
    tally = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    caution = " Only 'ok' is a fix: see the status column." * (set(statuses) != {"ok"})
    say(f"{statuses.total():,} tag(s): {tally}.{caution}")
    if plot:
        if len(first[0]) < statuses.total():
            say(f"{plot} is drawn from the first {len(first[0]):,} tags.")
        with picture(plot) as figure:
            plot_positions(first[0], ax=figure.subplots())


def _with_estimates(known: Any, given: Any, fixes: Any) -> Any:
    """Each anchor's σ, as known or as estimated, which is said."""
    import numpy as np

    estimated = np.isnan(given) & ~np.isnan(fixes.survey.ranges)
    values = fixes.sigma[estimated]
    if np.isnan(values).any():
        say("Warning: no range is to spare, so the noise is unknown. Pass --sigma.")
    elif len(values):
        span = " to ".join(dict.fromkeys(f"{each:.3g}" for each in (values.min(), values.max())))
        say(f"The ranges' noise is estimated at {span}. If you know it, pass --sigma.")
    return np.where(
        np.isnan(known), np.fmax.reduce(np.where(estimated, fixes.sigma, np.nan)), known
    )


def _sides(text: str) -> tuple[float | None, float | None]:
    pair = [float(side) if side.strip() else None for side in text.split(":")]
    low, high = pair * 2 if len(pair) == 1 else pair
    return low, high


def _bounds(texts: list[str] | None, height: float | None, axes: list[str], source: Path) -> Any:
    given = flags.by_name("--bound", texts, _sides, "AXIS=LOW:HIGH, like x=0:20") or {}
    spelling = {axis.casefold(): axis for axis in axes}
    bounds = {spelling.get(name.casefold(), name): sides for name, sides in given.items()}
    if height is not None:
        if len(axes) < 3:
            raise InputError(
                f"--height needs three dimensions, and the anchors in {source} have two. Add a "
                "column z with their heights."
            )
        if axes[2] in bounds:
            raise InputError(f"--height and --bound both limit {axes[2]!r}. Give one of them.")
        bounds[axes[2]] = height
    return bounds
