"""Every public name is documented, and the examples in the docstrings print what they show."""

import doctest
import re
from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from textwrap import dedent

import griffe
import pytest

from tests.support import ROOT

PROMPT = re.compile(r"^ *>>> ", re.M)
PROMPTS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): count
    for path in sorted(ROOT.glob("optmlm/**/*.py"))
    if (count := len(PROMPT.findall(path.read_text(encoding="utf-8"))))
}


@cache
def public_names():
    """Where each class and function that the reference lists is defined."""
    found = []
    for page in ROOT.glob("docs/reference/*.md"):
        found += map(resolve_name, re.findall(r"^::: (\S+)", page.read_text("utf-8"), re.M))
    return {f"{each.__module__}.{each.__qualname__}" for each in found}


def sections_of(documented):
    parsed = documented.docstring.parse("google", warnings=False) if documented.docstring else []
    return {section.kind.value: section.value for section in parsed}


def faults(documented, shown_by_its_class=False):
    if not documented.docstring:
        return [f"{documented.path} has no docstring"]
    sections, found = sections_of(documented), []
    if "examples" not in sections and not shown_by_its_class:
        found.append("has no example")
    if not documented.is_attribute:
        found += argument_faults(documented, sections)
    result = str(documented.returns) if documented.is_function else "None"
    if result != "None" and not {"returns", "yields"} & sections.keys():
        found.append("does not say what it returns")
    found = [f"{documented.path} {fault}" for fault in found]
    for name, member in documented.all_members.items() if documented.is_class else ():
        if not name.startswith("_") and (member.is_function or "property" in member.labels):
            found += faults(member, "examples" in sections)
    return found


def argument_faults(documented, sections):
    taken = {each.name for each in documented.parameters} - {"self", "cls"}
    listed = [*sections.get("parameters", ()), *sections.get("other parameters", ())]
    described = {each.name.lstrip("*") for each in listed}
    stale = described - taken
    if documented.is_class:
        # A record's fields are described as attributes: here, in a base class, or where they stand.
        for owner in [documented, *documented.mro()]:
            if owner is not documented and owner.path in public_names():
                described |= owner.members.keys()  # that class answers for them
            described |= {name for name, member in owner.members.items() if member.docstring}
            described |= {each.name for each in sections_of(owner).get("attributes", ())}
    missing = {name for name in taken - described if not name.startswith("_")}
    return [f"does not describe {name}" for name in sorted(missing)] + [
        f"describes {name}, which it does not take" for name in sorted(stale)
    ]


@pytest.fixture(scope="module")
def package():
    return griffe.load("optmlm", search_paths=[ROOT], allow_inspection=False)


def test_every_public_name_is_documented(package):
    paths = [name.split(".")[1:] for name in sorted(public_names()) if name.startswith("optmlm.")]
    checked = [package[path] for path in paths]

    assert {"MLMRegressor", "locate", "InputError", "plot_graph"} <= {c.name for c in checked}
    assert [fault for each in checked for fault in faults(each)] == []


def test_each_kind_of_fault_is_found():
    code = '''
        class Base:
            def bare(self): ...

        class Oven(Base):
            """An oven.

            Args:
                heat: How hot it gets.
                colour: It has none.
            """

            def __init__(self, heat, size): ...

            def bake(self, minutes) -> bool:
                """Bake.

                Examples:
                    >>> Oven(200, 1).bake(40)
                """
    '''
    with griffe.temporary_visited_package("kitchen", {"__init__.py": dedent(code)}) as kitchen:
        found = faults(kitchen["Oven"])

    assert sorted(fault.removeprefix("kitchen.") for fault in found) == [
        "Oven describes colour, which it does not take",
        "Oven does not describe size",
        "Oven has no example",
        "Oven.bake does not describe minutes",
        "Oven.bake does not say what it returns",
        "Oven.bare has no docstring",
    ]


@pytest.mark.parametrize("module", PROMPTS)
def test_the_examples_print_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

    failed, attempted = doctest.testmod(import_module(module), verbose=False, optionflags=flags)

    assert (failed, attempted) == (0, PROMPTS[module])
