"""The arguments and flags that verbs share. A verb takes a group of them as one parameter."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from optmlm.errors import InputError

TableFile = Annotated[Path, Argument(metavar="TABLE", help="A table, or - for standard input.")]
TableOrGraph = Annotated[
    Path | None, Argument(metavar="[TABLE]", help="A table, - for standard input, or a graph file.")
]
ConfigFile = Annotated[
    Path | None, Option("--config", "-c", help="A TOML config. Flags override it.")
]
FormulationName = Annotated[str | None, Option(help="lp, milp or nlp.")]
SolverName = Annotated[str | None, Option(help="See `optmlm solvers`.")]
Identifiers = Annotated[
    list[str] | None, Option("--id", help="A column to carry through as typed. May be repeated.")
]
DropIncomplete = Annotated[
    bool,
    Option("--drop-incomplete", help="Go on without rows that have an empty or unusable cell."),
]
Jobs = Annotated[int | None, Option("--jobs", "-j", help="Worker processes; -1 is one a core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
Row = Annotated[int, Option(min=0, help="The table's row, counted from 0.")]
Plot = Annotated[Path | None, Option(help="Draw to a .png, .svg or .pdf file.")]
AsJson = Annotated[bool, Option("--json", help="Write the report as JSON.")]
Unlabelled = Annotated[str | None, Option(help="A label that means none, such as -1.")]
GraphMethod = Annotated[str | None, Option(help="auto, potts, bethe, label_propagation or lgc.")]
EDGE_WEIGHT = "The edges' weight column or attribute."


def _number_or_word(text: str) -> int | float | str:
    """A flag as the estimator takes it: 100, 0.5 or a rule's name."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


_number_or_rule = partial(Option, parser=_number_or_word, metavar="TEXT")


@dataclass(frozen=True)
class Dialect:
    """What the user says about a table's format. None leaves it to the file's contents."""

    separator: Annotated[str | None, Option(help="A character, 'tab' or 'space'.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None
    date_order: Annotated[str | None, Option(help="For a date like 01/02/2024: dmy or mdy.")] = None
    encoding: Annotated[str | None, Option(help="The table's encoding, if not UTF-8.")] = None
    header_line: Annotated[int | None, Option(min=1, help="The line of the column names.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of an .xlsx file.")] = None


@dataclass(frozen=True)
class Own:
    """Marks the `Dialect` of a verb's further table, whose flags start with that table's name."""

    table: str
    without: tuple[str, ...] = ()

    def flags(self) -> Iterator[tuple[str, Parameter]]:
        for name, each in signature(Dialect).parameters.items():
            if name not in self.without:
                kind, shared = get_args(each.annotation)
                own = Annotated[kind, Option(min=shared.min, help=f"For the {self.table} only.")]  # type: ignore[valid-type]
                yield name, each.replace(name=f"{self.table}_{name}", annotation=own)


@dataclass(frozen=True, kw_only=True)
class GraphFlags:
    """A graph's files, and how to read them."""

    edges: Annotated[
        Path | None, Option(help="A table source,target[,weight], or a graph file.")
    ] = None
    labels: Annotated[Path | None, Option(help="A table node,label.")] = None
    edge_weight: Annotated[str | None, Option(help=EDGE_WEIGHT)] = None
    undirected: Annotated[
        bool, Option("--undirected", help="Add up the two directions of each edge.")
    ] = False
    directed: Annotated[bool, Option("--directed", help="Learn from edges' directions.")] = False
    features: Annotated[Path | None, Option(help="A table of the nodes and their features.")] = None
    labels_dialect: Annotated[Dialect, Own("labels", without=("decimal", "date_order"))]
    features_dialect: Annotated[Dialect, Own("features")]


@dataclass(frozen=True, kw_only=True)
class TransduceGraphFlags(GraphFlags):
    """Without sample weights, --weight can mean the edges' own."""

    edge_weight: Annotated[str | None, Option("--edge-weight", "--weight", help=EDGE_WEIGHT)] = None


@dataclass(frozen=True)
class ColumnFlags:
    """Each field is a key of [data]."""

    ignore: Annotated[
        list[str] | None, Option(help="A column that is not a feature. May be repeated.")
    ] = None
    id: Identifiers = None
    text: Annotated[
        list[str] | None, Option(help="A column to read as categories. May be repeated.")
    ] = None


@dataclass(frozen=True)
class DataFlags(ColumnFlags):
    target: Annotated[
        list[str] | None,
        Option("--target", "-t", help="The column to predict. Repeat for several."),
    ] = None
    weight: Annotated[
        str | None, Option("--sample-weight", "--weight", help="A column of sample weights.")
    ] = None


@dataclass(frozen=True)
class MLMFlags:
    """Each field is an argument of MLMRegressor, and so a key of [model]."""

    formulation: FormulationName = None
    n_references: Annotated[
        Any, _number_or_rule("--n-references", "-k", help="K: a count, a fraction, auto or cv.")
    ] = None
    references: Annotated[str | None, Option(help="Choose by random, maximin or kmeans.")] = None
    smoothing: Annotated[Any, _number_or_rule(help="A number, or auto.")] = None
    metric: Annotated[str | None, Option(help="euclidean, cityblock, learned or adaptive.")] = None
    solver: SolverName = None
    random_state: Annotated[
        int | None, Option("--seed", min=0, max=2**32 - 1, help="The random seed.  [default: 0]")
    ] = None
    n_jobs: Jobs = None


@dataclass(frozen=True)
class PottsFlags:
    """Each field is an argument of PottsClassifier, and so a key of [model]."""

    unlabelled: Unlabelled = None
    method: GraphMethod = None
    beta: Annotated[Any, _number_or_rule(help="anneal, node, max, mean or a number.")] = None
    class_prior: Annotated[
        list[str] | None, Option(metavar="LABEL=SHARE", help="A known share. One for each class.")
    ] = None
    n_neighbors: Annotated[int | None, Option("--n-neighbors", "-k", help="[default: 10]")] = None
    similarity: Annotated[str | None, Option(help="pnn or rbf.")] = None
    standardize: Annotated[bool | None, Option(help="Z-score the features first.")] = None
    max_iter: Annotated[int | None, Option(help="The most sweeps.")] = None
    metric: Annotated[str | None, Option(help="euclidean or cosine.")] = None
    n_jobs: Jobs = None


@dataclass(frozen=True, kw_only=True)
class Training:
    """A table, and the model to fit to it."""

    table: TableFile
    data: DataFlags
    group: Annotated[
        str | None, Option(help="A column whose equal values mark rows to leave out together.")
    ] = None
    drop_incomplete: DropIncomplete = False
    config: ConfigFile = None
    kind: Annotated[str | None, Option(help="mlm-regressor or mlm-classifier.")] = None
    accurate: Annotated[
        bool | None, Option(help="The most accurate settings. Other flags override them.")
    ] = None
    class_weight: Annotated[
        list[str] | None,
        Option(metavar="LABEL=WEIGHT", help="A class's weight. May be repeated, or be 'balanced'."),
    ] = None
    model: MLMFlags
    scheduler: Scheduler = None
    dialect: Dialect


@dataclass(frozen=True, kw_only=True)
class Evaluated(Training):
    """The same, where a graph may take the table's place."""

    table: TableOrGraph = None  # type: ignore[assignment]


@dataclass(frozen=True, kw_only=True)
class Queries:
    """A saved model, and the table to put it to."""

    model: Annotated[Path, Argument(metavar="MODEL", help="A model that `optmlm fit` wrote.")]
    table: TableFile
    config: ConfigFile = None
    formulation: FormulationName = None
    dialect: Dialect


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def refuse(problem: str, **flags: object) -> None:
    """An error for the first of these flags that is set, such as "--x does not apply"."""
    for name, value in flags.items():
        if isinstance(value, Dialect):
            refuse(problem, **{name.replace("dialect", k): v for k, v in vars(value).items()})
        elif value:
            raise InputError(f"--{name.replace('_', '-')} {problem}.")


def by_name(flag: str, pairs: list[str] | None, read: Callable[[str], Any], form: str) -> Any:
    """The NAME=VALUE of a repeated flag as a dict, or None. `form` shows how to write one."""
    values = {}
    for pair in pairs or []:
        try:
            name, text = pair.rsplit("=", 1)
            value = read(text)
        except ValueError:
            raise InputError(f"{flag} takes {form}. Found {pair!r}.") from None
        if name.strip() in values:
            raise InputError(f"{flag} names {name.strip()!r} twice. Give it once.")
        values[name.strip()] = value
    return values or None


def with_flags(verb: Callable[..., None]) -> Callable[..., None]:
    """The verb as Typer takes it, with each group spread into its flags."""

    @wraps(verb)
    def run(**values: Any) -> None:
        _call(verb, values)

    flags = [flag.replace(kind=Parameter.KEYWORD_ONLY) for flag in _flags(verb)]
    vars(run)["__signature__"] = Signature(flags)
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


def _flags(taker: Any) -> Iterator[Parameter]:
    for each in signature(taker).parameters.values():
        if is_dataclass(each.annotation):
            yield from _flags(each.annotation)
        elif isinstance(own := get_args(each.annotation)[-1], Own):
            yield from (flag for _, flag in own.flags())
        else:
            yield each


def _call(taker: Any, values: dict[str, Any]) -> Any:
    def argument(each: Parameter) -> Any:
        if is_dataclass(each.annotation):
            return _call(each.annotation, values)
        if isinstance(own := get_args(each.annotation)[-1], Own):
            return Dialect(**{name: values[flag.name] for name, flag in own.flags()})
        return values[each.name]

    return taker(**{name: argument(each) for name, each in signature(taker).parameters.items()})
