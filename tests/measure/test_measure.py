import math

import numpy as np
import pytest
from helpers import LIMIT, draws_of, gaussian_parts, moment_score, regression
from scipy import linalg, signal, stats

import rkhs_langevin as rl
from rkhs_langevin.inference.convergence import MEASURE_THRESHOLDS, Diagnostics, Verdict
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.measure import estimates, exact, quadrature
from rkhs_langevin.measure.laws import Cloud, Gaussian, distances, wasserstein
from rkhs_langevin.theory.bounds import analyse, log_q
from rkhs_langevin.theory.constants import regularity
from rkhs_langevin.theory.minimisers import follow_to_no_ridge


@pytest.mark.parametrize(("scheme", "batch"), [("explicit", None), ("semi_implicit", 2), ("postprocessed", None)])
def test_a_schemes_exact_law_is_what_it_samples(scheme, batch, seed):
    problem = regression()
    law = exact.scheme_law(problem, 30.0, SCHEMES[scheme], 0.25, batch)
    x = draws_of(
        rl.sample(problem, 30.0, scheme=scheme, step_size=0.25, batch_size=batch, chains=256, draws=1000, seed=seed)
    )
    assert moment_score(x, law.mean, law.covariance) < LIMIT
    assert moment_score(x, law.mean, 1.05 * law.covariance) > LIMIT


def complaints(ess, rhat):
    return Verdict(Diagnostics(ess, rhat), MEASURE_THRESHOLDS).complaints


def test_the_gibbs_gap_is_the_trace_formula():
    problem = regression()
    (hessian, _, d), law = gaussian_parts(problem), exact.gibbs_law(problem, 7.0)
    assert exact.expected_loss(problem, law) - problem.loss(law.mean) == pytest.approx(
        np.trace(hessian @ linalg.inv(hessian + d)) / 14
    )


@pytest.mark.parametrize("modes", [1, 2])
def test_quadrature_agrees_with_the_closed_forms(modes):
    problem, scheme = regression(modes=modes), SCHEMES["semi_implicit"]
    axes = quadrature.covering_axes(problem, 50.0, np.zeros((1, modes)))
    on_grid, gap = quadrature.scheme_on_grid(problem, 50.0, scheme, 0.2, axes)
    for ours, theirs in (
        (quadrature.gibbs_on_grid(problem, 50.0, axes), exact.gibbs_law(problem, 50.0)),
        (on_grid, exact.scheme_law(problem, 50.0, scheme, 0.2)),
    ):
        np.testing.assert_allclose(ours.mean, theirs.mean, atol=1e-6)
        np.testing.assert_allclose(ours.covariance, theirs.covariance, rtol=1e-4)
    hessian, _, d = gaussian_parts(problem)
    carry = linalg.solve(np.eye(modes) + 0.2 * d, np.eye(modes) - 0.2 * hessian)
    assert gap == pytest.approx(-np.log(abs(linalg.eigvals(carry)).max()) / 0.2, rel=1e-3)


def test_distances_between_known_gaussians(seed):
    standard, other = Gaussian(np.zeros(2), np.eye(2)), Gaussian(np.array([0.5, 0]), np.diag([1.0, 4]))
    assert wasserstein(standard, other) == pytest.approx(np.hypot(0.5, 1))
    found = distances(Cloud.of_draws(np.random.default_rng(seed).standard_normal((200_000, 2))), other)
    assert [found["mean"], found["variance"], found["kolmogorov"]] == pytest.approx(
        [0.5, 0.75, 2 * stats.norm.cdf(0.25) - 1], abs=0.015
    )


def test_errors_and_ess_of_a_known_autoregression_at_any_scale(seed):
    x = signal.lfilter([0.6], [1, -0.8], np.random.default_rng(seed).standard_normal((16, 4000, 1)), axis=1)
    table = estimates.summarise(x * [1, 1e-18], "mode")
    np.testing.assert_allclose(table["ess"], x.size / 9, rtol=0.2)
    np.testing.assert_allclose(table["error"], np.sqrt(9 / x.size) * np.array([1, 1e-18]), rtol=0.1)
    assert not complaints(table["ess"].min(), table["rhat"].max())


def test_stuck_or_separated_chains_are_flagged():
    x = np.random.default_rng(0).standard_normal((4, 500, 2))
    x[0, :, 0], x[1, :, 1] = 0.1, x[1, :, 1] + 2
    stuck, apart = (complaints(row.ess, row.rhat) for row in estimates.summarise(x, "mode").to_dataframe().itertuples())
    assert stuck == ["a chain is stuck"]
    assert "R-hat" in apart[0]


def kernel_analysis(loss, lam=0.01, gamma=1.5, decay=2.0, **settings):
    spectrum, z = rl.bases.PowerLaw(decay).spectrum(24), np.linspace(0, 1, 30)
    y = np.sign(z - 0.45) if loss.target == "label" else np.round(2 * z)
    problem = rl.Problem(spectrum.model(z, y, loss, gamma), spectrum.eigenvalues, lam)
    minimisers = follow_to_no_ridge(problem, rl.minimize(problem, chains=4, patience=1).x)
    return analyse(problem, {"beta": 10.0, "step_size": 0.1, "steps": 100, **settings}, gamma, minimisers)


@pytest.mark.parametrize(
    ("arguments", "failing"),
    [
        ({"loss": rl.losses.Savage()}, ""),
        ({"loss": rl.losses.Savage(), "decay": 1.5}, "1"),
        ({"loss": rl.losses.Savage(), "gamma": 0.0}, "346"),
        ({"loss": rl.losses.Tukey(2.0)}, "46"),
        ({"loss": rl.losses.Squared()}, "56"),
        ({"loss": rl.losses.Squared(), "lam": 3.0}, "6"),
        ({"loss": rl.losses.Poisson()}, "23456"),
    ],
)
def test_the_right_assumptions_fail(arguments, failing):
    findings = kernel_analysis(**arguments)["assumptions"]
    assert "".join(name[0] for name, finding in findings.items() if finding.status != "holds") == failing


def test_constants_and_terms_follow_the_papers_formulas():
    found = kernel_analysis(rl.losses.Squared(), lam=3.0, batch_size=5)
    constants, factor = found["constants"], 25 / (5 * 29)
    gap = (3 - constants["M"]) / 1.3
    assert [constants[name] for name in ("C_K", "Λ*_η", "ρ")] == pytest.approx(
        [1, gap, (1 + 0.1 * constants["M"]) / 1.3]
    )
    assert constants["M"] < constants["G·R_γ (Eq. 9's bound on M)"]
    assert constants["T*"] == pytest.approx(math.log(1 / factor) / (0.1 * gap) + 10)
    assert found["terms"]["mixing"].value == pytest.approx(math.exp(-9 * gap))
    assert found["dominant"] == max(found["terms"], key=lambda name: found["terms"][name].value)
    assert log_q(0.1, 2.0, 3.0, 0.2) == pytest.approx(math.log(0.1 * (1 + 1.5 * math.exp(1.5))))
    assert math.isfinite(log_q(0.1, 1e-9, 3.0, 0.2))


def test_separable_data_have_no_minimiser_and_noisy_data_do():
    assert kernel_analysis(rl.losses.Logistic())["constants"]["‖x*‖"] == math.inf
    problem = regression(300, 3, rl.losses.Poisson())
    assert math.isfinite(follow_to_no_ridge(problem, rl.minimize(problem).x).norm)


def test_the_networks_bounds_hold_at_random_points():
    rng = np.random.default_rng(0)
    problem = rl.Problem(
        rl.NetworkModel(rng.standard_normal((30, 2)), rng.standard_normal(30), [2.0, -1, 0.5]), np.ones(6)
    )
    known, x, shift = (regularity(problem), rng.standard_normal((2000, 6)), 1e-3 * rng.standard_normal((2000, 6)))
    gradient = problem.model.grad(x)
    assert np.linalg.norm(gradient, axis=1).max() < known.gradient_bound
    assert (
        np.linalg.norm(problem.model.grad(x + shift) - gradient, axis=1) / np.linalg.norm(shift, axis=1)
    ).max() < known.smoothness
