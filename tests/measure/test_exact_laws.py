import numpy as np
import pytest
from helpers import LIMIT, draws_of, gaussian_parts, moment_score, regression
from scipy import linalg, stats

import rkhs_langevin as rl
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.measure import exact, quadrature
from rkhs_langevin.measure.laws import Cloud, GaussianLaw, distances, wasserstein


@pytest.mark.parametrize(("scheme", "batch"), [("explicit", None), ("semi_implicit", 2), ("postprocessed", None)])
def test_a_schemes_exact_law_is_what_it_samples(scheme, batch, seed):
    problem = regression()
    law = exact.scheme_law(problem, beta=30.0, scheme=SCHEMES[scheme], eta=0.25, batch_size=batch)
    run = rl.sample(problem, 30.0, scheme=scheme, step_size=0.25, batch_size=batch, chains=256, draws=1000, seed=seed)
    assert moment_score(draws_of(run), law.mean, law.covariance) < LIMIT
    assert moment_score(draws_of(run), law.mean, 1.05 * law.covariance) > LIMIT


def test_the_gibbs_gap_is_the_trace_formula():
    problem = regression()
    beta = 7.0
    hessian, _, d = gaussian_parts(problem)
    law = exact.gibbs_law(problem, beta)
    gap = exact.expected_loss(problem, law) - problem.loss(law.mean)
    assert gap == pytest.approx(np.trace(hessian @ linalg.inv(hessian + d)) / (2 * beta))


def assert_same_moments(on_grid, closed_form):
    np.testing.assert_allclose(on_grid.mean, closed_form.mean, atol=1e-6)
    np.testing.assert_allclose(on_grid.covariance, closed_form.covariance, rtol=1e-4)


@pytest.mark.parametrize("modes", [1, 2])
def test_quadrature_agrees_with_the_closed_forms(modes):
    problem = regression(modes=modes)
    scheme = SCHEMES["semi_implicit"]
    beta = 50.0
    eta = 0.2
    axes = quadrature.covering_axes(problem, beta, near=np.zeros((1, modes)))
    assert_same_moments(quadrature.gibbs_on_grid(problem, beta, axes), exact.gibbs_law(problem, beta))

    law, gap = quadrature.scheme_on_grid(problem, beta, scheme, eta, axes)
    assert_same_moments(law, exact.scheme_law(problem, beta, scheme, eta))
    hessian, _, d = gaussian_parts(problem)
    carry = linalg.solve(np.eye(modes) + eta * d, np.eye(modes) - eta * hessian)
    assert gap == pytest.approx(-np.log(abs(linalg.eigvals(carry)).max()) / eta, rel=1e-3)


def test_distances_between_known_gaussians(seed):
    standard = GaussianLaw(np.zeros(2), np.eye(2))
    other = GaussianLaw(np.array([0.5, 0]), np.diag([1.0, 4]))
    assert wasserstein(standard, other) == pytest.approx(np.hypot(0.5, 1))

    found = distances(Cloud.of_draws(np.random.default_rng(seed).standard_normal((200_000, 2))), other)
    assert found["mean"] == pytest.approx(0.5, abs=0.015)
    assert found["variance"] == pytest.approx(0.75, abs=0.015)
    assert found["kolmogorov"] == pytest.approx(2 * stats.norm.cdf(0.25) - 1, abs=0.015)
