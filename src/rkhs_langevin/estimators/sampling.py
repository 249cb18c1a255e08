"""The step of a fit that calls `sample`: draws under the true loss, with each row weighted by its inlier probability.

In a large table, the rows whose latent value is best known enter as their sites instead: such a row's likelihood is
Gaussian over all that matters.
"""

import numpy as np

from rkhs_langevin.errors import ignoring_verdicts
from rkhs_langevin.inference.convergence import ESTIMATOR_THRESHOLDS, Verdict
from rkhs_langevin.inference.propagation.devices import library_for
from rkhs_langevin.inference.propagation.observations.base import ObservationModel
from rkhs_langevin.inference.propagation.propagation import Propagation
from rkhs_langevin.inference.sample import sample
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.problem import Problem

EXACT_ROWS = 4000  # that the sampler sees as they are, which bounds a gradient's cost; the others enter as sites
KEPT_DRAWS = 400  # more than the effective draws asked for; each costs time in every prediction
ESTIMATOR_CHAINS = 12  # enough for R-hat, and few keep warm-up short
ESTIMATOR_WARMUP = 24  # moves; half the usual, since propagation's mean is already near the minimum
ESTIMATOR_STEPS = 1500  # the budget after warm-up; past it, a fit warns and does not keep its user waiting


def sample_coefficients(
    propagation: Propagation, observations: ObservationModel, *, seed: int, device: str | None
) -> tuple[np.ndarray, Verdict]:
    """Posterior draws (draws, modes) of the whitened coefficients, and the verdict on them."""
    chosen = np.sort(np.argsort(-propagation.cavities.variance, kind="stable")[:EXACT_ROWS])
    rows = propagation.rows.take(chosen)
    loss, loss_weight, offset = observations.sampler_loss()
    weights = loss_weight * rows.weights * propagation.inlier_probability[chosen]
    offsets = np.full(len(chosen), offset)
    features_on_device = propagation.features(rows.inputs)
    (features,) = propagation.backend.get(features_on_device)
    start = propagation.posterior().mean
    if len(chosen) == propagation.n_rows:
        model = LinearModel(features, rows.y, loss, weights=weights, offsets=offsets)
        return _posterior_draws(model, start, seed, device)

    # The other rows' sites join the prior. Sample in the coordinates in which that is standard normal again.
    root, mean = propagation.posterior_without(chosen, features_on_device)
    model = LinearModel(features @ root, rows.y, loss, weights=weights, offsets=offsets + features @ mean)
    draws, verdict = _posterior_draws(model, np.linalg.solve(root, start - mean), seed, device)
    return draws @ root.T + mean, verdict


def _posterior_draws(
    model: LinearModel, start: np.ndarray, seed: int, device: str | None
) -> tuple[np.ndarray, Verdict]:
    """Under a standard normal prior, which β = rows and λ = 1/rows give."""
    problem = Problem(model, np.ones(len(start)), 1 / model.n_rows)
    with ignoring_verdicts():  # the estimator warns, in its own terms
        run = sample(
            problem,
            beta=model.n_rows,
            chains=ESTIMATOR_CHAINS,
            warmup=ESTIMATOR_WARMUP,
            init=start,
            seed=seed,
            backend=library_for(device),
            device=device,
            target_ess=ESTIMATOR_THRESHOLDS.ess,
            target_rhat=ESTIMATOR_THRESHOLDS.rhat,
            max_steps=ESTIMATOR_STEPS,
            temper=False,
        )
    draws = np.asarray(run["posterior"]["x"]).reshape(-1, len(start))
    return _thinned(draws), Verdict.from_attrs(run.attrs, ESTIMATOR_THRESHOLDS)


def _thinned(draws: np.ndarray) -> np.ndarray:
    """Evenly spaced draws, shifted to have the mean of them all."""
    kept = draws[np.linspace(0, len(draws) - 1, min(len(draws), KEPT_DRAWS)).astype(int)]
    kept += draws.mean(0) - kept.mean(0)
    return kept
