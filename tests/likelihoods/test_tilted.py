"""Closed forms and Laplace's method, against quadrature of the density that the sampler uses."""

import numpy as np
import pytest
from scipy import special, stats

from rkhs_langevin.backends.primitives import log1p
from rkhs_langevin.likelihoods import losses
from rkhs_langevin.likelihoods.losses import flipped_probit, poisson, squared, student_t
from rkhs_langevin.likelihoods.tilted import TiltedDensity

MEAN = 0.4
VARIANCE = 0.25
U = np.linspace(-9, 9, 36_001)
GAUSSIAN = stats.norm.pdf(U, MEAN, np.sqrt(VARIANCE))

# Each with a target and a tolerance. Student's t is a finite mixture of normals, and the others are exact.
CLOSED_FORMS = {
    "squared": (losses.Squared(), 1.7, 1e-9),
    "student_t": (losses.StudentT(0.3, 8.0), 1.7, 5e-3),
    "student_t, light tails": (losses.StudentT(0.8, 60.0), -0.5, 5e-3),
    "flipped_probit": (losses.FlippedProbit(0.1), -1.0, 1e-9),
    "flipped_probit, likely label": (losses.FlippedProbit(0.01), 1.0, 1e-9),
}


class Cauchy(losses.Loss):
    """A new loss, which gives nothing but its value and slope."""

    @staticmethod
    def value(u, y):
        return log1p((u - y) * (u - y) * 100)

    @staticmethod
    def slope(u, y):
        return 2 * (u - y) / (0.01 + (u - y) * (u - y))


def by_quadrature(log_density):
    """The tilted density's mass, mean and variance, from a log likelihood on the grid `U`."""
    density = np.exp(log_density) * GAUSSIAN
    mass = np.trapezoid(density, U)
    mean = np.trapezoid(U * density, U) / mass
    return [mass, mean, np.trapezoid((U - mean) ** 2 * density, U) / mass]


def stated(likelihood, y, **options):
    """The same three, as `tilted` gives them."""
    tilted = likelihood.tilted(np.array([y]), np.array([MEAN]), np.array([VARIANCE]), **options)
    log_density, slope, curvature = np.ravel(tilted)
    return [np.exp(log_density), MEAN + VARIANCE * slope, VARIANCE - VARIANCE**2 * curvature]


def agrees_with_its_density(likelihood, y, tolerance):
    expected = by_quadrature(likelihood.log_density(U, np.full_like(U, y)))
    return stated(likelihood, y) == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("case", CLOSED_FORMS)
def test_closed_forms_match_quadrature(case):
    assert agrees_with_its_density(*CLOSED_FORMS[case])


def test_every_closed_form_is_checked():
    likelihoods = [kind for kind in losses.BY_NAME.values() if issubclass(kind, losses.Likelihood)]
    closed = {kind for kind in likelihoods if kind.tilted is not losses.Likelihood.tilted}
    assert closed == {type(likelihood) for likelihood, _, _ in CLOSED_FORMS.values()}


@pytest.mark.parametrize(
    ("case", "owner", "name", "fault"),
    [
        ("squared", squared.Squared, "log_normaliser", staticmethod(lambda y: 0.0)),
        ("student_t", student_t, "_log_precision_grid", lambda shape: np.linspace(-1, 1, 14)),
        ("student_t", student_t.StudentT, "log_normaliser", staticmethod(lambda y, scale, df: np.log(scale))),
        ("flipped_probit", flipped_probit, "marginal_unflipped", lambda mean, *variances: special.ndtr(mean)),
    ],
)
def test_a_planted_fault_is_caught(case, owner, name, fault, monkeypatch):
    monkeypatch.setattr(owner, name, fault)
    assert not agrees_with_its_density(*CLOSED_FORMS[case])


@pytest.mark.parametrize(
    ("likelihood", "y", "expected"),
    [
        (losses.Squared(), 1.7, stats.norm.logpdf(1.7, U)),
        (losses.StudentT(0.3, 8.0), 1.7, stats.t.logpdf(1.7, 8, U, 0.3)),
        (losses.FlippedProbit(0.1), -1.0, np.log(0.1 + 0.8 * special.ndtr(-U))),
        (losses.Poisson(), 3.0, stats.poisson.logpmf(3, np.exp(U))),
    ],
)
def test_the_densities_are_scipys(likelihood, y, expected):
    np.testing.assert_allclose(likelihood.log_density(U, np.full_like(U, y)), expected, rtol=1e-10)


def test_closed_forms_under_another_noise_variance():
    normal = by_quadrature(stats.norm.logpdf(1.7, U, 0.3))
    assert stated(losses.Squared(), 1.7, noise_variance=0.09) == pytest.approx(normal, rel=1e-9)
    labels = losses.FlippedProbit(0.1)
    sharper = by_quadrature(labels.log_density(U / 0.3, -np.ones_like(U)))
    assert stated(labels, -1.0, noise_variance=0.09) == pytest.approx(sharper, rel=1e-9)


def test_laplaces_method_is_exact_for_the_squared_loss():
    arguments = (np.array([1.7, -3.0]), np.array([MEAN, 0.0]), np.array([VARIANCE, 4.0]))
    by_laplace = losses.Likelihood.tilted(losses.Squared(), *arguments)
    np.testing.assert_allclose(by_laplace, losses.Squared().tilted(*arguments), rtol=1e-8)


@pytest.mark.parametrize(
    ("likelihood", "y"), [(losses.Poisson(), 9.0), (losses.Logistic(), 1.0), (losses.Probit(), 1.0)]
)
def test_laplaces_method_is_near_for_a_convex_likelihood(likelihood, y):
    assert agrees_with_its_density(likelihood, y, tolerance=0.03)


@pytest.mark.parametrize("loss", [*(kind() for kind in losses.BY_NAME.values()), Cauchy()], ids=repr)
def test_any_loss_finds_its_mode(loss):
    """With a bound on its curvature, an infinite one, or none stated."""
    y = np.ones(3)
    mean = np.array([-0.5, 0.4, 1.2])
    variance = np.array([0.1, 0.25, 0.25])
    density = TiltedDensity(loss, y, mean, variance)
    costs = loss(U[:, None], y) + (U[:, None] - mean) ** 2 / (2 * variance)
    np.testing.assert_allclose(loss.tilted_mode(density), U[costs.argmin(0)], atol=2e-3)
    assert np.isfinite(density.by_laplace()).all()


def test_the_marginal_count_matches_quadrature():
    counts = np.arange(200.0)
    masses = np.trapezoid(np.exp(losses.Poisson().log_density(U, counts[:, None])) * GAUSSIAN, U)
    mean = masses @ counts
    log_rate = (np.array([MEAN]), np.array([VARIANCE]))
    expected = [mean, np.sqrt(masses @ (counts - mean) ** 2)]
    assert np.ravel(poisson.marginal_moments(*log_rate)) == pytest.approx(expected, rel=1e-9)
    for level in (0.05, 0.5, 0.95):
        assert poisson.marginal_quantile(level, *log_rate) == np.searchsorted(masses.cumsum(), level)
