"""Kills a workflow at random moments, resumes it each time, and compares its results with an unbroken run's."""

import argparse
import contextlib
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import xarray as xr

import rkhs_langevin as rl
from rkhs_langevin.scaffold import create_project

CONFIG = """
experiments:
  a:
    model: {loss: welsch, scale: 0.3, beta: 300}
    dataset: {outliers: 0.3, rows: 600}
    train: {algorithm: svrg, svrg_period: 37, draws: 200, thin: 1500, jobs: 2, checkpoint_seconds: 0.2}
    minimize: {checkpoint_seconds: 0.05}
    reference: {temper: true, max_steps: 15000, checkpoint_seconds: 0.2}
"""
SNAKEMAKE = [sys.executable, "-m", "snakemake", "measure", "--cores", "2"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def new_project(parent: Path, name: str) -> Path:
    create_project(folder := parent / name)
    (folder / "config" / "config.yaml").write_text(CONFIG)
    return folder


def kill_after(folder: Path, seconds: float) -> bool:
    """SIGKILL for Snakemake and every job it has started. False if it had finished already."""
    process = psutil.Popen(SNAKEMAKE, cwd=folder, **QUIET)
    with contextlib.suppress(psutil.TimeoutExpired):
        assert process.wait(seconds) == 0, f"the workflow failed in {folder}"
        return False
    process.suspend()
    for member in [*process.children(recursive=True), process]:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    subprocess.run([*SNAKEMAKE, "--unlock"], cwd=folder, check=True, **QUIET)
    return True


def results(folder: Path) -> dict[str, xr.DataTree]:
    return {path.name: rl.load(path) for path in folder.glob("data/derived/a/*.nc")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, kills, rounds = random.Random(arguments.seed), 0, 0
    with tempfile.TemporaryDirectory() as parent:
        subprocess.run(SNAKEMAKE, cwd=new_project(Path(parent), "compiling"), check=True, **QUIET)
        began, unbroken = time.monotonic(), new_project(Path(parent), "unbroken")
        subprocess.run(SNAKEMAKE, cwd=unbroken, check=True, **QUIET)
        duration, expected = time.monotonic() - began, results(unbroken)
        while kills < arguments.kills:
            folder, rounds = new_project(Path(parent), f"round{rounds}"), rounds + 1
            while kills < arguments.kills and kill_after(folder, rng.uniform(0.5, duration / 2)):
                kills += 1
            subprocess.run(SNAKEMAKE, cwd=folder, check=True, **QUIET)
            resumed = results(folder)
            assert resumed.keys() == expected.keys()
            for name, tree in expected.items():
                xr.testing.assert_equal(resumed[name], tree)
    print(f"{kills} kills over {rounds} runs: all {len(expected)} files equal the unbroken run's, bit for bit.")


if __name__ == "__main__":
    main()
