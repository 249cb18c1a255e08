"""The docs' examples run, their configs are valid, and their links lead somewhere."""

import re
import shlex
import shutil

import pytest
import yaml
from helpers import ROOT, python

from rkhs_langevin.cli import main
from rkhs_langevin.pipeline.plan import Plan
from rkhs_langevin.pipeline.sweeps import read_config
from rkhs_langevin.scaffold import create_project

PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_and_links(page, tmp_path, monkeypatch):
    create_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    for folder in (".", "data/raw"):
        shutil.copy(ROOT / "tests/formats/1/table.csv", folder)
    text, names = page.read_text(encoding="utf-8"), {"__name__": __name__}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "yaml":
            assert Plan(read_config(yaml.safe_load(block))).jobs
        for command in re.findall(r"^rkhs-langevin (.*)", block, re.MULTILINE):
            assert main(shlex.split(command, comments=True)) == 0
    assert [link for link in re.findall(r"\]\(([\w./-]+)[)#]", text) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("script", "page"), [("config_reference", "config/README.md"), ("library_reference", "docs/library.md")]
)
def test_the_generated_references_are_current(script, page):
    assert python(ROOT / f"scripts/{script}.py").stdout == (ROOT / page).read_text("utf-8")


def test_the_architecture_page_names_files_that_exist():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths = set(re.findall(r"`([\w/]+(?:\.py|/))`", text))
    assert len(paths) > 20
    assert [path for path in paths if not [*ROOT.glob(f"src/rkhs_langevin/**/{path}"), *ROOT.glob(path)]] == []
