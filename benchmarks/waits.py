"""What else users wait for: start-up, compilation, each interface at a usual size and ten times that, and cores."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import best_of_three, print_header, print_machine, print_row, seconds_for
from scale import table
from sklearn.kernel_approximation import Nystroem

import rkhs_langevin as rl
from rkhs_langevin.scaffold import create_project

BIN = Path(sys.executable).parent
FIRST_SAMPLE = """
import numpy as np, rkhs_langevin as rl
features = np.random.default_rng(0).standard_normal((200, 20))
model = rl.LinearModel(features, np.resize([1, -1], 200), rl.losses.Logistic())
rl.sample(rl.Problem(model, np.ones(20)), 200, scheme={!r})
"""
EXPERIMENT = """
experiments:
  a:
    spectrum: {{family: matern, n_modes: 64}}
    dataset: {{kind: classification, rows: {}, dimension: 3}}
    model: {{loss: logistic}}
    train: {{algorithm: svrg, draws: 200, thin: 20}}
"""


def command(*words, cwd=None, **environment):
    """The seconds that a command takes."""
    return seconds_for(subprocess.run, words, cwd=cwd, env=os.environ | environment, capture_output=True, check=True)


def start_up(folder):
    print_header("wait", "seconds")
    print_row("`import rkhs_langevin`", command(sys.executable, "-c", "import rkhs_langevin"))
    print_row("`rkhs-langevin --help`", command(BIN / "rkhs-langevin", "--help"))
    for scheme in ("hmc", "semi_implicit"):
        for when in ("the first ever", "in a later process"):
            seconds = command(sys.executable, "-c", FIRST_SAMPLE.format(scheme), NUMBA_CACHE_DIR=str(folder / scheme))
            print_row(f"`rl.sample`, {scheme}, {when}", seconds)


def our_features(z, modes):
    return rl.nystrom(rl.kernels.RBF(3), z, modes, n_landmarks=modes).features(z)


def scikit_learns_features(z, modes):
    return Nystroem(gamma=1 / 18, n_components=modes).fit_transform(z)  # the same kernel: gamma is 1/2ℓ²


def nystrom():
    print_header("Nyström features", "ours (s)", "scikit-learn's (s)")
    for rows, modes in ((5000, 300), (50_000, 1000)):
        z = np.random.default_rng(0).standard_normal((rows, 10))
        ours = best_of_three(our_features, z, modes)
        theirs = best_of_three(scikit_learns_features, z, modes)
        print_row(f"{rows:,} rows, {modes:,} modes", ours, theirs)


def interfaces(folder, rows):
    """Seconds for each call, command and stage."""
    frame, y, _ = table(rows, 8, seed=0)
    csv = folder / f"{rows}.csv"
    frame.assign(y=y).to_csv(csv, index=False)
    spectrum = rl.nystrom(rl.kernels.Matern(2), frame, 64)
    problem = rl.Problem(spectrum.model(frame, y - y.mean(), rl.losses.StudentT()), 25 * spectrum.eigenvalues, 1 / rows)
    rl.sample(problem, rows, scheme="semi_implicit", batch_size=32, warmup=0, draws=1)  # loads the compiled code
    program = BIN / "rkhs-langevin"
    return {
        "`rl.read_table`": seconds_for(rl.read_table, csv),
        "`rl.sample`": seconds_for(rl.sample, problem, rows),
        "`rl.sample`, SGLD": seconds_for(rl.sample, problem, rows, scheme="semi_implicit", batch_size=32, thin=20),
        "`rl.minimize`": seconds_for(rl.minimize, problem),
        "`rkhs-langevin fit`": command(program, "fit", csv, "--target", "y", "-o", "m.nc", cwd=folder),
        "`rkhs-langevin predict`": command(program, "predict", "m.nc", csv, "-o", "p.csv", cwd=folder),
        **stages(folder / f"project{rows}", rows),
    }


def stages(project, rows):
    """Seconds for each stage of one experiment, from its logs."""
    create_project(project)
    (project / "config/config.yaml").write_text(EXPERIMENT.format(rows))
    command(BIN / "snakemake", "--cores", "2", cwd=project)
    seconds = {}
    for log in sorted((project / "logs").rglob("*.log"), key=os.path.getmtime):
        stage = "page" if log.stem == "a" else log.stem  # a page's log has its experiment's name
        durations = re.findall(r"in ([\d.]+) s", log.read_text())
        seconds[f"stage {stage}"] = float(durations[-1])
    return seconds


def cores(folder):
    print_header("default workflow", "seconds")
    for count in ("2", "1"):
        project = folder / f"cores{count}"
        create_project(project)
        print_row(f"`--cores {count}`", command(BIN / "snakemake", "--cores", count, cwd=project))
    print_row("nothing to do", command(BIN / "snakemake", "--cores", "2", cwd=project))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=["start", "nystrom", "sizes", "cores"])
    parts = parser.parse_args().parts
    print_machine("snakemake", "scikit-learn")
    with tempfile.TemporaryDirectory() as name:
        if "start" in parts:
            start_up(Path(name))
        if "nystrom" in parts:
            nystrom()
        if "sizes" in parts:
            usual = interfaces(Path(name), 2000)
            large = interfaces(Path(name), 20_000)
            print_header("seconds", "2,000 rows", "20,000 rows")
            for label in usual:
                print_row(label, usual[label], large[label])
        if "cores" in parts:
            cores(Path(name))


if __name__ == "__main__":
    main()
