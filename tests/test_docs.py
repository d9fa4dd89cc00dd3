"""The manual's code runs, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

from optmlm import load_config, multilateration
from tests.support import ROOT, needs_solver

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def cli(cli):
    for folder in ("examples", "models"):
        shutil.copytree(ROOT / folder, folder)
    return cli


@needs_solver("ipopt")
@every_page
def test_a_pages_code_runs(page, cli):
    names = {}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        if language == "toml":
            Path("page.toml").write_text(code, encoding="utf-8")
            load_config("page.toml").estimator()
        if language == "console":
            for line in re.findall(r"^\$ optmlm (.*)", code, re.M):
                result = cli(line)
                assert result.exit_code == 0, f"{line}: {result.stderr}"


@every_page
def test_a_pages_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))

    assert [link for link in links if not (page.parent / link).exists()] == []


def test_no_block_of_code_escapes_by_the_name_of_its_language():
    texts = [page.read_text(encoding="utf-8") for page in PAGES]
    blocks = [block for text in texts for block in BLOCK.findall(text)]
    run = {"python", "toml", "console"}

    assert {language for language, _ in blocks} >= run
    unrun = [code for language, code in blocks if language not in run]
    assert [code for code in unrun if re.search(r"^(from optmlm |\$ optmlm )", code, re.M)] == []


def test_the_readmes_lp_is_what_optmlm_prints():
    printed = str(multilateration([0, 10, 4], [2, 3, 9]))

    assert printed in (ROOT / "README.md").read_text(encoding="utf-8")
