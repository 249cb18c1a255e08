"""An expert's HMC in BlackJAX: whitened by the Laplace approximation, in float32, with 48 chains on every core.

The whitening is folded into the features, so a step costs the likelihood's two products and no other. The number of
steps, their size and the split over devices are searched for off the clock. The Laplace fit is on it.
"""

import os
from functools import partial
from typing import NamedTuple

os.environ.update(JAX_NUM_CPU_DEVICES=str(os.cpu_count()), JAX_PLATFORMS="cpu")

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from common import timed
from posteriors_on_tables import log_likelihood, moments, rate
from scipy import linalg

from rkhs_langevin.backends.threads import thread_count

CHAINS = 48
BURN_IN = 12  # moves, from draws of the approximation
DRAWS = 200  # of each chain: more in all than our default run takes, which spreads the peer's set-up more thinly
PILOT_DRAWS = 60
STEP_COUNTS = (1, 2, 3, 4, 5, 6, 8, 11, 16, 24)
TRAJECTORY_LENGTHS = (1.1, 1.4, 1.7, 2.1)  # in standard deviations; a quarter turn is 1.57
PATIENCE = 2  # step counts in a row that are no better end the search
NEWTON_TOLERANCE = 0.01  # in the log density


class Whitened(NamedTuple):
    """v = mode + z @ root. In z, the prior is independent normals."""

    features: np.ndarray
    offsets: np.ndarray
    y: np.ndarray
    prior_shift: np.ndarray
    prior_scale: np.ndarray


class Setting(NamedTuple):
    steps: int
    length: float
    devices: int


def laplace(posterior):
    """By damped Newton steps, with the Hessians in float32."""
    features, y, loss = posterior.whitened_features, posterior.y, posterior.loss
    single = features.astype(np.float32)
    identity = np.eye(features.shape[1])
    v = np.zeros(len(identity))

    def energy(v):
        return loss(features @ v, y).sum() + v @ v / 2

    def gram(weights):
        return single.T @ (single * weights.astype(np.float32)[:, None]) + identity

    while True:
        u = features @ v
        gradient = loss.derivative(u, y) @ features + v
        weights = loss.curvature(u, y) if loss.convex else loss.derivative(u, y) / (u - y)  # or reweighted squares
        step = linalg.cho_solve(linalg.cho_factor(gram(weights)), gradient)
        if step @ gradient < 2 * NEWTON_TOLERANCE:
            break
        while energy(v - step) > energy(v):
            step /= 2
        v = v - step
    precisions, vectors = linalg.eigh(gram(loss.curvature(u, y)), driver="evd")
    scales = np.maximum(precisions, 1) ** -0.5
    root = (vectors * scales).T
    arrays = Whitened(single @ root.T.astype(np.float32), u, y, v @ vectors, scales)
    return v, root, Whitened._make(np.asarray(array, np.float32) for array in arrays)


def _chain(loss, draws, steps, key, data, length):
    def density(z):
        likelihood = log_likelihood(loss, data.features @ z + data.offsets, data.y)
        return likelihood - ((data.prior_shift + data.prior_scale * z) ** 2).sum() / 2

    modes = len(data.prior_scale)
    kernel = blackjax.hmc(density, length / steps, jnp.ones(modes, jnp.float32), steps)

    def move(state, key):
        state = kernel.step(key, state)[0]
        return state, state.position

    start_key, key = jax.random.split(key)
    start = kernel.init(jax.random.normal(start_key, (modes,), jnp.float32))
    return jax.lax.scan(move, start, jax.random.split(key, BURN_IN + draws))[1][BURN_IN:]


def compiled(loss, data, draws, steps, devices):
    """A function from (data, length, seed) to draws of z."""
    chains = jax.vmap(partial(_chain, loss, draws, steps), (0, None, None))

    def keys(seed):
        return jax.random.split(jax.random.key(seed), (devices, CHAINS // devices))

    run = jax.pmap(chains, in_axes=(0, None, None)).lower(keys(0), data, np.float32(1)).compile()
    return lambda data, length, seed: np.asarray(run(keys(seed), data, np.float32(length))).reshape(CHAINS, draws, -1)


def best_settings(posterior):
    """The two with the most ESS for each gradient in a pilot run, each on one device and on one for each core."""
    _, root, data = laplace(posterior)
    found = []
    for steps in STEP_COUNTS:
        run = compiled(posterior.loss, data, PILOT_DRAWS, steps, thread_count())
        ess = [np.nan_to_num(moments(run(data, length, 0) @ root).ess).min() for length in TRAJECTORY_LENGTHS]
        found.append((max(ess) / steps, steps, TRAJECTORY_LENGTHS[np.argmax(ess)]))
        if max(found) not in found[-PATIENCE:] and max(ess) > CHAINS * PILOT_DRAWS / 10:
            break
    return [Setting(*best[1:], devices) for best in sorted(found)[-2:] for devices in {1, thread_count()}]


def rates(posterior, setting, reference, seeds):
    """ESS per second for each seed."""
    run = compiled(posterior.loss, laplace(posterior)[2], DRAWS, setting.steps, setting.devices)

    def whole(seed):
        mode, root, data = laplace(posterior)
        return mode.astype(np.float32) + run(data, setting.length, seed) @ root.astype(np.float32)

    return [rate(*timed(whole, seed), reference) for seed in seeds]
