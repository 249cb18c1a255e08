"""Layers and a metric for a hard target, from its chains' visits."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from rkhs_langevin.inference.hmc.metric import Metric, symmetric_eigenpairs
from rkhs_langevin.inference.hmc.reshaping.conditional import Conditional
from rkhs_langevin.inference.hmc.reshaping.layer import RIDGE, Layer, Visits, standardised
from rkhs_langevin.inference.hmc.reshaping.marginals import Marginals

MOST_CONDITIONED_MODES = 256  # a fit costs modes² for each visit, some fifty times over
VISITS_PER_MODE = 5  # at least: over two for each unknown in a row of the regression
MOST_CONDITIONALS = 4  # each slows every step by about a third
CANDIDATE_PARENTS = 2
LEAST_ROUGHNESS = 0.3  # under which plain steps do as well
SMOOTHING = 0.75  # the most of the roughness that a layer may leave
MOST_DENSE_MODES = 1024  # past which the visits are too few to tell correlations
NOTICEABLE = 1.4  # a ratio of precisions within which the metric leaves a direction alone


def fit_layers(visits: Visits, has_edges: bool) -> tuple[list[Layer], Visits]:
    """The layers, outermost first, and the visits in the innermost coordinates."""
    layers: list[Layer] = []
    points, modes = visits.v.shape
    if not has_edges and 1 < modes <= min(MOST_CONDITIONED_MODES, points / VISITS_PER_MODE):
        for _ in range(MOST_CONDITIONALS):
            layer = _smoothing_conditional(visits)
            if layer is None:
                break
            layers.append(layer)
            visits = layer.pulled_back(visits)
    layers.append(Marginals.fitted(visits, has_edges))
    return layers, layers[-1].pulled_back(visits)


class _Merit(NamedTuple):
    """Of some coordinates, once their marginals are fitted too."""

    roughness: float
    log_likelihood: float  # of a visit, under the best Gaussian there


def _smoothing_conditional(visits: Visits) -> Conditional | None:
    """The one that smooths the target most, if any does so enough.

    It must also make the visits likelier, since one that flings a few of them far out would pass for smooth.
    """
    without = _merit(visits, log_volume=0.0)
    if not LEAST_ROUGHNESS < without.roughness < np.inf:
        return None
    best = None
    least = SMOOTHING * without.roughness
    for parent in _likely_parents(visits):
        layer = Conditional.fitted(visits, int(parent))
        if layer is None:
            continue
        smoothed = layer.pulled_back(visits)
        merit = _merit(smoothed, layer.forward(smoothed.v).log_volume.mean())
        if merit.roughness < least and merit.log_likelihood > without.log_likelihood:
            best = layer
            least = merit.roughness
    return best


def _merit(visits: Visits, log_volume: float) -> _Merit:
    marginals = Marginals.fitted(visits, has_edges=False)
    inner = marginals.pulled_back(visits)
    log_volume += marginals.forward(inner.v).log_volume.mean() + np.log(marginals.scale).sum()
    return _Merit(inner.roughness(), -np.linalg.slogdet(np.cov(inner.v.T))[1] / 2 - log_volume)


def _likely_parents(visits: Visits) -> np.ndarray:
    """The coordinates that best tell the size of the others' gradients, or what a linear fit leaves of them."""
    v = standardised(visits.v)
    gradient = standardised(visits.gradient)
    residuals = standardised(gradient - v @ linalg.lstsq(v, gradient, lapack_driver="gelsy")[0])
    sizes = standardised(np.log(np.abs(visits.gradient) + 1e-3 * np.median(np.abs(visits.gradient), axis=0) + 1e-300))
    explained = (v.T @ sizes) ** 2 + (standardised(v * v).T @ residuals) ** 2
    np.fill_diagonal(explained, 0)
    return np.argsort(explained.sum(1))[-CANDIDATE_PARENTS:]


def fit_moments(visits: Visits, has_edges: bool) -> tuple[Metric, float]:
    """The metric for visits of about unit scale, and their sd along the direction in which it leaves them widest.

    It is the geometric mean of the gradients' covariance and the points' inverse one (Seyboldt et al. 2026). Where the
    density has edges, which a gradient does not show, it is the second alone.
    """
    points, modes = visits.v.shape
    if modes > MOST_DENSE_MODES:
        return Metric.of_prior(modes), float(visits.v.std(0).max())
    shrinkage = (RIDGE + (modes / points) ** 4) * np.eye(modes)  # it vanishes once there are enough visits
    covariance = np.atleast_2d(np.cov(visits.v.T))
    if has_edges:
        precision = linalg.inv(covariance + shrinkage + modes / points * np.eye(modes))
    else:
        root = _power(covariance + shrinkage, 0.5)
        inverse_root = linalg.inv(root)
        between = _power(root @ (np.atleast_2d(np.cov(visits.gradient.T)) + shrinkage) @ root, 0.5)
        precision = inverse_root @ between @ inverse_root
    values, vectors = symmetric_eigenpairs(precision)
    kept = (values > NOTICEABLE) | (values < 1 / NOTICEABLE)
    metric = Metric(vectors[kept], np.maximum(values[kept], RIDGE) - 1)
    widest = linalg.svdvals(metric.power(visits.v - visits.v.mean(0), 0.5))[0] / np.sqrt(points)
    return metric, float(widest / (1 + np.sqrt(modes / points)))  # which is that much too large by chance


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = symmetric_eigenpairs(matrix)
    return vectors.T * np.maximum(values, RIDGE**2) ** exponent @ vectors
