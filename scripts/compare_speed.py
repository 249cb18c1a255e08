"""Times this checkout beside an earlier commit, through the public names. Usage: compare_speed.py COMMIT [ROUNDS]

The two take turns in fresh processes, and each case counts at its quickest, so a passing load favours neither.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import rkhs_langevin as rl

ROOT = Path(__file__).resolve().parents[1]
SECONDS_FOR_A_CASE = 1.5


def linear(rows, modes, loss):
    rng = np.random.default_rng(0)
    inputs = rng.random(rows)
    y = np.sin(9 * inputs) + rng.standard_t(3, rows) / 3
    spectrum = rl.bases.PowerLaw(2).spectrum(modes)
    return rl.Problem(spectrum.model(inputs, np.sign(y) if loss.target == "label" else y, loss), spectrum.eigenvalues)


def steps(problem, chains, count, scheme="semi_implicit", **options):
    settings = {"step_size": 1e-3, "warmup": 0, "draws": 10, "thin": count // 10, "dtype": "float32"}
    return partial(rl.sample, problem, 100.0, scheme=scheme, chains=chains, **settings | options)


def cases():
    rng = np.random.default_rng(0)
    losses = rl.losses
    inputs = rng.random((800, 6))
    y = np.sin(5 * inputs[:, 0]) + 0.1 * rng.standard_normal(800)
    network = rl.Problem(rl.NetworkModel(inputs, y, np.ones(32) / 32), np.ones(192))
    tensor = rl.Problem(rl.TensorModel(rng.random((800, 3, 16)), y, 3), np.ones(144))
    diagonal = rl.Problem(rl.DiagonalModel(np.ones(1000), np.ones(1000)), np.ones(1000))
    grid = rl.Problem(rl.GridModel(rl.bases.PowerLaw(), 300, y), np.ones(300))
    objective = rl.Problem(rl.Objective(lambda x: ((x * x).sum(1) / 2, x)), np.ones(16), 1.0)
    large = linear(50_000, 128, losses.Logistic())
    regressor = rl.LangevinRegressor(random_state=0).fit(inputs, y)
    return {
        "steps, tiny": steps(linear(20, 8, losses.Squared()), 16, 50_000),
        "steps, one chain": steps(linear(500, 64, losses.Logistic()), 1, 20_000),
        "steps, many chains": steps(linear(1500, 200, losses.Savage()), 120, 100),
        "steps, many modes": steps(linear(90, 9000, losses.Squared()), 10, 300),
        "steps, postprocessed": steps(linear(190, 45, losses.Welsch()), 12, 10_000, "postprocessed", dtype="float64"),
        "steps, SGLD": steps(large, 50, 1000, batch_size=40),
        "steps, SVRG-LD": steps(large, 16, 1000, batch_size=40, svrg_period=500),
        "steps, network": steps(network, 16, 300),
        "steps, tensor": steps(tensor, 16, 1000),
        "steps, tensor batches": steps(tensor, 16, 2000, batch_size=32),
        "steps, diagonal": steps(diagonal, 16, 5000),
        "steps, grid": steps(grid, 16, 500),
        "steps, own objective": steps(objective, 12, 4000),
        "hmc, small": partial(rl.sample, linear(200, 60, losses.Logistic()), 200.0),
        "hmc, large": partial(rl.sample, linear(1500, 256, losses.Logistic()), 1500.0),
        "hmc, not convex": partial(rl.sample, linear(400, 64, losses.StudentT(0.3)), 400.0),
        "hmc, tempered": partial(
            rl.sample, linear(300, 32, losses.Welsch(0.2)), 300.0, temper=True, chains=12, draws=30
        ),
        "hmc, own objective": partial(rl.sample, objective, 1.0),
        "preconditioned": partial(rl.sample, large, 50_000.0, scheme="preconditioned", batch_size=100),
        "minimize": partial(rl.minimize, linear(300, 32, losses.Welsch(0.2))),
        "nystrom": lambda: rl.nystrom(rl.kernels.Matern(), inputs, 200).features(inputs),
        "fit": lambda: rl.LangevinRegressor(random_state=0).fit(inputs, y),
        "fit, labels": lambda: rl.LangevinClassifier(random_state=0).fit(inputs[:300], y[:300] > 0),
        "predict": partial(regressor.predict_interval, np.tile(inputs, (10, 1))),
    }


def quickest(case):
    """The first call is left out, since it may compile."""
    case()
    times = []
    while sum(times) < SECONDS_FOR_A_CASE:
        began = time.perf_counter()
        case()
        times.append(time.perf_counter() - began)
    return min(times)


def timed_in(source):
    environment = {**os.environ, "PYTHONPATH": str(source)}
    return json.loads(subprocess.check_output([sys.executable, __file__, "--time"], env=environment))


def compare(commit, rounds="3"):
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        pairs = [(timed_in(Path(folder) / "src"), timed_in(ROOT / "src")) for _ in range(int(rounds))]
    print(f"{'seconds':24}{commit:>10}{'now':>10}{'ratio':>8}")
    for name in pairs[0][0]:
        then = min(earlier[name] for earlier, _ in pairs)
        now = min(later[name] for _, later in pairs)
        print(f"{name:24}{then:10.4f}{now:10.4f}{now / then:8.2f}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--time"]:
        warnings.simplefilter("ignore", rl.ConvergenceWarning)
        print(json.dumps({name: quickest(case) for name, case in cases().items()}))
    elif len(sys.argv) in (2, 3):
        compare(*sys.argv[1:])
    else:
        sys.exit(__doc__)
