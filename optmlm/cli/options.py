"""The arguments and flags that several verbs share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

TableFile = Annotated[Path, Argument(metavar="TABLE", help="A table, or - for standard input.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model that `optmlm fit` wrote.")]

ConfigFile = Annotated[
    Path | None, Option("--config", "-c", help="A TOML config. Flags override it.")
]
Targets = Annotated[
    list[str] | None, Option("--target", "-t", help="The column to predict. Repeat for several.")
]
Ignored = Annotated[
    list[str] | None, Option("--ignore", help="A column that is not a feature. May be repeated.")
]
FormulationName = Annotated[str | None, Option("--formulation", help="lp, milp or nlp.")]
SolverName = Annotated[str | None, Option("--solver", help="See `optmlm solvers`.")]
References = Annotated[
    str | None, Option("--n-references", "-k", help="K: a count, a fraction, auto or cv.")
]
ReferenceRule = Annotated[
    str | None, Option("--references", help="Their choice: random, maximin or kmeans.")
]
Weight = Annotated[str | None, Option("--weight", help="A column of sample weights.")]
Kind = Annotated[str | None, Option("--kind", help="mlm-regressor or mlm-classifier.")]
Smoothing = Annotated[str | None, Option("--smoothing", help="A number, or auto.")]
MetricName = Annotated[str | None, Option("--metric", help="euclidean, cityblock or learned.")]
Identifiers = Annotated[
    list[str] | None, Option("--id", help="A column to carry through as typed. May be repeated.")
]
TextColumns = Annotated[
    list[str] | None, Option("--text", help="A column to read as categories. May be repeated.")
]
DropIncomplete = Annotated[
    bool,
    Option("--drop-incomplete", help="Go on without rows that have an empty or unusable cell."),
]
Seed = Annotated[
    int | None, Option("--seed", min=0, max=2**32 - 1, help="The random seed.  [default: 0]")
]
Jobs = Annotated[int | None, Option("--jobs", "-j", help="Worker processes; -1 is one a core.")]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to run on.")
]
Plot = Annotated[Path | None, Option("--plot", help="Draw to a .png, .svg or .pdf file.")]
AsJson = Annotated[bool, Option("--json", help="Write the report as JSON.")]
