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


def test_the_config_reference_is_current():
    assert python(ROOT / "scripts/config_reference.py").stdout == (ROOT / "config/README.md").read_text(
        encoding="utf-8"
    )
