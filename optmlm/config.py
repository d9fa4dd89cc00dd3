"""The TOML config: [model], [data], [solver], and for a plan [decide]."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from optmlm._utils.files import FilePath
from optmlm.errors import InputError, unknown
from optmlm.graph import PottsClassifier
from optmlm.mlm import MLMClassifier, MLMRegressor
from optmlm.solvers import SolverConfig
from optmlm.solvers.registry import check_names

ESTIMATORS: dict[str, Any] = {
    "mlm-regressor": MLMRegressor,
    "mlm-classifier": MLMClassifier,
    "potts-classifier": PottsClassifier,
}

Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class DataTable(_Table):
    """A config's [data] table, which gives the columns their roles. `bounds` has, by target and
    side, the column that holds each query row's own bound."""

    target: Names = []
    ignore: Names = []
    id: Names = []
    text: Names = []
    weight: str | None = None
    group: str | None = None
    bounds: dict[str, dict[str, str]] = {}

    @property
    def bound_columns(self) -> list[str]:
        """The columns that `bounds` names, in alphabetical order."""
        return sorted({name for sides in self.bounds.values() for name in sides.values()})

    def overridden(self, **flags: Any) -> "DataTable":
        """A copy in which the command line's flags win, unless they are None or empty."""
        return self.model_copy(update={name: value for name, value in flags.items() if value})


class SolverTable(_Table):
    """A config's [solver] table, whose keys are those of `SolverConfig`."""

    name: str = "auto"
    time_limit: float | None = None
    rel_gap: float | None = None
    abs_gap: float | None = None
    threads: int | None = None
    options: dict[str, Any] = {}


class Config(_Table):
    """A config file's contents, as `load_config` returns them.

    Attributes:
        model: The [model] table: `kind`, `accurate` and the estimator's arguments.
        data: The [data] table, which gives the columns their roles.
        solver: The [solver] table.
        decide: The [decide] table: a plan, which `read_plan` checks against its data.

    Examples:
        >>> from optmlm.config import Config
        >>> config = Config(model={"kind": "mlm-classifier", "n_references": 50})
        >>> config.kind, config.arguments
        ('mlm-classifier', {'n_references': 50})
        >>> config.estimator(random_state=0)
        MLMClassifier(n_references=50, random_state=0)
    """

    model: dict[str, Any] = {}
    data: DataTable = DataTable()
    solver: SolverTable = SolverTable()
    decide: dict[str, Any] = {}

    @property
    def kind(self) -> str:
        """The estimator's kind: "mlm-regressor", "mlm-classifier" or "potts-classifier"."""
        return str(self.model.get("kind", "mlm-regressor"))

    @property
    def accurate(self) -> bool:
        """Whether the arguments override the most accurate settings, and not the defaults."""
        return bool(self.model.get("accurate"))

    @property
    def arguments(self) -> dict[str, Any]:
        """The keys of [model] that are the estimator's own arguments."""
        return {key: value for key, value in self.model.items() if key not in ("kind", "accurate")}

    def of_kind(self, kind: str) -> "Config":
        """Describe another kind of estimator with the same arguments.

        Args:
            kind: The new `kind`.

        Returns:
            A changed copy.
        """
        return self.with_model(kind=kind)

    def with_model(self, **keys: Any) -> "Config":
        """Set keys in [model].

        Args:
            **keys: The new values.

        Returns:
            A changed copy.

        Raises:
            InputError: The estimator has no such argument.
        """
        changed = self.model_copy(update={"model": self.model | keys})
        _check_model(changed)
        return changed

    def solver_config(self, name: str | None = None) -> SolverConfig:
        """Turn the [solver] table into what `solve` and the estimators take.

        Args:
            name: A solver to use instead of the table's.

        Returns:
            The solver with its limits and options.
        """
        config = SolverConfig(**self.solver.model_dump())
        return config if name is None else config.named(name)

    def estimator(self, **overrides: Any) -> Any:
        """Make the estimator that the config describes.

        Args:
            **overrides: Arguments that win over those in [model].

        Returns:
            The estimator, not yet fitted.
        """
        arguments = self.arguments | overrides
        known = ESTIMATORS[self.kind]().get_params()
        if foreign := arguments.keys() - known.keys():
            raise InputError(f"A model of kind {self.kind!r} has no {min(foreign)}.")
        if "solver" in known and (self.solver.model_fields_set or "solver" in arguments):
            arguments["solver"] = self.solver_config(arguments.get("solver"))
        kind = ESTIMATORS[self.kind]
        return (kind.accurate if self.accurate else kind)(**arguments)


def load_config(path: FilePath) -> Config:
    """Read and check a TOML config, such as the command line takes with `--config`.

    Args:
        path: The file. It may have the tables [model], [data], [solver] and [decide].

    Returns:
        Its contents. Their `estimator()` is ready to fit.

    Raises:
        InputError: The file is not TOML, or has an unknown key or a value of the wrong type.

    Examples:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> from optmlm import load_config
        >>> with TemporaryDirectory() as folder:
        ...     path = Path(folder, "houses.toml")
        ...     _ = path.write_text("model.n_references = 25")
        ...     config = load_config(path)
        >>> config.estimator()
        MLMRegressor(n_references=25)
    """
    try:
        config = Config.model_validate(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        _check_model(config)
        check_names(config.solver_config())
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return config


def config_or_defaults(path: FilePath | None) -> Config:
    return Config() if path is None else load_config(path)


def _check_model(config: Config) -> None:
    if config.kind not in ESTIMATORS:
        raise unknown("kind", config.kind, ESTIMATORS, " in [model]")
    known = ["kind", *ESTIMATORS[config.kind]().get_params()]
    known += ["accurate"] * hasattr(ESTIMATORS[config.kind], "accurate")
    for key in config.model:
        if key not in known:
            raise unknown("key", key, known, f" in [model], for kind {config.kind!r}")
    if not isinstance(accurate := config.model.get("accurate", False), bool):
        raise InputError(f"accurate in [model] is true or false, not {accurate!r}.")
    if "solver" in config.model:
        raise InputError('The solver has its own table: write [solver], then name = "...".')


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    table, *keys = map(str, first["loc"])
    if first["type"] == "extra_forbidden" and not keys:
        return str(unknown("table", table, Config.model_fields))
    if not keys:
        return f"{table} must be a table, written [{table}]."
    if first["type"] == "extra_forbidden":
        known = type(getattr(Config(), table)).model_fields
        return str(unknown("key", keys[0], known, f" in [{table}]"))
    if keys[0] == "bounds" and isinstance(first["input"], int | float):
        return "bounds in [data] name columns. Bounds that are numbers go in [model]."
    return f"{keys[0]} in [{table}] cannot be {first['input']!r}. {first['msg']}."
