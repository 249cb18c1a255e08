"""The gradient of the log marginal likelihood, as expectation propagation approximates it on a block of rows."""

import numpy as np
from scipy.linalg import lapack

from rkhs_langevin.inference.propagation.observations.base import ObservationModel
from rkhs_langevin.inference.propagation.observations.residuals import ResidualModel
from rkhs_langevin.inference.propagation.prior import INTERCEPT_VARIANCE, MaternPrior
from rkhs_langevin.inference.propagation.rows import TrainingRows
from rkhs_langevin.inference.propagation.sites import LEAST_SITE_PRECISION, Marginals, Sites

SEARCH_SITE_STEP = 0.6  # all sites move at once, so whole steps could oscillate
LOG_DIFFERENCE = 1e-4  # for central differences; only the gradient's sign is used


class EvidenceBlock:
    """Rows whose marginal likelihood is computed together, from their whole Gram matrix."""

    def __init__(self, rows: TrainingRows, observations: ObservationModel, outlier_model: ResidualModel | None) -> None:
        self.rows = rows
        self.outlier_model = outlier_model
        self.sites = _first_sites(rows, observations, outlier_model)

    def gradient(self, prior: MaternPrior, observations: ObservationModel) -> np.ndarray:
        """In the logs of the amplitude, the length scales and the learned fields. Also refines the sites once."""
        y = self.rows.y
        gram, steepness = prior.gram_and_steepness(self.rows.inputs)
        posterior, by_gram = _posterior_and_gram_gradient(gram, self.sites)
        weights = self.rows.evidence_weights
        cavity = self.sites.cavity(posterior, copies=weights)
        if self.outlier_model is not None:
            self.outlier_model = self.outlier_model.calibrated(y, cavity, weights)
            weights = weights * self.outlier_model.inlier_probability(y, cavity)

        by_amplitude = np.vdot(by_gram, gram) - INTERCEPT_VARIANCE * by_gram.sum()
        by_gram *= steepness
        scaled = self.rows.inputs / prior.length_scales
        by_length_scales = by_gram.sum(1) @ scaled**2 - np.vecdot(scaled.T, (by_gram @ scaled).T)
        by_fields = [_field_gradient(observations, name, y, cavity, weights) for name in observations.learned_fields]

        self.sites.update(observations.tilted(y, cavity), cavity, weights, SEARCH_SITE_STEP)
        return np.concatenate([[by_amplitude], by_length_scales, by_fields])


def _first_sites(rows: TrainingRows, observations: ObservationModel, outlier_model: ResidualModel | None) -> Sites:
    if outlier_model is not None:
        # Every plausible row counts at first, so that no real peak is written off.
        span = outlier_model.span
        precision = rows.evidence_weights * np.where(np.abs(rows.y) < span, 1.0, LEAST_SITE_PRECISION)
        return Sites(precision, precision * np.clip(rows.y, -span, span))
    count = len(rows.y)
    standard = Marginals(np.zeros(count), np.ones(count))
    sites = Sites(np.zeros(count), np.zeros(count))
    sites.update(observations.tilted(rows.y, standard), standard, rows.evidence_weights, step=1.0)
    return sites


def _posterior_and_gram_gradient(gram: np.ndarray, sites: Sites) -> tuple[Marginals, np.ndarray]:
    """The rows' posterior, and twice the gradient of the log marginal likelihood in the Gram matrix K.

    See Rasmussen and Williams (2006), §3.6 and §5.5.2. S is the diagonal matrix of the sites' precisions.
    """
    roots = np.sqrt(sites.precision)
    inverse = _inverse(gram * roots * roots[:, None] + np.eye(len(gram)))
    variance = np.maximum(1 - np.diag(inverse), 1e-14) / sites.precision
    inverse *= roots * roots[:, None]  # now (K + S⁻¹)⁻¹
    alpha = sites.shift - inverse @ (gram @ sites.shift)
    return Marginals(gram @ alpha, variance), np.outer(alpha, alpha) - inverse


def _field_gradient(
    observations: ObservationModel, name: str, y: np.ndarray, cavity: Marginals, weights: np.ndarray
) -> float:
    """In the log of one field, with the cavities held still."""
    log_value = np.log(observations.values([name]))
    ahead = observations.with_logs([name], log_value + LOG_DIFFERENCE).log_evidence(y, cavity)
    behind = observations.with_logs([name], log_value - LOG_DIFFERENCE).log_evidence(y, cavity)
    return float(weights @ ahead - weights @ behind) / (2 * LOG_DIFFERENCE)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite `matrix`, which is overwritten."""
    factor, _ = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    full = lower + lower.T
    np.fill_diagonal(full, np.diag(lower))
    return np.ascontiguousarray(full)
