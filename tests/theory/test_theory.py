import math

import numpy as np
import pytest
from helpers import regression

import rkhs_langevin as rl
from rkhs_langevin.theory.bounds import analyse, log_q
from rkhs_langevin.theory.minimisers import follow_to_no_ridge
from rkhs_langevin.theory.regularity import regularity


def kernel_analysis(loss, lam=0.01, gamma=1.5, decay=2.0, **settings):
    spectrum = rl.bases.PowerLaw(decay).spectrum(24)
    z = np.linspace(0, 1, 30)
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
    assumptions = kernel_analysis(**arguments)["assumptions"]
    numbers = [title[0] for title, assessment in assumptions.items() if assessment.status != "holds"]
    assert "".join(numbers) == failing


def test_constants_and_terms_follow_the_papers_formulas():
    found = kernel_analysis(rl.losses.Squared(), lam=3.0, batch_size=5)
    constants = found["constants"]
    terms = found["terms"]
    batch_factor = 25 / (5 * 29)
    gap = (3 - constants["M"]) / 1.3
    assert constants["C_K"] == pytest.approx(1)
    assert constants["Λ*_η"] == pytest.approx(gap)
    assert constants["ρ"] == pytest.approx((1 + 0.1 * constants["M"]) / 1.3)
    assert constants["M"] < constants["G·R_γ (Eq. 9's bound on M)"]
    assert constants["T*"] == pytest.approx(math.log(1 / batch_factor) / (0.1 * gap) + 10)
    assert terms["mixing"].value == pytest.approx(math.exp(-9 * gap))
    assert found["dominant"] == max(terms, key=lambda name: terms[name].value)


def test_log_q_follows_its_formula_and_does_not_overflow():
    expected = math.log(0.1 * (1 + 1.5 * math.exp(1.5)))
    assert log_q(eta=0.1, ridge=2.0, smoothness=3.0, factor=0.2) == pytest.approx(expected)
    assert math.isfinite(log_q(eta=0.1, ridge=1e-9, smoothness=3.0, factor=0.2))


def test_separable_data_have_no_minimiser_and_noisy_data_do():
    assert kernel_analysis(rl.losses.Logistic())["constants"]["‖x*‖"] == math.inf
    problem = regression(rows=300, modes=3, loss=rl.losses.Poisson())
    assert math.isfinite(follow_to_no_ridge(problem, rl.minimize(problem).x).norm)


def test_the_networks_bounds_hold_at_random_points():
    rng = np.random.default_rng(0)
    model = rl.NetworkModel(rng.standard_normal((30, 2)), rng.standard_normal(30), [2.0, -1, 0.5])
    known = regularity(rl.Problem(model, np.ones(6)))
    x = rng.standard_normal((2000, 6))
    shift = 1e-3 * rng.standard_normal((2000, 6))
    gradient = model.grad(x)
    assert np.linalg.norm(gradient, axis=1).max() < known.gradient_bound
    lipschitz_ratios = np.linalg.norm(model.grad(x + shift) - gradient, axis=1) / np.linalg.norm(shift, axis=1)
    assert lipschitz_ratios.max() < known.smoothness
