"""One latent function: learn its prior and noise, then sample its posterior."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rkhs_langevin.backends.arrays import namespace
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.choice import make_backend
from rkhs_langevin.backends.threads import thread_limit
from rkhs_langevin.errors import ConvergenceWarning
from rkhs_langevin.inference.propagation.hyperparameters import learn
from rkhs_langevin.inference.propagation.observations import Errors, Likelihood
from rkhs_langevin.inference.propagation.prior import Prior
from rkhs_langevin.inference.propagation.propagation import BLOCK_ROWS, Summary
from rkhs_langevin.inference.propagation.sites import Rows, Sites
from rkhs_langevin.inference.sample import sample
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.spectra.landmarks import LandmarkBasis, nystrom
from rkhs_langevin.spectra.spectrum import Spectrum

EXACT_ROWS = 4000  # rows that the sampler sees as they are; the others enter through their sites
TUNING_ROWS = 6 * BLOCK_ROWS
KEPT_DRAWS = 400
SAMPLER: dict[str, Any] = {
    "chains": 12,
    "warmup": 24,
    "target_ess": 150,
    "target_rhat": 1.1,
    "max_steps": 1500,
    "temper": False,
}


def backend_on(device: str | None) -> Backend:
    """NumPy without a device, and torch with one."""
    return make_backend(_library(device), "float64", device)


def _library(device: str | None) -> str:
    return "numpy" if device is None else "torch"


@dataclass
class Latent:
    prior: Prior
    outcome: Any  # Errors, Labels or Counts, calibrated on leave-one-out predictions
    basis: LandmarkBasis  # whitened: its coefficients have a standard normal prior
    draws: np.ndarray  # (draws, modes)
    diagnostics: dict[str, float]

    def moments(self, inputs: np.ndarray, device: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance at `inputs`. The variance includes the modes left out."""
        backend = backend_on(device)
        basis = self.basis.on(backend)
        draws = backend.put(self.draws)
        xp = namespace(draws)
        mean, variance = np.empty((2, len(inputs)))
        for start in range(0, len(inputs), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            features = basis(inputs[block])
            values = features @ draws.T
            left_out = (self.prior.variance - xp.linalg.vecdot(features, features)).clip(min=1e-12)
            mean[block], variance[block] = backend.get(values.mean(1), xp.var(values, 1, correction=0) + left_out)
        return mean, variance

    def mean(self, inputs: np.ndarray, device: str | None = None) -> np.ndarray:
        backend = backend_on(device)
        collapsed = self.basis.coefficients @ self.draws.mean(0)[:, None]
        (values,) = backend.get(LandmarkBasis(self.prior, self.basis.landmarks, collapsed).on(backend)(inputs))
        return values[:, 0]

    def functions(self, inputs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Joint draws (inputs, count), with the modes left out drawn from their prior."""
        features = self.basis(inputs)
        values, vectors = np.linalg.eigh(self.prior(inputs, inputs) - features @ features.T)
        left_out = vectors * np.sqrt(np.maximum(values, 0)) @ rng.standard_normal((len(inputs), count))
        return features @ self.draws[np.resize(rng.permutation(len(self.draws)), count)].T + left_out


@dataclass(frozen=True)
class Recipe:
    likelihood: Likelihood
    errors: Errors | None = None  # how predictions miss, where the likelihood does not say
    screened: bool = False  # whether `errors` also weighs gross outliers out
    substitute: Callable[[Any], Likelihood] | None = None  # from the learned likelihood to the loss sampled under


def fit_latent(
    rows: Rows, recipe: Recipe, n_modes: int | None, seed: int, device: str | None
) -> tuple[Latent, np.ndarray, np.ndarray]:
    """The latent function, and each row's leave-one-out mean and variance."""
    backend = backend_on(device)
    with thread_limit(None):
        prior, likelihood, screen, sites = learn(rows, recipe.likelihood, recipe.errors if recipe.screened else None)
    count, tuned_on = len(rows.y), len(sites.shift)
    copies = (rows.weights / rows.counts)[:tuned_on]
    spectrum = _spectrum(prior, rows, float(np.mean(sites.precision * copies)), n_modes, seed)
    with thread_limit(None), backend.running():
        known = Sites(sites.precision * copies, sites.shift * copies)
        summary = Summary(spectrum, prior.variance, rows, known, backend)
        for sweep in range(8):
            moved = summary.sweep(likelihood, screen, 0.7, TUNING_ROWS)
            if count > tuned_on and 0 < sweep < 4:  # more rows, and fewer modes, than the search had
                likelihood = summary.refit(likelihood, TUNING_ROWS, for_sampler=True)
                screen = screen and summary.refit(screen, TUNING_ROWS)
            elif moved < 0.1:
                break
        sampled = recipe.substitute(likelihood) if recipe.substitute else likelihood
        for _ in range(4 if recipe.substitute else 0):
            summary.sweep(sampled, screen, 0.7, TUNING_ROWS)
        for _ in range(2 if count > TUNING_ROWS else 0):
            summary.sweep(sampled, screen, 1.0, count)
        draws, diagnostics = _sample(summary, sampled, seed, device)
        outcome = summary.refit(screen or recipe.errors or likelihood, TUNING_ROWS)
    variance = summary.variance + summary.truncated
    if isinstance(outcome, Errors):
        outcome = outcome.conformed(rows.y, summary.mean, variance, rows.counts)
    basis: Any = spectrum.basis
    whitened = LandmarkBasis(
        prior, basis.landmarks, np.multiply(basis.coefficients, np.sqrt(spectrum.eigenvalues), order="C")
    )
    return Latent(prior, outcome, whitened, draws, diagnostics), summary.mean, variance


def _spectrum(prior: Prior, rows: Rows, precision: float, n_modes: int | None, seed: int) -> Spectrum:
    """Unless told how many, keeps the modes that the data can move by more than a few percent of their prior."""
    landmarks = max(1500 if len(rows.y) < 30_000 else 2000, n_modes or 0)
    spectrum = nystrom(prior, rows.inputs, landmarks, n_landmarks=landmarks, seed=seed)
    kept = n_modes or max(16, int((spectrum.eigenvalues * precision * len(rows.y) > 0.02).sum()))
    basis: Any = spectrum.basis
    return replace(
        spectrum,
        eigenvalues=spectrum.eigenvalues[:kept],
        basis=replace(basis, coefficients=basis.coefficients[:, :kept]),
    )


def _sample(
    summary: Summary, likelihood: Likelihood, seed: int, device: str | None
) -> tuple[np.ndarray, dict[str, float]]:
    """Exact sampling given the rows whose latent value is least certain.

    Where that value is pinned down, a row's likelihood is Gaussian over all that matters, so its site is as good.
    """
    chosen = np.sort(np.argsort(-summary.variance, kind="stable")[:EXACT_ROWS])
    rows, (loss, factor) = summary.rows.take(chosen), likelihood.sampler_loss()
    on_device = summary.features(rows.inputs)
    (features,) = summary.backend.get(on_device)
    _, start = summary.posterior()
    offsets = np.full(len(chosen), getattr(likelihood, "offset", 0.0))
    if partial := len(chosen) < len(summary.mean):
        root, centre = summary.without(chosen, on_device)
        features, offsets, start = (features @ root, offsets + features @ centre, np.linalg.solve(root, start - centre))
    model = LinearModel(features, rows.y, loss, weights=factor * rows.weights * summary.trust[chosen], offsets=offsets)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the estimator warns, in its own terms
        problem = Problem(model, np.ones(len(start)), 1 / len(chosen))
        run = sample(problem, len(chosen), init=start, seed=seed, backend=_library(device), device=device, **SAMPLER)
    every = run["posterior"]["x"].values.reshape(-1, len(start))
    draws = every[np.linspace(0, len(every) - 1, min(len(every), KEPT_DRAWS)).astype(int)]
    draws += every.mean(0) - draws.mean(0)
    diagnostics = {name: float(run.attrs[name]) for name in ("ess", "rhat", "converged")}
    return (draws @ root.T + centre if partial else draws), diagnostics
