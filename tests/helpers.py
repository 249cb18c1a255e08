"""Problems and checks that several test files use."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import rkhs_langevin as rl

ROOT = Path(__file__).parents[1]
TEST_FOLDERS = sorted({path.parent for path in ROOT.glob("tests/**/*.py")})
LIMIT = 5.0  # standard errors; a few hundred comparisons pass together more than 99.9% of the time

# Columns of a small table.
ROWS = 60
RAMP = np.linspace(0, 1, ROWS)
NOISE = 0.05 * np.random.default_rng(0).standard_normal(ROWS)
SWITCH = np.arange(ROWS) % 2 == 0


def regression(rows=40, modes=4, loss=None, lam=0.3, lam0=0.0, seed=0):
    """Correlated features, so that H is far from diagonal."""
    rng = np.random.default_rng(seed)
    features = (rng.standard_normal((rows, modes)) + rng.standard_normal((rows, 1))) / np.sqrt(modes)
    y = features @ rng.standard_normal(modes) + 0.5 * rng.standard_normal(rows)
    loss = loss or rl.losses.Squared()
    y = {"label": np.sign(y), "count": np.round(np.exp(y / 2))}.get(loss.target, y)
    return rl.Problem(rl.LinearModel(features, y, loss), np.arange(1.0, modes + 1) ** -2, lam, lam0)


MODELS = ["linear", "network", "tensor", "diagonal", "grid"]


def problem_with(model, loss=None):
    """A small problem of six modes for each kind of built-in model."""
    rng = np.random.default_rng(0)
    z, y = rng.standard_normal((40, 6)) / 2, np.sign(rng.standard_normal(40))
    loss = loss or rl.losses.Logistic()
    if loss.target == "count":
        y = y + 1
    build = {
        "linear": lambda: rl.LinearModel(z, y, loss),
        "network": lambda: rl.NetworkModel(z[:, :3], y, [1.0, -0.5], loss),
        "tensor": lambda: rl.TensorModel(z.reshape(40, 2, 3), y, 1, loss),
        "diagonal": lambda: rl.DiagonalModel(z[0], y[:6], loss),
        "grid": lambda: rl.GridModel(rl.bases.BrownianMotion(), 6, y, loss),
    }
    return rl.Problem(build[model](), np.arange(1.0, 7) ** -2, 0.3)


def gaussian_parts(problem):
    """H, b and D, straight from the data."""
    features, y = problem.model.features, problem.model.y
    return features.T @ features / len(y), features.T @ y / len(y), np.diag(problem.precision)


def draws_of(run):
    return run["posterior"]["x"].values


def score(by_chain, expected):
    """The largest error of the mean over independent chains, in standard errors."""
    error = by_chain.std(0, ddof=1) / np.sqrt(len(by_chain))
    return np.abs((by_chain.mean(0) - expected) / error).max()


def moment_score(x, mean, covariance):
    centred = x - mean
    second = np.einsum("cdi,cdj->cij", centred, centred) / x.shape[1]
    return max(score(x.mean(1), mean), score(second, covariance))


def flipped(content, position):
    """`content` with one bit of that byte changed."""
    damaged = bytearray(content)
    damaged[position] ^= 1 << position % 8
    return damaged


def python(*arguments, cwd=None, env=None, check=True):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, TEST_FOLDERS)), **(env or {})}
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert not check or result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result
