"""Runs ArviZ's main functions on a run, in whichever version is installed. Usage: check_arviz.py [FOLDER_FOR_PLOTS]"""

import sys
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import rkhs_langevin as rl

rng = np.random.default_rng(0)
features = rng.standard_normal((100, 3))
labels = np.sign(features[:, 0] + rng.logistic(size=100))
problem = rl.Problem(rl.LinearModel(features, labels, rl.losses.Logistic()), np.ones(3), lam=1 / 100)
run = rl.sample(problem, 100, chains=4)
data = rl.to_arviz(run, problem)

summary = az.summary(data, round_to=6)
assert summary["ess_bulk"].min() > 0.9 * run.attrs["ess"]
assert summary["r_hat"].max() < run.attrs["rhat"] + 1e-3
loo = az.loo(data, pointwise=True)
assert loo.pareto_k.max() < 0.7
print(f"ArviZ {az.__version__}", summary, loo, sep="\n")
for plot in (az.plot_trace, az.plot_energy):
    plot(data)
    if len(sys.argv) > 1:
        plt.savefig(Path(sys.argv[1]) / f"{plot.__name__}-{az.__version__}.png")
