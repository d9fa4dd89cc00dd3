"""The manual prints what it shows, its links lead somewhere, and its reference is complete."""

import re
from importlib import import_module
from inspect import getmembers, isclass, isfunction
from pkgutil import iter_modules, resolve_name

import pytest

from optmlm import errors, plotting
from tests.manual import BLOCK, PAGES, agree, follow, rewrite
from tests.support import ROOT, needs_solver

PUBLIC_PACKAGES = (
    "",
    ".graph",
    ".datasets",
    ".decision",
    ".decision.plan",
    ".positioning",
    ".problem",
)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks_of(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@needs_solver("ipopt")
@each([page for page in PAGES if {"python", "console"} & dict(blocks_of(page)).keys()])
def test_a_page_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    outputs = follow(page)

    assert outputs
    for output in outputs:
        if not agree(output.shown, output.printed):
            advice = (
                "If the change is meant, run `python -m tests.manual`, and read the prose again."
            )
            assert output.printed == output.shown, f"{output.code}\n{advice}"


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("price 332.6\n", "price   332.9\n", True),
        ("price 332.6\n", "price 336.1\n", False),
        ("0.97\n", "0.96\n", True),
        ("0.97\n", "0.95\n", False),
        ("0.5\n", "0.59\n", False),
        ("0.5\n", "-0.5\n", False),
        ("[2. 7.]\n", "[3. 7.]\n", False),
        ("reached 20\n", "reached 19.9999\n", True),
        ("0.0\n", "-2e-12\n", True),
        ("row 1204\n", "row 1205\n", False),
        ("T1 ok\n", "T2 ok\n", False),
        ("optimal, 0.24 s\n", "optimal, 13 s\n", True),
        ("6 labels in 25 sweeps\n", "6 labels in 27 sweeps\n", True),
        ("6 labels in 25 sweeps\n", "7 labels in 25 sweeps\n", False),
        ("0.24 spreads\n", "13 spreads\n", False),
        ("optimal 5.0\n", "locally_optimal 5.0\n", False),
        ("1 2\n", "1\n2\n", False),
        ("1 2\n", "1 2 3\n", False),
        ("", "Warning\n", False),
    ],
)
def test_outputs_agree_only_up_to_rounding_and_times(shown, printed, same):
    assert agree(shown, printed) == same


def test_a_stale_page_is_noticed_and_rewritten(tmp_path):
    code = "```python\nx = 2\nprint(x)\n```\n", "```python\nprint(*range(x + 1), sep='\\n')\n```\n"
    commands = "```console\n$ echo a; false\n$ echo $?\n```\n"
    stale = f"{code[0]}\n{code[1]}\n```text\n7\n...\n```\n\n{commands}"
    (page := tmp_path / "page.md").write_text(stale)
    assert [agree(each.shown, each.printed) for each in follow(page)] == [False] * 4

    rewrite(page)

    assert page.read_text() == (
        f"{code[0]}\n```text\n2\n```\n\n{code[1]}\n```text\n0\n...\n```\n\n"
        "```console\n$ echo a; false\na\n$ echo $?\n1\n```\n"
    )


@pytest.mark.parametrize(
    ("shown", "same"),
    [
        ("a\n...\nd\n", True),
        ("...\nc\nd\n", True),
        ("a\n...\nc\n", False),
        ("b\n...\nd\n", False),
        ("a\nb\n...\nc\nd\n", False),
    ],
)
def test_the_lines_on_both_sides_of_a_cut_are_checked(shown, same, tmp_path):
    code = "```python\nprint(*'abcd', sep='\\n')\n```\n"
    (page := tmp_path / "page.md").write_text(f"{code}\n```text\n{shown}```\n")

    [output] = follow(page)

    assert agree(output.shown, output.printed) == same


def test_a_command_that_fails_fails_its_page(tmp_path):
    (page := tmp_path / "page.md").write_text("```console\n$ false\n$ true\n```\n")

    with pytest.raises(AssertionError, match="failed"):
        follow(page)


@each(PAGES)
def test_a_pages_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))

    assert [link for link in links if not (page.parent / link).exists()] == []


def test_no_block_of_code_escapes_by_the_name_of_its_language():
    blocks = [block for page in PAGES for block in blocks_of(page)]
    run = {"python", "toml", "console"}

    assert {language for language, _ in blocks} == {*run, "text", "sh"}
    unrun = [code for language, code in blocks if language not in run]
    assert [code for code in unrun if re.search(r"^(from optmlm|(\$ )?optmlm )", code, re.M)] == []


def test_the_reference_has_every_public_name():
    pages = [page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*.md")]
    listed = [resolve_name(name) for page in pages for name in re.findall(r"::: (\S+)", page)]

    packages = [import_module(f"optmlm{name}") for name in PUBLIC_PACKAGES]
    public = [getattr(package, name) for package in packages for name in package.__all__]
    public += [each for _, each in getmembers(errors, isclass) if issubclass(each, Exception)]
    for module in iter_modules(plotting.__path__, "optmlm.plotting."):
        members = getmembers(import_module(module.name))
        public += [each for name, each in members if name.startswith("plot_")]

    assert len(listed) == len(set(listed))
    assert {each for each in public if isclass(each) or isfunction(each)} - set(listed) == set()
