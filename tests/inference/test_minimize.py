import numpy as np
import pytest
from helpers import gaussian_parts, regression
from scipy import linalg

import rkhs_langevin as rl


@pytest.mark.parametrize("modes", [4, 300])
def test_a_quadratic_is_minimised_to_rounding(modes):
    problem = regression(modes=modes, lam=1e-4)
    hessian, b, d = gaussian_parts(problem)
    best = rl.minimize(problem)
    np.testing.assert_allclose(best.x, linalg.solve(hessian + d, b), atol=1e-7)
    assert best.fun == pytest.approx(problem.value_and_grad(best.x[None])[0][0])
    assert best.minima.sizes["minimum"] == 1


def test_the_global_minimum_of_a_rugged_loss_is_the_one_on_a_fine_grid(seed):
    rng = np.random.default_rng(seed)
    features = np.column_stack([np.ones(60), rng.standard_normal(60)])
    y = np.where(np.arange(60) < 25, features @ [3, -2], 2 * rng.standard_normal(60))
    problem = rl.Problem(rl.LinearModel(features, y, rl.losses.Welsch(0.1)), [1, 1], 1e-3)
    grid = np.stack(np.meshgrid(*[np.linspace(-5, 5, 501)] * 2), -1).reshape(-1, 2)
    best = rl.minimize(problem, seed=seed)
    assert best.fun <= problem.value_and_grad(grid)[0].min()
    assert best.settled
    assert best.minima.sizes["minimum"] > 3
    assert (np.diff(best.minima["fun"]) >= -1e-12).all()


def test_both_wells_of_a_users_objective_are_reported(seed):
    def tilted(x):
        return ((x**2 - 1) ** 2 + 0.3 * x)[:, 0], 4 * x * (x**2 - 1) + 0.3

    minima = rl.minimize(rl.Problem(rl.Objective(tilted), [1.0], 1e-6), init=[1.0], seed=seed).minima
    np.testing.assert_allclose(minima["x"][:, 0], np.sort(np.roots([4, 0, -4, 0.3]))[[0, 2]], atol=1e-3)
    assert (minima["chains"] > 1).all()


@pytest.mark.parametrize("kind", ["tensor", "network"])
def test_a_teacher_is_matched_from_the_saddle_at_zero(kind, seed):
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((150, 3, 3))

    def model(y):
        return rl.TensorModel(z, y, 2) if kind == "tensor" else rl.NetworkModel(z[:, 0], y, [2.0, -1.5, 1.0])

    teacher = rng.standard_normal((1, model(np.zeros(150)).n_modes))
    problem = rl.Problem(model(model(np.zeros(150)).predict(teacher)[0]), np.ones(teacher.size), 1e-6)
    assert rl.minimize(problem, seed=seed, chains=24, patience=4).fun <= problem.value_and_grad(teacher)[0][0]
