"""The fit of one latent function: search, modes, propagation, sampling and calibration, in that order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np

from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.threads import thread_limit
from rkhs_langevin.inference.convergence import Verdict
from rkhs_langevin.inference.propagation.hyperparameters import SearchResult, search_hyperparameters
from rkhs_langevin.inference.propagation.latent import LatentFunction
from rkhs_langevin.inference.propagation.modes import leading_modes
from rkhs_langevin.inference.propagation.observations.base import ObservationModel, Observations
from rkhs_langevin.inference.propagation.observations.predictive import Predictive
from rkhs_langevin.inference.propagation.observations.residuals import ResidualModel
from rkhs_langevin.inference.propagation.observations.tunable import Tunable
from rkhs_langevin.inference.propagation.propagation import SWEEP_BLOCK_ROWS, Propagation
from rkhs_langevin.inference.propagation.rows import TrainingRows
from rkhs_langevin.inference.propagation.sites import Marginals, Sites

TUNING_ROWS = 6 * SWEEP_BLOCK_ROWS  # plenty to fit a few numbers to; later rows wait for the last sweeps
SWEEP_STEP = 0.7  # all sites move at once, so whole steps could oscillate
MOST_SWEEPS = 8  # bounds the time; the sites start from the search's, and so need few
SETTLED_MOVE = 0.1  # of the predictions in a sweep, in sd: its square is 1% of their variance
REFITTING_SWEEPS = (1, 2, 3)  # not the first, in which rows are still joining; nor the last, so that the sites settle
SUBSTITUTE_SWEEPS = 4  # at `SWEEP_STEP`, these leave under 1% of the sites as they were
FULL_SWEEPS = 2  # the later rows join in the first, and get their leave-one-out predictions in the second

# Draws the whitened coefficients, (draws, modes). It is passed in, since this package may not import `sample`.
CoefficientSampler = Callable[[Propagation, ObservationModel], tuple[np.ndarray, Verdict]]
Calibrated = TypeVar("Calibrated", bound=Tunable)


@dataclass(frozen=True)
class TargetModel(Generic[Observations]):
    """How the targets depend on the latent function.

    Attributes:
        observations: What the hyperparameters are learned under, at its starting values.
        residuals: The predictive distribution, unless `observations` is one itself.
        downweight_outliers: Whether `residuals` also serves as the outlier model, which weighs gross outliers out.
        substitute: From the learned `observations` to what the posterior is sampled under, if that is another loss.
    """

    observations: Observations
    residuals: ResidualModel | None = None
    downweight_outliers: bool = False
    substitute: Callable[[Observations], ObservationModel] | None = None


class LatentFit(NamedTuple):
    """The function, and each training row's prediction from the others."""

    latent: LatentFunction
    leave_one_out: Marginals


def fit_latent(
    rows: TrainingRows,
    model: TargetModel[Observations],
    *,
    n_modes: int | None,
    seed: int,
    backend: Backend,
    sampler: CoefficientSampler,
) -> LatentFit:
    """Learn the prior and the noise, sample the posterior, and calibrate its predictions."""
    outlier_model = model.residuals if model.downweight_outliers else None
    with thread_limit(None):
        found = search_hyperparameters(rows, model.observations, outlier_model)
    first_sites = _counting_copies(found.sites, rows)
    row_precision = float(np.mean(first_sites.precision))
    modes = leading_modes(found.prior, rows.inputs, row_precision, n_modes, seed)

    with thread_limit(None), backend.running():
        propagation = Propagation(modes, found.prior.variance, rows, first_sites, backend)
        observations, outlier_model = _settle(propagation, found)
        sampled: ObservationModel = observations
        if model.substitute is not None:
            sampled = model.substitute(observations)
            for _ in range(SUBSTITUTE_SWEEPS):
                propagation.sweep(sampled, outlier_model, SWEEP_STEP, TUNING_ROWS)
        if propagation.n_rows > TUNING_ROWS:
            for _ in range(FULL_SWEEPS):
                propagation.sweep(sampled, outlier_model, step=1.0, n_rows=propagation.n_rows)
        draws, verdict = sampler(propagation, sampled)
        predictive = _calibrated(outlier_model or model.residuals or cast(Predictive, observations), propagation)

    leave_one_out = propagation.leave_one_out()
    predictive = predictive.widened_to_cover(rows.y, leave_one_out, rows.evidence_weights)
    latent = LatentFunction(found.prior, modes.whitened_basis(), draws, verdict, predictive)
    return LatentFit(latent, leave_one_out)


def _counting_copies(sites: Sites, rows: TrainingRows) -> Sites:
    """The search counted the copies of a row once, and the posterior counts them all."""
    copies = (rows.weights / rows.evidence_weights)[: len(sites.shift)]
    return Sites(sites.precision * copies, sites.shift * copies)


def _settle(propagation: Propagation, found: SearchResult[Observations]) -> tuple[Observations, ResidualModel | None]:
    """Sweep until the predictions stop moving. Where there are more rows than the search saw, refit the noise."""
    observations = found.observations
    outlier_model = found.outlier_model
    has_new_rows = propagation.n_rows > len(found.sites.shift)
    for sweep in range(MOST_SWEEPS):
        moved = propagation.sweep(observations, outlier_model, SWEEP_STEP, TUNING_ROWS)
        if has_new_rows and sweep in REFITTING_SWEEPS:
            observations = _refitted(observations, propagation)
            if outlier_model is not None:
                outlier_model = _calibrated(outlier_model, propagation)
        elif moved < SETTLED_MOVE:
            break
    return observations, outlier_model


def _refitted(observations: Observations, propagation: Propagation) -> Observations:
    """Fitted to what the sampler will see: the kept modes alone, with outliers weighed out."""
    leading = slice(TUNING_ROWS)
    rows = propagation.rows.take(leading)
    weights = rows.evidence_weights * propagation.inlier_probability[leading]
    return observations.refitted(rows.y, propagation.cavities.take(leading), weights)


def _calibrated(model: Calibrated, propagation: Propagation) -> Calibrated:
    """Fitted to whole predictions, of outliers too."""
    leading = slice(TUNING_ROWS)
    rows = propagation.rows.take(leading)
    return model.calibrated(rows.y, propagation.leave_one_out().take(leading), rows.evidence_weights)
