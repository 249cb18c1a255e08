"""Kernel posteriors on public tables, and how a sampler's effective samples per second on them are counted.

The ESS is ArviZ's, and the smallest over coefficients and their centred squares. A run counts only if its means and
variances agree with a longer, independent reference run.
"""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from common import public_table, timed

import rkhs_langevin as rl

# A run's moments are wrong if their errors, in standard errors, reach either of these.
MOST_RMS_SCORE = 1.5
MOST_SCORE = 7


class Posterior(NamedTuple):
    features: np.ndarray
    y: np.ndarray
    loss: rl.losses.Loss
    variances: np.ndarray  # of the prior

    @property
    def whitened_features(self):
        return self.features * np.sqrt(self.variances)


class Moments(NamedTuple):
    """For the coefficients, and then their centred squares."""

    mean: np.ndarray
    standard_error: np.ndarray
    ess: np.ndarray


def posterior_on(folder, table, loss, modes, amplitude):
    z, y = public_table(folder, table)
    z = (z - z.mean(0)) / (z.std(0) + 1e-12)
    if loss.target == "label":
        y = np.where(y == y[0], 1.0, -1.0)
    elif loss.target == "real":
        y = (y - y.mean()) / y.std()
    if modes > len(y):  # more modes than Nyström's method can give
        spectrum = rl.bases.Gaussian(np.sqrt(z.shape[1])).spectrum(modes, z.shape[1])
    else:
        spectrum = rl.nystrom(rl.kernels.Matern(np.sqrt(z.shape[1])), z, modes, n_landmarks=max(1000, modes + 200))
    return Posterior(spectrum.features(z), y.astype(float), loss, amplitude**2 * spectrum.eigenvalues)


def _sample(posterior, **settings):
    features, y, loss, variances = posterior
    problem = rl.Problem(rl.LinearModel(features, y, loss), variances, lam=1 / len(y))
    return rl.sample(problem, beta=len(y), **settings)["posterior"]["x"].values


def run_ours(posterior, **settings):
    """Draws of the prior-whitened coefficients, which the peers work in; and the seconds that sampling took."""
    draws, seconds = timed(_sample, posterior, **settings)
    return draws / np.sqrt(posterior.variances), seconds


def compile_ours(posterior):
    features, y, loss, variances = posterior
    run_ours(Posterior(features[:50, :8], y[:50], loss, variances[:8]))


def reference_for(posterior):
    return moments(run_ours(posterior, seed=1000, target_ess=8000)[0])


def log_likelihood(loss, u, y):
    """In JAX."""
    import jax
    import jax.numpy as jnp

    if loss.target == "label":
        return jax.nn.log_sigmoid(y * u).sum()
    if loss.target == "count":
        return (y * u - jnp.exp(u)).sum()
    return -(loss.df + 1) / 2 * jnp.log1p((u - y) ** 2 / (loss.df * loss.scale**2)).sum()


def moments(draws):
    draws = np.asarray(draws, float)
    quantities = np.concatenate([draws, (draws - draws.mean((0, 1))) ** 2], axis=2)
    ess = array_stats.ess(quantities, chain_axis=0, draw_axis=1, method="mean")
    return Moments(quantities.mean((0, 1)), quantities.std((0, 1)) / np.sqrt(ess), ess)


def rate(draws, seconds, reference):
    """ESS per second, or 0 if the moments are wrong."""
    found = moments(draws)
    scores = (found.mean - reference.mean) / np.hypot(found.standard_error, reference.standard_error)
    agrees = np.sqrt(np.mean(scores**2)) < MOST_RMS_SCORE and np.abs(scores).max() < MOST_SCORE
    return float(found.ess.min() / seconds) if agrees else 0.0
