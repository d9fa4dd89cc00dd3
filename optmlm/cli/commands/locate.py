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
    known: Annotated[Path | None, Option(help="A table tag,x,y[,z] of surveyed tags.")] = None,
    offsets: Annotated[
        str, Option(help="The anchors' constant errors: auto, a number, or a table anchor,offset.")
    ] = "auto",
    save_offsets: Annotated[Path | None, Option(help="A table for a later --offsets.")] = None,
    window: Annotated[
        float | None, Option(help="The longest round of ranges, in seconds. Default: from the log.")
    ] = None,
    unit: Annotated[
        str | None, Option(help="The unit of the lengths whose header names none, such as mm.")
    ] = None,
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
    known_dialect: Annotated[flags.Dialect, flags.Own("known", without=("date_order",))],
    offsets_dialect: Annotated[flags.Dialect, flags.Own("offsets", without=("date_order",))],
) -> None:
    """Find tags from their measured ranges to anchors, which are matched by name.

    An empty cell is a lost range. Only a row with the status 'ok' is a fix.
    """
    import numpy as np

    from optmlm import positioning
    from optmlm.cli.io import output as out
    from optmlm.cli.io.tables import Role, Table, read_ahead
    from optmlm.cli.positioning.anchors import read_anchors
    from optmlm.cli.positioning.calibration import Sample, Surveyed, read_offsets
    from optmlm.cli.positioning.ranges import RangeChunk, read_ranges
    from optmlm.plotting.axes import picture
    from optmlm.plotting.positions import plot_positions

    given = _offsets(offsets)
    saved = given if isinstance(given, Path) else None
    out.require_outputs(ranges, anchors, known, saved, tables=[output, save_offsets], plot=plot)
    layout = Table(anchors, anchors_dialect, Role("--anchors-", ["anchors"]))
    places, noise, lengths = read_anchors(layout, unit)
    bounds = _bounds(bound, height, list(places.columns), anchors)
    free = [i for i, axis in enumerate(places.columns) if not _is_fixed(bounds.get(axis))]
    if saved:
        given = read_offsets(
            Table(saved, offsets_dialect, Role("--offsets-")), places.index, lengths
        )
    survey = known and Surveyed(
        Table(known, known_dialect, Role("--known-", ["known"])), lengths, free
    )
    table = Table(ranges, dialect, Role(sheets=["ranges"]))
    statuses: Counter[str] = Counter()
    first: list[positioning.Fixes] = []
    sample = Sample()

    def solved(values: Any, own: Any, surveyed: Any) -> positioning.Fixes:
        """The first call calibrates, and the others follow it."""
        own = np.where(np.isnan(own), noise, own) if sigma is None else sigma
        more = {"offsets": first[0].calibration} if first else {"offsets": given, "known": surveyed}
        fixes = positioning.locate(places, values, own, loss, bounds, n_jobs=jobs, **more)
        if not first:
            first.append(fixes)
            _say_estimates(fixes, np.isnan(own) & (saved is None), offsets == "auto")
        return fixes

    def check(chunk: RangeChunk) -> None:
        out.require_cells(chunk.ids, [], output)
        nowhere = np.full((len(chunk.ids), len(free)), np.nan)
        sample.add(chunk, survey.positions(chunk.ids) if survey else nowhere)

    def located() -> Iterator[Any]:
        chunks = read_ranges(table, places, lengths, ids or [], ignore or [], window)
        if out.is_file(output) or survey:  # a pipe gets each chunk as soon as it is done
            chunks = read_ahead(chunks, check)
        for chunk in chunks:
            if survey and not first:
                survey.require_match()
            if sample.n_chunks > 1 and not first:
                solved(*sample.rows())
            fixes = solved(chunk.ranges, chunk.sigma, sample.rows()[2] if survey else None)
            statuses.update(fixes.status)
            found = fixes.to_frame().set_axis(chunk.ids.index)
            out.require_cells(chunk.ids, list(found.columns), output)
            yield chunk.ids.join(found)

    with cluster(scheduler):
        out.write_table(located(), output)
    if save_offsets:
        out.write_table([first[0].offsets.reset_index()], save_offsets)
    tally = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    caution = " Only 'ok' is a fix: see the status column." * (set(statuses) != {"ok"})
    say(f"{statuses.total():,} tag(s): {tally}.{caution}")
    if plot:
        if len(first[0]) < statuses.total():
            say(f"{plot} is drawn from {len(first[0]):,} of the tags.")
        with picture(plot) as figure:
            plot_positions(first[0], ax=figure.subplots())


def _say_estimates(fixes: Any, unknown: Any, learned: bool) -> None:
    import numpy as np

    def span(values: Any) -> str:
        return " to ".join(dict.fromkeys(f"{each:.3g}" for each in (values.min(), values.max())))

    noise, table = fixes.sigma[unknown & ~np.isnan(fixes.survey.ranges)], fixes.offsets
    if np.isnan(noise).any():
        say("Warning: no range is to spare, so the noise is unknown. Pass --sigma.")
    elif len(noise):
        say(f"The ranges' noise is estimated at {span(noise)}. If you know it, pass --sigma.")
    if learned and (table.offset.any() or table.slope.any()):
        slope = f", plus {table.slope.iloc[0]:.1%} of the distance" * bool(table.slope.any())
        say(f"The anchors' offsets are estimated at {span(table.offset)}{slope}.")


def _offsets(text: str) -> Any:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        return Path(text)


def _is_fixed(sides: Any) -> bool:
    return sides is not None and sides[0] is not None and sides[0] == sides[1]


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
        bounds[axes[2]] = height, height
    return bounds
