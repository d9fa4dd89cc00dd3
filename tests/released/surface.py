"""The public surface as lines of text, and whether a line still holds.

To write surface.txt, run this file with a checkout of d53d055 as PYTHONPATH.
"""

import ast
import inspect
import pkgutil
import re
from functools import cache, reduce
from importlib import import_module
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import typer

import optmlm

RECORD = Path(__file__).with_name("surface.txt")
LEGEND = """\
# What d53d055 offered. A later release may add names, optional arguments and flags, and no more.
# name(arguments) | name = its other name | error < its bases | $ command line | [table] TOML key
"""
WHOLE_MODULES = """datasets errors evaluation graph_datasets parallel plotting.axes plotting.graphs
plotting.objectives plotting.predictions"""
NAMED_IN_PROSE = """__version__ cli.run solvers.outside.OutsideSolver solvers.session.Session
solvers.pyomo_session.PyomoSession solvers.standard_form.StandardForm"""


@cache
def instances():
    """By class, an object that has the attributes which the class itself lacks."""
    X, y = pd.DataFrame({"a": np.arange(8.0)}), np.repeat([0, 1], 4)
    objects = [
        optmlm.MLMRegressor(4, random_state=0).fit(X, y),
        optmlm.MLMClassifier(4, random_state=0).fit(X, y),
        optmlm.PottsClassifier(n_neighbors=3).fit(X, y),
        optmlm.multilateration([0, 1], [1, 1]),
        optmlm.graph.ground_state(nx.path_graph(3), {0: "a", 1: "b"}),
    ]
    return {type(each): each for each in objects}


def resolve(name):
    """As `from module import name` does, and then by attribute."""
    parts = name.split(".")
    for split in range(len(parts) - 1, 0, -1):
        try:
            module = import_module(".".join(parts[:split]))
        except ModuleNotFoundError:
            continue
        return reduce(member, parts[split:], module)
    raise AttributeError(name)


def member(owner, name):
    if not inspect.isclass(owner) or inspect.isfunction(getattr(owner, name, None)):
        return getattr(owner, name)
    if owner in instances():
        return getattr(instances()[owner], name)
    return None if name in declared(owner) else getattr(owner, name)


def declared(cls):
    """Fields, which need not be attributes of their class."""
    return {name for base in cls.__mro__ if is_ours(base) for name in inspect.get_annotations(base)}


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("optmlm")


def arguments(function):
    """The signature without its types. A default that is not a literal shows as `...`."""

    def plain(argument):
        default = argument.default
        try:
            ast.literal_eval(repr(default))
        except (ValueError, SyntaxError):
            default = default if default is argument.empty else ...
        return argument.replace(annotation=argument.empty, default=default)

    found = inspect.signature(function).parameters.values()
    return str(inspect.Signature([plain(each) for each in found])).replace("Ellipsis", "...")


def parameters(text):
    return inspect.signature(eval(f"lambda {text[1:-1]}: None")).parameters


# Changed on purpose. A call that names a method or a β gives what it gave.
BY_EVIDENCE = {"method='potts'": "method='auto'", "beta='anneal'": "beta=None"}
CHANGED_DEFAULTS = {"optmlm.graph.transduce": BY_EVIDENCE, "optmlm.PottsClassifier": BY_EVIDENCE}


def incompatibilities(old, new):
    """Why a call that suited the arguments `old` might not suit `new`."""
    old, new = parameters(old), parameters(new)
    for place, (name, was) in enumerate(old.items()):
        now = new.get(name)
        if now is None:
            yield f"{name} is gone"
        elif now.kind != was.kind:
            yield f"{name} is now {now.kind.description}"
        elif was.kind < was.VAR_POSITIONAL and list(new).index(name) != place:
            yield f"{name} has moved"
        elif was.default is not was.empty and repr(now.default) != repr(was.default):
            yield f"{name} has another default"
    for name, now in new.items():
        collects = now.kind in (now.VAR_POSITIONAL, now.VAR_KEYWORD)
        if name not in old and now.default is now.empty and not collects:
            yield f"{name} is new and required"


def commands():
    main = typer.main.get_command(resolve("optmlm.cli.app"))
    return {"$ optmlm": main} | {f"$ optmlm {verb}": each for verb, each in main.commands.items()}


def usage(command):
    """Each spelling of each argument, and whether it is required. `#1` is the first positional."""
    found, place = {}, 0
    for each in command.params:
        repeats = "..." if each.multiple or each.nargs != 1 else ""
        if each.param_type_name == "argument":
            place += 1
            found[f"#{place}{repeats}"] = each.required
        else:
            value = "" if each.is_flag else f" VALUE{repeats}"
            found |= {flag + value: each.required for flag in each.opts + each.secondary_opts}
    return found


def faults(line, record=()):
    """How the present package falls short of a line. Any exception means the same."""
    if line.startswith("$"):
        verb, spelling, required = re.fullmatch(r"(.+?)( [-#].+?)?( required)?", line).groups()
        now = usage(commands()[verb])
        if spelling is None:
            needed = [each for each in now if now[each]]
            return [
                f"{each} is new and required"
                for each in needed
                if f"{verb} {each} required" not in record and not is_alias(verb, each, record)
            ]
        if spelling[1:] not in now:
            return ["it is gone, or takes other values"]
        return ["it is now required"] if now[spelling[1:]] and not required else []
    name, rest = re.fullmatch(r"([\w.]+)(.*)", line).groups()
    thing = resolve(name)
    if rest.startswith(" = "):
        return [] if thing is resolve(rest[3:]) else ["they differ"]
    if rest.startswith(" < "):
        bases = {base.__name__ for base in thing.__mro__}
        return [f"it is no {base}" for base in rest[3:].split(", ") if base not in bases]
    for was, now in CHANGED_DEFAULTS.get(name, {}).items():
        rest = rest.replace(was, now)
    return list(incompatibilities(rest, arguments(thing))) if rest else []


def is_alias(verb, spelling, record):
    """Whether this is another name for a flag that was required already."""
    flags = next((p.opts for p in commands()[verb].params if spelling.split()[0] in p.opts), [])
    return any(f"{verb} {flag} VALUE required" in record for flag in flags)


def offered_names(prose):
    packages = [
        each.name for each in pkgutil.iter_modules(optmlm.__path__, "optmlm.") if each.ispkg
    ]
    for package in ["optmlm", *packages]:
        yield from (f"{package}.{name}" for name in getattr(import_module(package), "__all__", ()))
    for module in (f"optmlm.{each}" for each in WHOLE_MODULES.split()):
        for name, thing in vars(import_module(module)).items():
            defined = inspect.isfunction(thing) or inspect.isclass(thing)
            if defined and thing.__module__ == module and not name.startswith("_"):
                yield f"{module}.{name}"
    yield from (f"optmlm.{name}" for name in NAMED_IN_PROSE.split())
    for module, names in re.findall(r"from (optmlm[\w.]*) import (\w+(?:, \w+)*)", prose):
        yield from (f"{module}.{name}" for name in names.split(", "))


def class_lines(name, cls, prose):
    if issubclass(cls, Exception):
        yield f"{name} < {', '.join(base.__name__ for base in cls.__bases__)}"
        return
    ours = [base for base in cls.__mro__ if is_ours(base)]
    plain = issubclass(cls, str) or getattr(cls, "_is_protocol", False)
    yield name if plain else name + arguments(cls)
    members = {each for base in ours for each in vars(base)} | declared(cls)
    members |= set(getattr(cls, "__members__", ()))
    if cls in instances():
        own = vars(instances()[cls])
        members |= {each for each in own if each.endswith("_") or f"problem.{each}" in prose}
    members |= {"score", "get_params", "set_params"} if hasattr(cls, "get_params") else set()
    for each in sorted(members):
        if not each.startswith("_") and not each.endswith("_request"):
            thing = resolve(f"{name}.{each}")
            is_method = inspect.isfunction(thing) or inspect.ismethod(thing)
            yield f"{name}.{each}" + (arguments(thing) if is_method else "")


def python_lines(prose):
    first = {}
    for name in dict.fromkeys(offered_names(prose)):
        thing = resolve(name)
        if not is_ours(thing) or not (inspect.isclass(thing) or inspect.isfunction(thing)):
            yield name
        elif first.setdefault(thing, name) != name:
            yield f"{name} = {first[thing]}"
        elif inspect.isclass(thing):
            yield from class_lines(name, thing, prose)
        else:
            yield name + arguments(thing)
    config = "optmlm.config.Config"  # what load_config returns
    yield from (f"{config}.{each}" for each in ("model", "data", "solver", "kind", "arguments"))
    for each in ("estimator", "solver_config"):
        yield f"{config}.{each}{arguments(resolve(f'{config}.{each}'))}"


def command_lines():
    for verb, command in commands().items():
        yield verb
        for spelling, required in usage(command).items():
            yield f"{verb} {spelling}" + " required" * required


def toml_lines():
    """Each key with a value that it accepts."""
    from optmlm.config import ESTIMATORS, DataTable, SolverTable

    values = {
        "bounds": "{ y = { lower = 0, upper = 1 } }",
        "constraints": '[{ name = "c", terms = { y = 1 }, lower = 0, upper = 1 }]',
        "class_prior": "{ a = 0.5, b = 0.5 }",
        "weight": '"w"',
        "name": '"highs"',
        "options": '{ highs = { presolve = "off" } }',
    }
    for kind, estimator in ESTIMATORS.items():
        for key, default in estimator().get_params().items():
            value = str(default).lower() if isinstance(default, bool) else repr(default)
            value = values.get(key, "1") if default is None else value.replace("'", '"')
            if key != "solver":
                yield f'[model] kind = "{kind}"; {key} = {value}'
    values["bounds"] = '{ y = { lower = "least", upper = "most" } }'
    for key in DataTable.model_fields:
        yield f"[data] {key} = " + values.get(key, '["a", "b"]')
    yield from (f"[solver] {key} = {values.get(key, 1)}" for key in SolverTable.model_fields)


if __name__ == "__main__":
    root = Path(optmlm.__file__).parent.parent
    pages = ("README.md", "docs/*.md", "examples/**/*.py", "models/**/*.md", "models/*.py")
    prose = "\n".join(path.read_text("utf-8") for each in pages for path in sorted(root.glob(each)))
    lines = [*python_lines(prose), *command_lines(), *toml_lines()]
    RECORD.write_text(LEGEND + "\n".join(lines) + "\n", "utf-8")
