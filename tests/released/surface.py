"""What the released manual shows, as lines of text, and whether a line still holds.

surface.txt was written by running this file with a checkout of 6a7c098 as PYTHONPATH.
"""

import ast
import inspect
import pkgutil
import re
from functools import cache, reduce
from importlib import import_module
from pathlib import Path

import griffe
import networkx as nx
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import typer

import optmlm

RECORD = Path(__file__).with_name("surface.txt")
LEGEND = """\
# What the manual of 6a7c098 shows. A later release may add names, optional arguments and flags.
# name(arguments) | name = its other name | error < its bases | $ command line | [table] TOML key
"""
NAMED_IN_PROSE = "MLMRegressor.preprocessor_.summary MLMRegressor.preprocessor_.kinds"


@cache
def instances():
    """By class, an object that has the attributes which the class itself lacks."""
    X, y = pd.DataFrame({"a": np.arange(8.0)}), np.repeat([0, 1], 4)
    regressor = optmlm.MLMRegressor(4, formulation="nlp", random_state=0).fit(X, y)
    surrogate = optmlm.load(RECORD.with_name("format_2") / "surrogate" / "model.optmlm")
    m = pyo.ConcreteModel()
    m.x = pyo.Var(bounds=(0, 100))
    objects = [
        regressor,
        surrogate,
        optmlm.add_predictor(m, regressor, [m.x], name="smooth"),
        optmlm.add_predictor(m, surrogate, {"area": m.x}, name="piecewise"),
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


@cache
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
    return list(incompatibilities(rest, arguments(thing))) if rest else []


def is_alias(verb, spelling, record):
    """Whether this is another name for a flag that was required already."""
    flags = next((p.opts for p in commands()[verb].params if spelling.split()[0] in p.opts), [])
    return any(f"{verb} {flag} VALUE required" in record for flag in flags)


def referenced(root):
    """Each name in the reference, as its heading gives it, with its docstrings."""
    package = griffe.load("optmlm", search_paths=[root], allow_inspection=False)
    pages = "".join(page.read_text("utf-8") for page in sorted(root.glob("docs/reference/*.md")))
    for path, heading in re.findall(r"^::: (\S+)(?:\s+options:\s+heading: (\S+))?", pages, re.M):
        thing = pkgutil.resolve_name(path)
        yield heading or path, package[f"{thing.__module__}.{thing.__name__}".split(".")[1:]]


def shown_members(documented):
    found = documented.all_members.items() if documented.is_class else ()
    return {name: each for name, each in found if each.docstring and not name.startswith("_")}


def class_lines(name, documented, text):
    cls, sections = resolve(name), documented.docstring.parse("google", warnings=False)
    if issubclass(cls, Exception):
        yield f"{name} < {', '.join(base.__name__ for base in cls.__bases__)}"
        return
    sections = {each.kind.value: each.value for each in sections}
    is_called = "parameters" in sections or re.search(rf">>> .*\b{cls.__name__}\(", text)
    yield name + (arguments(cls) if is_called and not issubclass(cls, str) else "")
    members = {*shown_members(documented), *(each.name for each in sections.get("attributes", ()))}
    for each in sorted(members):
        thing = resolve(f"{name}.{each}")
        is_method = inspect.isfunction(thing) or inspect.ismethod(thing)
        yield f"{name}.{each}" + (arguments(thing) if is_method else "")


def python_lines(root, prose):
    shown, first = dict(referenced(root)), {}
    described = [each for top in shown.values() for each in (top, *shown_members(top).values())]
    text = "\n".join([prose, *(each.docstring.value for each in described)])
    imports = re.findall(r"from (optmlm[\w.]*) import (\w+(?:, \w+)*)", text)
    imported = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    modules = "|".join(name.split(".")[1] for name in imported if inspect.ismodule(resolve(name)))
    imported |= {f"optmlm.{name}" for name in re.findall(rf"\b((?:{modules})\.\w+)\(", text)}
    for name in dict.fromkeys([*shown, *sorted(imported)]):
        thing = resolve(name)
        if first.setdefault(thing, name) != name:
            yield f"{name} = {first[thing]}"
        elif inspect.isclass(thing):
            yield from class_lines(name, shown[name], text)
        else:
            yield name + (arguments(thing) if inspect.isfunction(thing) else "")
    yield from (f"optmlm.{name}" for name in NAMED_IN_PROSE.split())


def command_lines(prose):
    """The manual leaves the list of flags to --help. A second long name counts if a page has it."""
    for verb, command in commands().items():
        yield verb
        long_names = ([flag for flag in each.opts if "--" in flag] for each in command.params)
        unshown = {flag for each in long_names for flag in each[1:] if f"`{flag}`" not in prose}
        for spelling, required in usage(command).items():
            if spelling.split()[0] not in unshown:
                yield f"{verb} {spelling}" + " required" * required


def toml_lines():
    """Each key with a value that it accepts."""
    from optmlm.config import ESTIMATORS, DataTable, SolverTable

    values = {
        "bounds": "{ y = { lower = 0, upper = 1 } }",
        "constraints": '[{ name = "c", terms = { y = 1 }, lower = 0, upper = 1 }]',
        "class_prior": "{ a = 0.5, b = 0.5 }",
        "class_weight": '"balanced"',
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
    yield '[model] kind = "mlm-regressor"; accurate = true'
    values["bounds"] = '{ y = { lower = "least", upper = "most" } }'
    for key in DataTable.model_fields:
        yield f"[data] {key} = " + values.get(key, '["a", "b"]')
    yield from (f"[solver] {key} = {values.get(key, 1)}" for key in SolverTable.model_fields)


if __name__ == "__main__":
    root = Path(optmlm.__file__).parent.parent
    pages = [page for each in ("README.md", "docs/*.md") for page in sorted(root.glob(each))]
    prose = "\n".join(page.read_text("utf-8") for page in pages)
    lines = [*python_lines(root, prose), *command_lines(prose), *toml_lines()]
    RECORD.write_text(LEGEND + "\n".join(lines) + "\n", "utf-8")
