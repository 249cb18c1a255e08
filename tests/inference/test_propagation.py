"""The estimators' engine. Under Gaussian noise propagation is exact, so linear algebra gives the answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from rkhs_langevin.inference.propagation import propagation as propagation_module
from rkhs_langevin.inference.propagation.devices import backend_on
from rkhs_langevin.inference.propagation.evidence import EvidenceBlock
from rkhs_langevin.inference.propagation.modes import leading_modes
from rkhs_langevin.inference.propagation.observations.counts import PoissonCounts
from rkhs_langevin.inference.propagation.observations.labels import NoisyLabels
from rkhs_langevin.inference.propagation.observations.noise import GaussianNoise, StudentNoise
from rkhs_langevin.inference.propagation.observations.residuals import ResidualModel
from rkhs_langevin.inference.propagation.observations.weighted_loss import WeightedLoss
from rkhs_langevin.inference.propagation.prior import MaternPrior
from rkhs_langevin.inference.propagation.propagation import Propagation
from rkhs_langevin.inference.propagation.rows import distinct_rows
from rkhs_langevin.inference.propagation.rprop import Rprop
from rkhs_langevin.inference.propagation.sites import Marginals, Sites
from rkhs_langevin.likelihoods import losses

ROWS = 30
PRIOR = MaternPrior(1.3, np.array([0.7, 2.0]))
NOISE = GaussianNoise(0.3)


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((ROWS, 2))
    y = np.sin(2 * inputs[:, 0]) + NOISE.scale * rng.standard_normal(ROWS)
    return distinct_rows(inputs, y, np.ones(ROWS), seed=0)[0]


def covariance_of_targets(rows, prior=PRIOR, noise_scale=NOISE.scale):
    return prior(rows.inputs, rows.inputs) + noise_scale**2 * np.eye(ROWS)


def propagated(rows, outlier_model=None):
    modes = leading_modes(PRIOR, rows.inputs, row_precision=1.0, n_modes=ROWS, seed=0)
    no_sites = Sites(np.zeros(0), np.zeros(0))
    propagation = Propagation(modes, PRIOR.variance, rows, no_sites, backend_on(None))
    for _ in range(12):
        propagation.sweep(NOISE, outlier_model, step=1.0, n_rows=ROWS)
    return propagation


@pytest.mark.parametrize("block_rows", [4096, 7])
def test_cavities_are_the_leave_one_out_predictions(block_rows, rows, monkeypatch):
    monkeypatch.setattr(propagation_module, "SWEEP_BLOCK_ROWS", block_rows)
    precision = np.linalg.inv(covariance_of_targets(rows))
    mean, variance = propagated(rows).leave_one_out()
    np.testing.assert_allclose(mean, rows.y - precision @ rows.y / np.diag(precision), atol=1e-5)
    np.testing.assert_allclose(variance, 1 / np.diag(precision) - NOISE.scale**2, atol=1e-5)


def test_the_outlier_model_weighs_a_gross_error_out(rows):
    central = np.abs(rows.inputs).sum(1).argmin()
    is_bad = np.arange(ROWS) == central
    propagation = propagated(rows._replace(y=rows.y + 30 * is_bad), ResidualModel(span=30, scale=NOISE.scale))
    np.testing.assert_array_equal(propagation.inlier_probability < 0.5, is_bad)


def test_the_evidence_gradient_is_that_of_the_marginal_likelihood(rows):
    def log_evidence(logs):
        amplitude, *length_scales, noise_scale = np.exp(logs)
        covariance = covariance_of_targets(rows, MaternPrior(amplitude, np.array(length_scales)), noise_scale)
        return stats.multivariate_normal.logpdf(rows.y, cov=covariance)

    logs = np.log([PRIOR.amplitude, *PRIOR.length_scales, NOISE.scale])
    expected = [(log_evidence(logs + step) - log_evidence(logs - step)) / 2e-5 for step in 1e-5 * np.eye(4)]
    gradient = EvidenceBlock(rows, NOISE, outlier_model=None).gradient(PRIOR, NOISE)
    np.testing.assert_allclose(gradient, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("observations", "y"),
    [
        (NOISE, 0.7),
        (StudentNoise(0.3, 8.0), 0.7),
        (NoisyLabels(0.1), -1.0),
        (PoissonCounts(offset=2.0), 5.0),
        (WeightedLoss(losses.Welsch(0.6), weight=4.0), 0.7),
    ],
    ids=repr,
)
def test_propagation_and_the_sampler_see_one_likelihood(observations, y):
    """At a known latent value, the tilted slope is that of the log-likelihood."""
    u = np.linspace(-0.2, 1.2, 8)
    y = np.full_like(u, y)
    loss, weight, offset = observations.sampler_loss()
    tilted = observations.tilted(y, Marginals(u, np.full_like(u, 1e-10)))
    np.testing.assert_allclose(tilted.slope, -weight * loss.derivative(u + offset, y), rtol=5e-3)


def test_residuals_are_student_t_with_a_width_for_each_row():
    model = ResidualModel(span=10, scale=0.3, df=5, inflation=2)
    latent = Marginals(np.array([0.0, 1.0]), np.array([0.01, 4.0]))
    peer = stats.t(5, latent.mean, np.sqrt(2 * latent.variance + 0.09))
    y = np.array([0.5, -3.0])
    np.testing.assert_allclose(model.log_density(y, latent), peer.logpdf(y))
    np.testing.assert_allclose(model.quantile(0.9, latent), peer.ppf(0.9))
    np.testing.assert_allclose(model.moments(latent), [peer.mean(), peer.std()])


def test_only_calibration_changes_a_calibrated_field():
    mean = np.linspace(-2, 2, 400)
    y = np.sign(3 * mean + np.random.default_rng(0).standard_normal(400))
    arguments = (y, Marginals(mean, np.zeros(400)), np.ones(400))
    refitted = NoisyLabels().refitted(*arguments)
    assert replace(refitted, flip=NoisyLabels().flip) == NoisyLabels() != refitted
    assert NoisyLabels().calibrated(*arguments).gain > 2


def test_copies_count_once_as_evidence_and_replicates_in_full():
    inputs = np.array([[0.0], [-0.0], [1.0], [1.0], [1.0]])
    y = np.array([5.0, 5.0, 6.0, 6.0, 7.0])
    rows, positions = distinct_rows(inputs, y, np.ones(5), seed=0)
    np.testing.assert_array_equal(rows.y[positions], y)
    np.testing.assert_array_equal(rows.weights[positions], [2, 2, 2, 2, 1])
    np.testing.assert_array_equal(rows.evidence_weights[positions], [1, 1, 2, 2, 1])


def test_rprop_settles_at_the_peak_or_the_bound():
    rprop = Rprop(np.zeros(3), low=np.full(3, -2.0), high=np.full(3, 2.0))
    for _ in range(60):
        rprop.ascend(np.array([1e6, 1e-6, 1]) * (np.array([1.0, -0.5, 9.0]) - rprop.position))
    assert rprop.settled
    np.testing.assert_allclose(rprop.position, [1, -0.5, 2], atol=0.01)
