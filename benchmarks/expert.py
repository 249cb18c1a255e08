"""Effective samples per second on eight kernel posteriors: rl.sample's defaults against an expert's tools.

The peers are hand-tuned HMC, and PyMC with nutpie. Time counts set-up and warm-up, but not compilation.
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import hand_tuned_hmc
import numpy as np
from common import geometric_mean, print_header, print_machine, print_row
from posteriors_on_tables import compile_ours, posterior_on, rate, reference_for, run_ours

import rkhs_langevin as rl

# table: loss, modes, prior amplitude
POSTERIORS = {
    "pima": (rl.losses.Logistic(), 64, 2.0),
    "german_numeric": (rl.losses.Logistic(), 512, 2.0),
    "concrete": (rl.losses.StudentT(0.3, 4.0), 256, 1.0),
    "banknote": (rl.losses.Logistic(), 128, 5.0),
    "winequality_red": (rl.losses.Poisson(), 64, 1.0),
    "abalone": (rl.losses.Poisson(), 512, 1.0),
    "phoneme": (rl.losses.Logistic(), 256, 3.0),
    "power_plant": (rl.losses.StudentT(0.2, 4.0), 128, 1.0),
}
SEEDS = (1, 2, 3)


def hand_tuned_rate(posterior, reference):
    """The median over seeds, at the setting that is best on another seed."""
    settings = hand_tuned_hmc.best_settings(posterior)
    best = max(settings, key=lambda setting: hand_tuned_hmc.rates(posterior, setting, reference, [0]))
    return np.median(hand_tuned_hmc.rates(posterior, best, reference, SEEDS)), best.steps


def nutpie_rate(posterior, reference, python):
    """The better of nutpie's two kinds of metric. PyMC caps Numba's version, so it has an interpreter of its own."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "posterior.npz"
        loss = posterior.loss
        np.savez(path, features=posterior.whitened_features, y=posterior.y, loss=loss.name, parameters=loss.parameters)
        subprocess.run([python, Path(__file__).with_name("with_nutpie.py"), path], check=True, capture_output=True)
        runs = [np.load(result) for result in Path(folder).glob("run_*.npz")]
        return max(rate(run["draws"], float(run["seconds"]), reference) for run in runs)


def compare(folder, name, pymc_python):
    """Prints a posterior's row, and returns our rate over each peer's."""
    posterior = posterior_on(folder, name, *POSTERIORS[name])
    compile_ours(posterior)
    reference = reference_for(posterior)
    ours = np.median([rate(*run_ours(posterior, seed=seed), reference) for seed in SEEDS])
    hand_tuned, steps = hand_tuned_rate(posterior, reference)
    nutpie = nutpie_rate(posterior, reference, pymc_python) if pymc_python else np.nan
    ratios = ours / hand_tuned, ours / nutpie
    print_row(name, type(posterior.loss).__name__, *posterior.features.shape, ours, hand_tuned, steps, nutpie, *ratios)
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public tables")
    parser.add_argument("--only", nargs="*", default=list(POSTERIORS))
    parser.add_argument("--pymc-python", help="an interpreter that has PyMC and nutpie; without it they are left out")
    arguments = parser.parse_args()
    warnings.simplefilter("error", rl.ConvergenceWarning)
    print_machine("jax", "blackjax")
    print_header("table", "loss", "rows", "modes", "ours", "hand-tuned", "its steps", "nutpie", "× HMC", "× nutpie")
    ratios = np.array([compare(arguments.data, name, arguments.pymc_python) for name in arguments.only])
    for peer, column in zip(("hand-tuned HMC", "PyMC with nutpie"), ratios.T, strict=True):
        print(f"\nGeometric mean {geometric_mean(column):.2f}× {peer}; least {column.min():.2f}×.")


if __name__ == "__main__":
    main()
