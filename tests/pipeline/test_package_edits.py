"""Real edits to a copy of the package: which stages they rerun, and what a new loss needs."""

import json
import shutil

import pytest
from helpers import python

from rkhs_langevin._version import PACKAGE

pytestmark = pytest.mark.xdist_group("package_edits")

PRINT_DIGESTS = """
import json
from rkhs_langevin.pipeline.plan import Plan
from rkhs_langevin.pipeline.sweeps import read_config

jobs = Plan(read_config({"experiments": {"a": {"train": {"jobs": 2}}}})).jobs
print(json.dumps({job.stage: job.code for job in jobs.values()}))
"""
# The package itself has no relative import, so these lines are appended to the copy's files, or make new ones.
PLANTED = {
    "inference/annealing/annealer.py": "from . import sibling",
    "inference/annealing/sibling.py": "from ..cousin import VALUE",
    "inference/cousin.py": "VALUE = 1",
    "report/drawing.py": "import rkhs_langevin.report.new.deeper.used",
    "report/new/__init__.py": "",
    "report/new/deeper/used.py": "",
    "report/new/deeper/unused.py": "",
}
WITH_A_PROBLEM = {"train", "minimize", "measure"}


def copy_package(folder):
    shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    return folder / PACKAGE.name


def append(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(f"{line}\n")


def run_with(package, script):
    return python("-c", script, cwd=package.parent, env={"PYTHONPATH": str(package.parent)}).stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    copy = copy_package(tmp_path_factory.mktemp("edited"))
    for name, line in PLANTED.items():
        append(copy / name, line)
    return copy


@pytest.fixture(scope="module")
def digests_before(package):
    return json.loads(run_with(package, PRINT_DIGESTS))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # Only through a relative import
        ("inference/annealing/sibling.py", {"minimize"}),
        ("inference/cousin.py", {"minimize"}),
        # Only through a re-export. Synthetic data and a spectrum's models import the losses too.
        ("likelihoods/losses/welsch.py", {"dataset", "spectrum", *WITH_A_PROBLEM}),
        # In a new subfolder
        ("report/new/deeper/used.py", {"page", "index"}),
        ("report/new/deeper/unused.py", set()),
        # A package's __init__.py, and a template
        ("spectra/__init__.py", {"spectrum", *WITH_A_PROBLEM}),
        ("report/templates/style.css", {"page", "index"}),
        # Through plain imports
        ("inference/langevin/schemes.py", WITH_A_PROBLEM),
        ("inference/annealing/annealer.py", {"minimize"}),
        ("pipeline/synthetic.py", {"dataset", "measure"}),
        ("spectra/kernels.py", {"spectrum", *WITH_A_PROBLEM}),
        ("report/drawing.py", {"page", "index"}),
        ("cli.py", set()),
    ],
)
def test_an_edit_reruns_only_the_stages_that_reach_it(package, digests_before, name, expected):
    path = package / name
    original = path.read_bytes()
    append(path, "# edited")
    try:
        digests = json.loads(run_with(package, PRINT_DIGESTS))
    finally:
        path.write_bytes(original)
    assert {stage for stage in digests if digests[stage] != digests_before[stage]} == expected


NEW_LOSS = """
from dataclasses import dataclass

from rkhs_langevin.likelihoods.losses.logistic import Logistic


@dataclass(frozen=True)
class Planted(Logistic):
    scale: float = 1.0

    name = "planted"
    value = staticmethod(lambda u, y, scale: (y - u / scale) ** 2 / 2)
    slope = staticmethod(lambda u, y, scale: (u / scale - y) / scale)
"""
USE_NEW_LOSS = """
from pathlib import Path
from rkhs_langevin.pipeline.paths import output_path
from rkhs_langevin.pipeline.plan import Plan
from rkhs_langevin.pipeline.sections.model import ModelConfig
from rkhs_langevin.pipeline.stages import dataset, spectrum
from rkhs_langevin.pipeline.stages.setup import Setup
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.pipeline.sweeps import read_config

def task(name, kind="classification"):
    experiment = {"dataset": {"kind": kind}, "model": {"loss": "Planted", "scale": 3}}
    job = Plan(read_config({"experiments": {"a": experiment}})).jobs[name]
    return Task(job.settings, job.inputs, Path(output_path(name)))

dataset.run(task("a/dataset"))
spectrum.run(task("a/spectrum"))
print(Setup(task("a/train")).problem.model.loss)
print(ModelConfig.model_fields["scale"].description)
try:
    task("a/train", kind="regression")
except ValueError as error:
    print(error)
"""


def test_a_new_built_in_loss_works_in_a_config(tmp_path):
    package = copy_package(tmp_path)
    append(package / "likelihoods/losses/planted.py", NEW_LOSS)
    append(package / "likelihoods/losses/__init__.py", "from rkhs_langevin.likelihoods.losses.planted import Planted")
    loss, scale_description, refusal = run_with(package, USE_NEW_LOSS).splitlines()
    assert loss == "Planted(scale=3.0)"
    assert "planted" in scale_description
    assert "`loss: planted` is for classification" in refusal
