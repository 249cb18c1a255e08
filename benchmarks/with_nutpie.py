"""PyMC with nutpie on the posterior in a file, for expert.py. Each kind of metric leaves a run beside that file."""

import os
import sys
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # there is a chain on each core

import numpy as np
import nutpie
import pymc as pm

TUNE = 400  # nutpie's default
DRAWS = 1000  # likewise


def model_of(features, y, loss, parameters):
    with pm.Model() as model:
        u = pm.math.dot(features, pm.Normal("v", shape=features.shape[1]))
        if loss == "logistic":
            pm.Bernoulli("y", logit_p=u, observed=y > 0)
        elif loss == "poisson":
            pm.Poisson("y", pm.math.exp(u), observed=y)
        else:
            pm.StudentT("y", mu=u, sigma=parameters[0], nu=parameters[1], observed=y)
    return model


def main():
    path = Path(sys.argv[1])
    given = np.load(path)
    model = model_of(given["features"], given["y"], str(given["loss"]), given["parameters"])
    compiled = nutpie.compile_pymc_model(model)
    settings = {"draws": DRAWS, "tune": TUNE, "chains": os.cpu_count(), "cores": os.cpu_count(), "seed": 1}
    settings |= {"progress_bar": False, "save_warmup": False}
    for low_rank in (False, True):
        began = time.perf_counter()
        trace = nutpie.sample(compiled, low_rank_modified_mass_matrix=low_rank, **settings)
        seconds = time.perf_counter() - began
        np.savez(path.with_name(f"run_{low_rank}.npz"), draws=trace["posterior"]["v"].values, seconds=seconds)


if __name__ == "__main__":
    main()
