"""Writes a small file of each kind, in the current format, to tests/formats/<format>/.

Run it whenever an unreleased format changes. Once a format is released its folder must stay as it is.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rkhs_langevin.cli import main
from rkhs_langevin.scaffold import create_project
from rkhs_langevin.storage.netcdf import FORMAT_VERSION

FORMATS = Path(__file__).resolve().parents[1] / "tests" / "formats"
CONFIG = """
experiments:
  a:
    dataset: {rows: 16}
    spectrum: {family: matern, n_modes: 3}
    model: {lam: 0.1}
    train: {chains: 2, warmup: 10, draws: 10}
studies: {run: [galerkin], effort: 0.1}
"""
STAGE_OUTPUTS = {
    "dataset": "a/dataset.nc",
    "spectrum": "a/spectrum.nc",
    "run": "a/train.nc",
    "minimum": "a/minimum.nc",
    "measure": "a/measure.nc",
    "study": "studies/galerkin.nc",
}
MODELS = {
    "regressor": ["--target", "y", "--drop", "count", "label"],
    "classifier": ["--target", "label", "--drop", "count", "y"],
    "counts": ["--target", "count", "--task", "counts", "--drop", "y", "label"],
}


def write_stage_files(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)
        create_project(project)
        (project / "config" / "config.yaml").write_text(CONFIG)
        command = [sys.executable, "-m", "snakemake", "measure", "studies", "--cores", "1", "--quiet", "all"]
        subprocess.run(command, cwd=project, check=True)
        for kind, output in STAGE_OUTPUTS.items():
            shutil.copyfile(project / "data" / "derived" / output, folder / f"{kind}.nc")


def write_models(folder: Path) -> None:
    """Each with its predictions for the table, which later releases must repeat."""
    table = str(shutil.copyfile(FORMATS / "1" / "table.csv", folder / "table.csv"))
    for name, options in MODELS.items():
        model = str(folder / f"{name}.nc")
        if main(["fit", table, "-o", model, *options]) != 0:
            sys.exit(1)
        if main(["predict", model, table, "-o", str(folder / f"{name}.csv")]) != 0:
            sys.exit(1)


if __name__ == "__main__":
    current = FORMATS / str(FORMAT_VERSION)
    current.mkdir(exist_ok=True)
    write_stage_files(current)
    write_models(current)
