"""rl.minimize against L-BFGS restarts, Adam and basin hopping, each given the time that it took."""

import argparse
import contextlib
import time
from collections import Counter

import numpy as np
from common import print_header, print_machine, print_row, timed
from scipy import optimize

import rkhs_langevin as rl

TOLERANCE = 1e-3  # relative; a value further than this above the best of all methods is a miss


def robust_regression(rng):
    rows = rng.integers(120, 300)
    modes = rng.integers(24, 64)
    spectrum = rl.bases.PowerLaw(2).spectrum(modes)
    z = rng.random(rows)
    y = spectrum.features(z) @ (rng.standard_normal(modes) * spectrum.eigenvalues**0.75) * 2
    y += 0.05 * rng.standard_normal(rows)
    outliers = rng.random(rows) < rng.uniform(0.4, 0.5)
    y[outliers] += rng.normal(rng.uniform(0, 3), 2, outliers.sum())
    loss = rl.losses.Welsch(0.1) if rng.random() < 0.5 else rl.losses.Tukey(0.25)
    return rl.Problem(spectrum.model(z, y, loss), spectrum.eigenvalues, lam=1e-3)


def tensor(rng):
    rows = rng.integers(150, 300)
    rank = rng.integers(2, 4)
    inputs = rng.integers(3, 5)
    spectrum = rl.bases.PowerLaw(2).spectrum(n_modes=5)
    features = np.stack([spectrum.features(z) for z in rng.random((inputs, rows))], axis=1)
    teacher = rl.TensorModel(features, np.zeros(rows), rank + 1)
    y = teacher.predict(rng.standard_normal((1, teacher.n_modes)))[0]
    model = rl.TensorModel(features, y / y.std() + 0.1 * rng.standard_normal(rows), rank)
    return rl.Problem(model, model.eigenvalues(spectrum.eigenvalues), lam=1e-4)


def network(rng):
    rows = rng.integers(150, 300)
    width = rng.integers(6, 13)
    dimension = rng.integers(3, 6)
    z = np.column_stack([rng.standard_normal((rows, dimension)), np.ones(rows)])
    outputs = 3 * (-1.0) ** np.arange(width) / np.arange(1, width + 1) ** 0.6
    teacher = rl.NetworkModel(z, np.zeros(rows), outputs)
    y = teacher.predict(3 * rng.standard_normal((1, teacher.n_modes)))[0] + 0.05 * rng.standard_normal(rows)
    model = rl.NetworkModel(z, y, outputs)
    return rl.Problem(model, model.eigenvalues(np.arange(1.0, width + 1) ** -1), lam=1e-5)


class OutOfTime(Exception):
    pass


class TimedObjective:
    """The same compiled objective for every peer, in whitened coordinates. It keeps the best value seen."""

    def __init__(self, problem, seconds):
        self.problem = problem
        self.deadline = time.perf_counter() + seconds
        self.best = np.inf
        self.prior_sd = np.sqrt(problem.eigenvalues)

    def many(self, v):
        if time.perf_counter() > self.deadline:
            raise OutOfTime
        values, gradient = self.problem.value_and_grad(v * self.prior_sd)
        self.best = np.fmin(self.best, values.min())
        return values, gradient * self.prior_sd

    def __call__(self, v):
        values, gradient = self.many(v[None])
        return values[0], gradient[0]


def random_start(objective, rng, count):
    directions = rng.standard_normal((count, len(objective.prior_sd)))
    sizes = np.exp(rng.uniform(np.log(0.1), np.log(3), (count, 1)))
    return directions * sizes


def first_start(objective, rng):
    """The ridge fit, where the model is linear."""
    model = objective.problem.model
    if not isinstance(model, rl.LinearModel):
        return random_start(objective, rng, 1)[0]
    gram = model.features.T @ model.features / model.n_rows + np.diag(objective.problem.precision)
    return np.linalg.solve(gram, model.features.T @ model.y / model.n_rows) / objective.prior_sd


def lbfgs_restarts(objective, rng):
    start = ridge = first_start(objective, rng)
    while True:
        optimize.minimize(objective, start, jac=True, method="L-BFGS-B")
        start = random_start(objective, rng, 1)[0]
        if isinstance(objective.problem.model, rl.LinearModel):
            start += ridge


def adam(objective, rng):
    """24 runs at once, over a range of learning rates with cosine decay, restarted while time remains."""
    runs = 24
    steps = 1500
    while True:
        v = random_start(objective, rng, runs)
        rates = np.geomspace(0.01, 0.5, runs)[:, None]
        v[::4] = first_start(objective, rng)
        mean = 0.0
        mean_square = 0.0
        for step in range(1, steps + 1):
            _, gradient = objective.many(v)
            mean = 0.9 * mean + 0.1 * gradient
            mean_square = 0.99 * mean_square + 0.01 * gradient**2
            direction = mean / (1 - 0.9**step) / (np.sqrt(mean_square / (1 - 0.99**step)) + 1e-12)
            v = v - rates * (1 + np.cos(np.pi * step / steps)) / 2 * direction


def basin_hopping(objective, rng):
    local = {"jac": True, "method": "L-BFGS-B"}
    start = first_start(objective, rng)
    optimize.basinhopping(objective, start, niter=10**9, T=0.01, interval=5, minimizer_kwargs=local, rng=rng)


PEERS = {"L-BFGS restarts": lbfgs_restarts, "Adam": adam, "basinhopping": basin_hopping}


def run_peer(peer, problem, seconds, seed):
    objective = TimedObjective(problem, seconds)
    with contextlib.suppress(OutOfTime), np.errstate(all="ignore"):
        peer(objective, np.random.default_rng(seed))
    return objective.best


def compare(problem, seed):
    """The methods that miss the best minimum, and the seconds that each was given."""
    minimum, seconds = timed(rl.minimize, problem, seed=seed)
    values = {"ours": minimum.fun}
    for name, peer in PEERS.items():
        values[name] = run_peer(peer, problem, seconds, seed)
    good_enough = min(values.values()) * (1 + TOLERANCE)
    return [name for name, value in values.items() if value > good_enough], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=20, help="problems of each kind")
    parser.add_argument("--seed", type=int, default=1000)
    arguments = parser.parse_args()
    print_machine("scipy")
    print_header("problems", "mean seconds", "rl.minimize misses", *PEERS)
    totals = Counter()
    for make in (robust_regression, tensor, network):
        rl.minimize(make(np.random.default_rng(0)), max_rounds=1)  # compiles
        misses = Counter()
        seconds = []
        for seed in range(arguments.seed, arguments.seed + arguments.each):
            missed, took = compare(make(np.random.default_rng(seed)), seed)
            misses.update(missed)
            seconds.append(took)
        print_row(f"{arguments.each} {make.__name__}", np.mean(seconds), *(misses[name] for name in ("ours", *PEERS)))
        totals += misses
    print_row(f"all {3 * arguments.each}", "", *(totals[name] for name in ("ours", *PEERS)))


if __name__ == "__main__":
    main()
