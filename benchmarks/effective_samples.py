"""Effective samples per second on real posteriors: rl.sample's defaults against four tuned peers.

Time counts set-up and warm-up but not compilation. All sides use float64 and every core; peers work in prior-whitened
coordinates.
"""

import argparse
import os
import warnings
from functools import partial
from typing import NamedTuple

os.environ.update(JAX_ENABLE_X64="1", JAX_NUM_CPU_DEVICES=str(os.cpu_count()))

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from common import geometric_mean, print_header, print_machine, print_row, seconds_for, timed
from posteriors_on_tables import compile_ours, log_likelihood, posterior_on, rate, reference_for, run_ours

import rkhs_langevin as rl
from rkhs_langevin.backends.threads import thread_count

# table, loss, modes, prior amplitude
POSTERIORS = {
    "sonar": (rl.losses.Logistic(), 32, 3.0),
    "ionosphere": (rl.losses.Logistic(), 256, 5.0),
    "banknote": (rl.losses.Logistic(), 128, 5.0),
    "concrete": (rl.losses.StudentT(0.3, 4.0), 256, 1.0),
    "abalone": (rl.losses.Poisson(), 512, 1.0),
    "pima": (rl.losses.Logistic(), 2048, 2.0),
    "power_plant": (rl.losses.StudentT(0.2, 4.0), 128, 1.0),
}
NUTS_WARMUP = 200
# Of each peer's chain. Ten times the warm-up or more, so that the rate is that of sampling and not of warming up.
FEWEST_DRAWS = 2000
MOST_DRAWS = 5000
PEER_WORK = 4e8  # draws × rows × modes; between those bounds, a larger posterior gets fewer draws
DENSE_METRIC_MODES = 128  # up to here BlackJAX's NUTS is also run with a dense metric, and the better rate counts


class PeerRun(NamedTuple):
    draws: np.ndarray
    seconds: float
    compiling_seconds: float


def scan(step, state, key, count):
    return jax.lax.scan(step, state, jax.random.split(key, count))


def blackjax_nuts(likelihood, key, v, draws, dense=False):
    def density(v):
        return likelihood(v) - v @ v / 2

    adaptation = blackjax.window_adaptation(
        blackjax.nuts, density, not dense, adaptation_info_fn=blackjax.adaptation.base.get_filter_adapt_info_fn()
    )
    warmup_key, sampling_key = jax.random.split(key)
    warmup = 3 * NUTS_WARMUP if dense else NUTS_WARMUP
    (state, parameters), _ = adaptation.run(warmup_key, v, warmup)
    kernel = blackjax.nuts(density, **parameters)

    def step(state, key):
        state = kernel.step(key, state)[0]
        return state, state.position

    return scan(step, state, sampling_key, draws)[1]


def numpyro_nuts(likelihood, key, v, draws):
    begin, advance = numpyro.infer.hmc.hmc(lambda v: v @ v / 2 - likelihood(v), algo="NUTS")
    state = begin(v, NUTS_WARMUP, rng_key=key)

    def step(state, _):
        state = advance(state)
        return state, state.z

    return jax.lax.scan(step, state, length=NUTS_WARMUP + draws)[1][NUTS_WARMUP:]


def thinned(move, state, key, draws, thin=10):
    def draw(state, key):
        state = scan(lambda state, key: (move(key, state), None), state, key, thin)[0]
        return state, state.position

    return scan(draw, state, key, draws)[1]


def mgrad(likelihood, key, v, draws):
    """Its step is tuned to the acceptance of 0.55 that its authors advise."""
    identity = jnp.eye(len(v))
    factors = blackjax.mcmc.marginal_latent_gaussian.CovarianceSVD(identity, jnp.ones(len(v)), identity)

    def kernel(log_step):
        return blackjax.mgrad_gaussian(likelihood, cov_svd=factors, step_size=jnp.exp(log_step))

    def tune(carry, key):
        state, log_step, count = carry
        state, info = kernel(log_step).step(key, state)
        return (state, log_step + (info.acceptance_rate - 0.55) / count**0.5, count + 1), None

    warmup_key, sampling_key = jax.random.split(key)
    start = (kernel(0.0).init(v), jnp.array(-4.0), jnp.array(1.0))
    (state, log_step, _), _ = scan(tune, start, warmup_key, 2 * draws)
    return thinned(lambda key, state: kernel(log_step).step(key, state)[0], state, sampling_key, draws)


def elliptical(likelihood, key, v, draws):
    kernel = blackjax.elliptical_slice(likelihood, mean=jnp.zeros(len(v)), cov=jnp.ones(len(v)))
    warmup = draws // 5
    positions = thinned(lambda key, state: kernel.step(key, state)[0], kernel.init(v), key, warmup + draws)
    return positions[warmup:]


PEERS = {"BlackJAX NUTS": blackjax_nuts, "NumPyro NUTS": numpyro_nuts, "mgrad": mgrad, "elliptical": elliptical}


def run_peer(peer, loss, data, draws):
    """One chain for each core."""
    cores = thread_count()
    keys = jax.random.split(jax.random.key(0), cores)
    starts = jnp.zeros((cores, data[0].shape[1]))

    def chain(key, v, data):
        features, y = data
        return peer(lambda v: log_likelihood(loss, features @ v, y), key, v, draws)

    chains = jax.pmap(chain, in_axes=(0, 0, None))
    compiled, compiling_seconds = timed(lambda: chains.lower(keys, starts, data).compile())
    positions, seconds = timed(lambda: np.asarray(compiled(keys, starts, data)))
    return PeerRun(positions, seconds, compiling_seconds)


def peer_rates(posterior, reference):
    """Each peer's ESS per second, and their mean seconds of compiling."""
    features, y, loss, variances = posterior
    data = (jnp.asarray(posterior.whitened_features), jnp.asarray(y))
    draws = int(np.clip(PEER_WORK / features.size, FEWEST_DRAWS, MOST_DRAWS))
    rates = []
    compiling_seconds = []
    for peer in PEERS.values():
        runs = [run_peer(peer, loss, data, draws)]
        if peer is blackjax_nuts and len(variances) <= DENSE_METRIC_MODES:
            runs.append(run_peer(partial(peer, dense=True), loss, data, draws))
        rates.append(max(rate(run.draws, run.seconds, reference) for run in runs))
        compiling_seconds.append(runs[0].compiling_seconds)
    return rates, np.mean(compiling_seconds)


def compare(folder, name):
    """Prints a posterior's row, and returns our rate over the best peer's."""
    posterior = posterior_on(folder, name, *POSTERIORS[name])
    our_compiling = seconds_for(compile_ours, posterior)
    draws, seconds = run_ours(posterior, seed=0)
    reference = reference_for(posterior)
    their_rates, their_compiling = peer_rates(posterior, reference)
    our_rate = rate(draws, seconds, reference)
    ratio = our_rate / max(their_rates)
    rates = [value or "wrong moments" for value in (our_rate, *their_rates)]
    compiling = f"{our_compiling:.1f}, {their_compiling:.1f}"
    print_row(name, type(posterior.loss).__name__, *posterior.features.shape, *rates, ratio, compiling)
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public tables")
    parser.add_argument("--only", nargs="*", default=list(POSTERIORS))
    arguments = parser.parse_args()
    warnings.simplefilter("error", rl.ConvergenceWarning)
    print_machine("jax", "blackjax", "numpyro")
    print_header("posterior", "loss", "rows", "modes", "ours", *PEERS, "× best", "compiling: ours, peers (s)")
    ratios = [compare(arguments.data, name) for name in arguments.only]
    print(f"\nGeometric mean {geometric_mean(ratios):.1f}× the best peer; least {min(ratios):.1f}×.")


if __name__ == "__main__":
    main()
