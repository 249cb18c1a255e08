from dataclasses import dataclass

import numpy as np
import pytest
import torch
from helpers import LIMIT, problem_with, score
from scipy import integrate, optimize, stats

import rkhs_langevin as rl
from rkhs_langevin.inference.langevin.array_loop import ArrayLoop

L = rl.losses
DEFINITIONS = {
    L.Squared(): lambda u, y: (u - y) ** 2 / 2,
    L.Logistic(): lambda u, y: torch.log1p(torch.exp(-y * u)),
    L.Probit(): lambda u, y: -torch.special.log_ndtr(y * u),
    L.Poisson(): lambda u, y: torch.exp(u) - y * u,
    L.PseudoHuber(0.7): lambda u, y: 0.49 * (torch.sqrt(1 + (u - y) ** 2 / 0.49) - 1),
    L.Savage(): lambda u, y: (1 + torch.exp(2 * y * u)) ** -2,
    L.Sigmoid(): lambda u, y: 1 / (1 + torch.exp(y * u)),
    L.Welsch(0.7): lambda u, y: 1 - torch.exp(-((u - y) ** 2) / 0.98),
    L.Tukey(2.0): lambda u, y: 1 - (1 - (u - y) ** 2 / 4).clamp(min=0) ** 3,
    L.StudentT(0.7, 3.0): lambda u, y: 2 * torch.log1p((u - y) ** 2 / (3 * 0.49)),
    L.FlippedProbit(0.1): lambda u, y: -torch.log(0.1 + 0.8 * torch.special.ndtr(y * u)),
    L.Cauchy(0.7): lambda u, y: torch.log(0.49 + (u - y) ** 2) - np.log(0.49),
}
# A loss that is not listed above is still held to autograd of its own `value`.
LISTED = {type(loss) for loss in DEFINITIONS}
DEFINITIONS |= {kind(): kind() for kind in L.BY_NAME.values() if kind not in LISTED}
each_loss = pytest.mark.parametrize("loss", DEFINITIONS, ids=repr)

DISTRIBUTIONS = {
    L.Squared(): stats.norm,
    L.StudentT(0.7, 3.0): lambda u: stats.t(3.0, u, 0.7),
    L.Cauchy(0.7): lambda u: stats.cauchy(u, 0.7),
    L.Poisson(): lambda u: stats.poisson(np.exp(u)),
    L.Logistic(): lambda u: stats.bernoulli(stats.logistic.cdf(u)),
    L.Probit(): lambda u: stats.bernoulli(stats.norm.cdf(u)),
    L.FlippedProbit(0.1): lambda u: stats.bernoulli(0.1 + 0.8 * stats.norm.cdf(u)),
}
each_likelihood = pytest.mark.parametrize("likelihood", DISTRIBUTIONS, ids=repr)


def derivatives(loss, u, y):
    u = torch.tensor(u, requires_grad=True)
    value = DEFINITIONS[loss](u, torch.tensor(y))
    (slope,) = torch.autograd.grad(value.sum(), u, create_graph=True)
    (bend,) = torch.autograd.grad(slope.sum(), u)
    return [part.detach().numpy() for part in (value, slope, bend)]


def targets(loss, count):
    return np.resize([0.0, 3.0] if loss.target == "count" else [-1.0, 1.0], count)


@each_loss
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 2e-5)])
def test_arrays_tensors_and_compiled_lanes_all_match_autograd(loss, dtype, tolerance):
    u, y = np.linspace(-12, 12, 1001).astype(dtype), targets(loss, 1001).astype(dtype)
    value, slope, bend = derivatives(loss, u.astype(float), y.astype(float))
    for convert in (np.asarray, torch.tensor):
        np.testing.assert_allclose(loss(convert(u), convert(y)), value, rtol=tolerance, atol=tolerance)
        np.testing.assert_allclose(loss.derivative(convert(u), convert(y)), slope, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(loss.curvature(u, y), bend, rtol=1e-4, atol=1e-3)
    compiled = rl.DiagonalModel(np.ones(len(u)), y, loss).value_and_grad(u[None])
    np.testing.assert_allclose(compiled[0], value.sum(), rtol=tolerance)
    np.testing.assert_allclose(compiled[1][0], slope, rtol=tolerance, atol=tolerance)


@each_loss
def test_stated_bounds_and_convexity_are_the_true_ones(loss):
    u = np.linspace(-40, 40, 80_001)
    _, slope, bend = derivatives(loss, u, np.ones(len(u)))
    assert loss.convex == (bend.min() > -1e-9)
    for stated, values in zip(loss.bounds, (slope, bend), strict=True):
        assert np.isnan(stated) or (
            abs(values).max() > 30 if np.isinf(stated) else abs(values).max() == pytest.approx(stated, rel=2e-3)
        )


@each_loss
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_margins_stay_finite(loss, dtype):
    u, y = np.array([1e4, 1e4, -1e4, -1e4], dtype), targets(loss, 4).astype(dtype)
    results = (loss(u, y), loss.derivative(u, y), *rl.DiagonalModel(np.ones(4), y, loss).value_and_grad(u[None]))
    assert all(np.isfinite(result).all() for result in results)


def as_scipy_has_it(likelihood, y):
    return y > 0 if likelihood.target == "label" else y


@each_likelihood
def test_densities_and_links_are_scipys(likelihood):
    u = np.linspace(-4, 4, 41)
    y = targets(likelihood, 41)
    law = DISTRIBUTIONS[likelihood](u)
    log_density = law.logpdf if likelihood.target == "real" else law.logpmf
    np.testing.assert_allclose(likelihood.log_density(u, y), log_density(as_scipy_has_it(likelihood, y)), rtol=1e-10)
    centre = law.median() if np.isnan(law.mean()).all() else law.mean()  # a Cauchy has no mean
    np.testing.assert_allclose(likelihood.response(u), centre, rtol=1e-10)


@pytest.mark.parametrize("kind", [kind for kind in L.BY_NAME.values() if issubclass(kind, L.Likelihood)])
def test_every_built_in_likelihood_has_unit_mass_and_draws_from_it(kind, seed):
    likelihood = kind()

    def density(y):
        return np.exp(likelihood.log_density(np.array(0.6), np.array(y, float)))

    def mass_up_to(end):
        if likelihood.target == "real":
            return integrate.quad(density, -np.inf, end)[0]
        support = [-1, 1] if likelihood.target == "label" else range(100)
        return sum(density(y) for y in support if y <= end)

    assert mass_up_to(np.inf) == pytest.approx(1)
    y = likelihood.draw(np.full(40_000, 0.6), np.random.default_rng(seed))
    assert score(y <= 0, mass_up_to(0)) < LIMIT


def test_a_users_loss_may_have_a_field_called_name_and_its_own_derivative():
    @dataclass(frozen=True)
    class Clipped(L.Loss):
        scale: float = 1.0
        name: str = "mine"

        def derivative(self, u, y):
            return np.clip(u - y, -self.scale, self.scale)

    assert rl.LinearModel([[1.0]], [5.0], Clipped(2.0)).grad(np.zeros((1, 1))) == -2


def test_a_density_takes_parameters_for_each_row():
    scales = np.array([0.1, 1.0, 30.0])
    found = L.StudentT().log_density(np.zeros(3), np.ones(3), (scales, 2.5))
    np.testing.assert_allclose(found, stats.t(2.5, 0, scales).logpdf(1))


@each_likelihood
def test_draws_follow_the_density(likelihood, seed):
    def misfit(drawn_at):
        y = as_scipy_has_it(likelihood, likelihood.draw(np.full(40_000, drawn_at), np.random.default_rng(seed)))
        points = [0] if likelihood.target == "label" else [0, 1, 2]
        return score(y[:, None] <= points, DISTRIBUTIONS[likelihood](0.6).cdf(points))

    assert misfit(0.6) < LIMIT
    assert misfit(0.8) > LIMIT


def test_the_savage_response_is_the_probability_that_its_minimiser_stands_for():
    def expected_loss(u):
        return 0.8 * L.Savage()(np.array(u), 1.0) + 0.2 * L.Savage()(np.array(u), -1.0)

    assert L.Savage().response(optimize.minimize_scalar(expected_loss, bounds=(-3, 3)).x) == pytest.approx(0.8, 1e-4)


@pytest.mark.parametrize("name", L.BY_NAME)
@pytest.mark.parametrize("model", ["linear", "network", "tensor", "diagonal"])
def test_built_in_losses_and_models_run_compiled(name, model, monkeypatch):
    loss = L.BY_NAME[name]()
    problem = problem_with(model, loss)
    monkeypatch.setattr(ArrayLoop, "advance", None)
    monkeypatch.setattr(problem.model.predictor, "forward", None)
    run = rl.sample(problem, 5.0, scheme="semi_implicit", step_size=0.01, warmup=0, draws=2)
    assert np.isfinite(problem.loss(run["posterior"]["x"].values)).all()


def test_a_users_subclass_of_a_built_in_loss_runs_its_own_formulas_and_registers_nothing():
    class Doubled(L.Squared):
        name = "doubled"
        slope = staticmethod(lambda u, y: np.multiply(2, u - y))

    assert rl.LinearModel([[1.0]], [1.0], Doubled()).grad(np.zeros((1, 1))) == -2
    assert "doubled" not in L.BY_NAME


def test_a_users_subclass_of_a_built_in_model_runs_its_own_gradient():
    class Tilted(rl.LinearModel):
        def value_and_grad(self, x, rows=None):
            value, gradient = super().value_and_grad(x, rows)
            return value + 3 * x[:, 0], gradient + 3

    problem = rl.Problem(Tilted([[1.0]], [1.0]), [1.0], lam=1.0)
    run = rl.sample(problem, 1e12, scheme="semi_implicit", step_size=0.5, warmup=100, draws=1)
    np.testing.assert_allclose(run["posterior"]["x"], -1, atol=1e-4)  # where (x − 1) + 3 + x = 0
