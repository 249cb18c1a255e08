"""Effective samples per second on real posteriors: rl.sample's defaults against four tuned peers.

The ESS is ArviZ's, and the smallest over coefficients and their centred squares. Time counts set-up and
warm-up but not compilation. All sides use float64 and every core; peers work in prior-whitened
coordinates. A run counts only if its means and variances agree with a longer, independent reference run.
"""

import argparse
import os
import warnings
from functools import partial

os.environ.update(JAX_ENABLE_X64="1", JAX_NUM_CPU_DEVICES=str(os.cpu_count()))

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from arviz_stats.base import array_stats
from common import geometric_mean, print_header, print_machine, print_row, public_table, timed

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


def posterior(folder, name):
    loss, modes, amplitude = POSTERIORS[name]
    z, y = public_table(folder, name)
    z = (z - z.mean(0)) / (z.std(0) + 1e-12)
    if loss.target == "label":
        y = np.where(y == y[0], 1.0, -1.0)
    elif loss.target == "real":
        y = (y - y.mean()) / y.std()
    if modes > len(y):  # more modes than Nyström's method can give
        spectrum = rl.bases.Gaussian(np.sqrt(z.shape[1])).spectrum(modes, z.shape[1])
    else:
        spectrum = rl.nystrom(rl.kernels.Matern(np.sqrt(z.shape[1])), z, modes, n_landmarks=max(1000, modes + 200))
    return spectrum.features(z), y.astype(float), loss, amplitude**2 * spectrum.eigenvalues


def run_ours(features, y, loss, variances, **settings):
    problem = rl.Problem(rl.LinearModel(features, y, loss), variances, lam=1 / len(y))
    return rl.sample(problem, beta=len(y), **settings)["posterior"]["x"].values / np.sqrt(variances)


def log_likelihood(loss, data, v):
    u, y = data[0] @ v, data[1]
    if loss.target == "label":
        return jax.nn.log_sigmoid(y * u).sum()
    if loss.target == "count":
        return (y * u - jnp.exp(u)).sum()
    return -(loss.df + 1) / 2 * jnp.log1p((u - y) ** 2 / (loss.df * loss.scale**2)).sum()


def scan(step, state, key, count):
    return jax.lax.scan(step, state, jax.random.split(key, count))


def blackjax_nuts(likelihood, key, v, draws, dense=False):
    def density(v):
        return likelihood(v) - v @ v / 2

    adaptation = blackjax.window_adaptation(
        blackjax.nuts, density, not dense, adaptation_info_fn=blackjax.adaptation.base.get_filter_adapt_info_fn()
    )
    first, second = jax.random.split(key)
    (state, parameters), _ = adaptation.run(first, v, NUTS_WARMUP * (1 + 2 * dense))
    kernel = blackjax.nuts(density, **parameters)

    def step(state, key):
        state = kernel.step(key, state)[0]
        return state, state.position

    return scan(step, state, second, draws)[1]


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

    first, second = jax.random.split(key)
    (state, log_step, _), _ = scan(tune, (kernel(0.0).init(v), jnp.array(-4.0), jnp.array(1.0)), first, 2 * draws)
    return thinned(lambda key, state: kernel(log_step).step(key, state)[0], state, second, draws)


def elliptical(likelihood, key, v, draws):
    kernel = blackjax.elliptical_slice(likelihood, mean=jnp.zeros(len(v)), cov=jnp.ones(len(v)))
    path = thinned(lambda key, state: kernel.step(key, state)[0], kernel.init(v), key, draws + draws // 5)
    return path[draws // 5 :]


PEERS = {"BlackJAX NUTS": blackjax_nuts, "NumPyro NUTS": numpyro_nuts, "mgrad": mgrad, "elliptical": elliptical}


def run_peer(peer, loss, data, draws):
    """One chain for each core. Returns the draws, their seconds, and the seconds spent compiling."""
    cores = thread_count()
    arguments = jax.random.split(jax.random.key(0), cores), jnp.zeros((cores, data[0].shape[1])), data
    function = jax.pmap(
        lambda key, v, data: peer(partial(log_likelihood, loss, data), key, v, draws), in_axes=(0, 0, None)
    )
    compiled, compiling = timed(lambda: function.lower(*arguments).compile())
    return *timed(lambda: np.asarray(compiled(*arguments))), compiling


def moments(draws):
    """Estimates, standard errors and ESS, for the coefficients and then their centred squares."""
    quantities = np.concatenate([draws, (draws - draws.mean((0, 1))) ** 2], axis=2)
    ess = array_stats.ess(quantities, chain_axis=0, draw_axis=1, method="mean")
    return quantities.mean((0, 1)), quantities.std((0, 1)) / np.sqrt(ess), ess


def rate(draws, seconds, reference):
    """ESS per second, or 0 if the moments are wrong."""
    mean, error, ess = moments(draws)
    scores = (mean - reference[0]) / np.hypot(error, reference[1])
    return float(ess.min() / seconds) if np.sqrt(np.mean(scores**2)) < 1.5 and np.abs(scores).max() < 7 else 0.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public tables")
    parser.add_argument("--only", nargs="*", default=list(POSTERIORS))
    arguments = parser.parse_args()
    warnings.simplefilter("error", rl.ConvergenceWarning)
    print_machine("jax", "blackjax", "numpyro")
    print_header("posterior", "loss", "rows", "modes", "ours", *PEERS, "× best", "compiling: ours, peers (s)")
    ratios = []
    for name in arguments.only:
        features, y, loss, variances = inputs = posterior(arguments.data, name)
        _, our_compiling = timed(run_ours, features[:50, :8], y[:50], loss, variances[:8], draws=8)
        draws, seconds = timed(run_ours, *inputs, seed=0)
        reference = moments(run_ours(*inputs, seed=1, draws=draws.shape[1] * 3 // 2))
        data = jnp.asarray(features * np.sqrt(variances)), jnp.asarray(y)
        count = int(np.clip(4e8 / features.size, FEWEST_DRAWS, MOST_DRAWS))
        rates, compiling = {}, []
        for label, peer in PEERS.items():
            forms = [peer, partial(peer, dense=True)] if peer is blackjax_nuts and len(variances) <= 128 else [peer]
            runs = [run_peer(form, loss, data, count) for form in forms]
            rates[label] = max(rate(path, took, reference) for path, took, _ in runs)
            compiling.append(runs[0][2])
        ratios.append((mine := rate(draws, seconds, reference)) / max(rates.values()))
        cells = [value or "wrong moments" for value in (mine, *rates.values())]
        print_row(
            name,
            type(loss).__name__,
            *features.shape,
            *cells,
            ratios[-1],
            f"{our_compiling:.1f}, {np.mean(compiling):.1f}",
        )
    print(f"\nGeometric mean {geometric_mean(ratios):.1f}× the best peer; least {min(ratios):.1f}×.")


if __name__ == "__main__":
    main()
