"""Uses compiled features in the order given, and checks each against plain NumPy. Usage: cache_users.py NAME..."""

import sys

import numpy as np

import rkhs_langevin as rl


def gradient(loss, dtype=np.float64):
    rng = np.random.default_rng(0)
    features, y = rng.standard_normal((12, 12)), np.sign(rng.standard_normal(12))
    model = rl.LinearModel(features, y, loss)
    for chains in (1, 2, 4, 6, 13):  # each tile of the product
        x = rng.standard_normal((chains, 12))
        expected = loss.derivative(x @ features.T, y) @ features / 12
        np.testing.assert_allclose(model.grad(x.astype(dtype)), expected, atol=1e3 * np.finfo(dtype).eps)


def nystrom():
    for rows in (12, 13, 14, 16):
        z = np.linspace(0, 1, rows)
        features = rl.nystrom(rl.kernels.Matern(0.5), z, 4).features(z)
        np.testing.assert_allclose(features.T @ features / rows, np.eye(4), atol=1e-10)


def steps():
    model = rl.LinearModel(np.eye(3), [1, 2, 3])
    run = rl.sample(rl.Problem(model, np.ones(3), 1.0), 1e30, scheme="semi_implicit", draws=1, chains=7)
    np.testing.assert_allclose(run["posterior"]["x"][:, 0], np.tile([0.25, 0.5, 0.75], (7, 1)))


FEATURES = {
    "squared": lambda: gradient(rl.losses.Squared()),
    "savage": lambda: gradient(rl.losses.Savage()),
    "probit": lambda: gradient(rl.losses.Probit()),
    "single": lambda: gradient(rl.losses.Logistic(), np.float32),
    "nystrom": nystrom,
    "steps": steps,
}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        FEATURES[name]()
