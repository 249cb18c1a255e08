"""The workflow goes by the content of tables, plugins, their imports and the files that they read."""

import os
import re
import time

import numpy as np
import pytest
import xarray as xr
from helpers import python

import rkhs_langevin as rl
from rkhs_langevin.pipeline import sources
from rkhs_langevin.pipeline.imports import imported_files
from rkhs_langevin.scaffold import create_project

pytestmark = pytest.mark.xdist_group("sources")

CONFIG = """
experiments:
  a:
    dataset: {file: table.csv, target: y}
    spectrum: {family: custom, kernel: "plugins/mine.py:kernel", n_modes: 2}
"""
FILES = {
    "config/config.yaml": CONFIG,
    "plugins/mine.py": """
import importlib, os, sys
import netCDF4, numpy as np
sys.path.append(os.path.dirname(__file__))
sys.path.append("elsewhere")
from parts import AMPLITUDE

LOG_OF_ANOTHER_JOB = "other.log"

def kernel(a, b):
    with open("calls.log", "a") as log:
        log.write("called")
    with netCDF4.Dataset("data/raw/gain.nc") as file:
        gain = float(file["gain"][...])
    factor = np.loadtxt(os.path.join("data", "raw", "factor" + ".txt")) * importlib.import_module("la" + "te").FACTOR
    return AMPLITUDE * factor * gain * np.exp(-((a - b.T) ** 2))
""",
    "plugins/parts/__init__.py": "from .constants import AMPLITUDE",
    "plugins/parts/constants.py": "AMPLITUDE = 1.0",
    "plugins/unused.py": "UNUSED = 1.0",
    "elsewhere/late.py": "FACTOR = 1.0",
    "data/raw/factor.txt": "1.0",
    "other.log": "",
    # Snakemake has checksums of its own for files under a megabyte.
    "data/raw/table.csv": "z,y\n" + "".join(f"{row / 7:.40f},{row % 5 + 1.0}\n" for row in range(25_000)),
}


def snakemake(folder, *arguments):
    result = python("-m", "snakemake", "spectra", "--cores", "1", *arguments, cwd=folder)
    return result.stdout + result.stderr


def planned(folder):
    return set(re.findall(r"output: data/derived/a/(\w+)\.nc", snakemake(folder, "--dry-run")))


def rewrite(path, content):
    """As moving an older file over it does: the date gives nothing away."""
    status = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    create_project(folder)
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    xr.Dataset({"gain": 1.0}).to_netcdf(folder / "data/raw/gain.nc")
    snakemake(folder)
    return folder


def test_a_second_run_has_nothing_to_do_even_if_dates_change(project):
    assert "Nothing to be done" in snakemake(project)
    for name in FILES:
        (project / name).touch()
    for name in ("plugins/unused.py", "other.log", "calls.log"):
        (project / name).write_text("UNUSED = 2.0")
    assert "Nothing to be done" in snakemake(project)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("data/raw/table.csv", {"dataset", "spectrum"}),
        ("plugins/parts/constants.py", {"spectrum"}),
        ("elsewhere/late.py", {"spectrum"}),
        ("data/raw/factor.txt", {"spectrum"}),
        ("data/raw/gain.nc", {"spectrum"}),
    ],
)
def test_other_content_of_the_same_size_and_date_reruns_what_reads_it(project, name, expected):
    path = project / name
    content = path.read_bytes()
    rewrite(path, content.replace(b"1.0", b"3.0").replace(np.float64(1).tobytes(), np.float64(3).tobytes()))
    try:
        assert planned(project) == expected
    finally:
        rewrite(path, content)


def test_the_rerun_uses_the_new_code_and_not_its_cached_bytecode(project):
    output = project / "data/derived/a/spectrum.nc"
    before = rl.load(output)["eigenvalues"]
    python("-m", "compileall", "plugins", cwd=project)
    rewrite(project / "plugins/parts/constants.py", b"AMPLITUDE = 3.0")
    snakemake(project)
    np.testing.assert_allclose(rl.load(output)["eigenvalues"], 3 * before)
    assert "Nothing to be done" in snakemake(project)


def test_imports_are_found_in_every_form(tmp_path):
    files = {
        "plugin.py": """
import first, os.path as second
from package.inner import (
    module,  # a remark)
)
import rkhs_langevin as rl
from rkhs_langevin import nystrom
text = "import in_text"
if TYPE_CHECKING:
    import for_types
def function():
    try:
        pass
    except OSError:
        import lazy; rl.read_table
""",
        "first.py": "import plugin",
        "lazy.py": "not python (",
        "package/__init__.py": "",
        "package/inner/module.py": "from .. import sibling\nfrom ..other import name",
        "package/sibling.py": "",
        "package/other.py": "",
    }
    for name, text in (files | {"in_text.py": "", "for_types.py": "", "package/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = imported_files([tmp_path / "plugin.py"], [tmp_path])
    assert {file for file in found if file.is_relative_to(tmp_path)} == {tmp_path / name for name in files}
    ours = {str(file) for file in found}
    assert {rl.nystrom.__code__.co_filename, rl.read_table.__code__.co_filename} <= ours
    assert rl.minimize.__code__.co_filename not in ours


def test_a_large_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sources, "SETTLED_SECONDS", 0)
    path = tmp_path / "large"
    path.write_bytes(b"0" * sources.CACHED_BYTES)
    first = sources.content_digest("large")
    with monkeypatch.context() as patch:
        patch.delattr(sources, "_hash")
        assert sources.content_digest("large") == first
    time.sleep(0.05)  # a tick of the file system's clock
    rewrite(path, b"1" * sources.CACHED_BYTES)
    assert sources.content_digest("large") != first
