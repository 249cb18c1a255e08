"""What `sample` makes of a user's gradient, bounds and precision."""

import numpy as np
import pytest
import torch
from helpers import LIMIT, draws_of, moment_score, regression, score
from scipy import stats

import rkhs_langevin as rl


def problem_of(function, modes, prior_variance=100.0):
    return rl.Problem(rl.Objective(function), np.full(modes, prior_variance), lam=1.0)


def quadratic(x):
    return (x * x).sum(1) / 2, x


@pytest.mark.parametrize(("modes", "wrong"), [(1, 0), (5, 3), (700, 412)])
@pytest.mark.parametrize("factor", [-1, 0, 2])
@pytest.mark.parametrize("call", [lambda problem: rl.sample(problem, 1.0), rl.minimize], ids=["sample", "minimize"])
def test_a_wrong_gradient_is_refused_by_its_coordinate(modes, wrong, factor, call):
    def objective(x):
        gradient = x - 1
        gradient[:, wrong] *= factor
        return ((x - 1) ** 2).sum(1) / 2, gradient

    with pytest.raises(rl.InputError, match=f"finite differences in coordinate {wrong}:"):
        call(problem_of(objective, modes))


def in_float32(x):
    z = x.astype(np.float32) - 3
    return 1e4 + (z * z * np.float32([1, 1e-4, 1e3])).sum(1) / 2, z * [1, 1e-4, 1e3]


@pytest.mark.parametrize(
    "objective",
    [
        in_float32,
        lambda x: (np.abs(x).sum(1), np.sign(x)),
        lambda x: (np.cosh(40 * x).sum(1), 40 * np.sinh(40 * x)),
        lambda x: (np.where((x < 0).all(1), -x.sum(1), np.inf), -np.ones_like(x)),
        lambda x: (quadratic(x)[0] + 1e-7 * np.sin(1e9 * x).sum(1), x),
        lambda x: (np.log(1 + np.exp(-x - 40)).sum(1), -1 / (1 + np.exp(x + 40))),
    ],
    ids=["float32", "kink", "steep", "edge", "noisy", "rounds to 0"],
)
def test_a_right_gradient_is_never_refused(objective):
    problem_of(objective, 3).check_gradient(np.zeros(3), beta=1.0)


@pytest.mark.parametrize(("own", "dtype"), [(torch.float32, "float64"), (torch.float64, "float32")])
def test_a_torch_objective_in_the_other_precision(own, dtype, seed):
    matrix = torch.tensor([[2.0, 0.5], [0.0, 1.0]], dtype=own)
    objective = rl.TorchObjective(lambda x: ((x @ matrix - 1) ** 2).sum(1) / 2)
    run = rl.sample(rl.Problem(objective, [1.0, 1.0], lam=1.0), 1.0, chains=48, dtype=dtype, seed=seed)
    features = matrix.double().numpy()
    covariance = np.linalg.inv(features @ features.T + np.eye(2))
    assert run.attrs["converged"]
    assert moment_score(draws_of(run), covariance @ features.sum(1), covariance) < LIMIT


def test_another_error_of_a_torch_objective_is_the_users_to_see():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        rl.sample(rl.Problem(rl.TorchObjective(lambda x: x @ torch.ones(5, 1, dtype=x.dtype)), [1.0, 1.0]), 1.0)


LOWER = np.array([0, -np.inf, -1, -np.inf, 4, -60.0])
UPPER = np.array([np.inf, -1, 0.5, np.inf, np.inf, -59.0])


@pytest.mark.parametrize("init", [None, [0, -1, 0, 0, 5, -59.5]])
def test_bounds_give_the_truncated_law_and_are_never_crossed(init, seed):
    def objective(x):
        assert ((x >= LOWER) & (x <= UPPER)).all()
        return quadratic(x)

    problem = problem_of(objective, 6, prior_variance=4.0)
    run = rl.sample(problem, 1.0, bounds=(LOWER, UPPER), init=init, chains=64, seed=seed)
    sd = np.sqrt(0.8)
    quantiles = stats.truncnorm(LOWER / sd, UPPER / sd, scale=sd).cdf(draws_of(run))
    assert run.attrs["converged"]
    assert max(score((quantiles < level).mean(1), level) for level in (0.1, 0.5, 0.9)) < LIMIT
    np.testing.assert_allclose(run["sample_stats"]["lp"], -problem.value(draws_of(run)))
    assert (rl.to_arviz(run, problem)["prior"]["x"] >= LOWER).all()


def test_a_wide_prior_does_not_start_a_bounded_run_far_out():
    problem = problem_of(lambda x: ((np.exp(x) - 3 * x).sum(1), np.exp(x) - 3), 2, prior_variance=1e6)
    assert rl.sample(problem, 1.0, bounds=(0, np.inf)).attrs["converged"]


def test_bounds_on_a_built_in_model_match_rejection(seed):
    problem = regression(loss=rl.losses.Logistic())
    free = draws_of(rl.sample(problem, 5.0, draws=1000, seed=seed + 1))
    kept = np.ma.masked_array(free, np.broadcast_to((free[..., :2] < 0).any(2, keepdims=True), free.shape))
    bounded = draws_of(rl.sample(problem, 5.0, bounds=([0, 0, -np.inf, -np.inf], np.inf), seed=seed, chains=96))
    assert score(bounded.mean(1) - kept.mean(1).data, 0) < LIMIT


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bounds": (1, 0)}, "lower < upper"),
        ({"bounds": (None, 1)}, "±inf for none"),
        ({"bounds": [(0, 1)] * 3}, r"must be \(lower, upper\)"),
        ({"bounds": (0, 1), "init": [0.5, 2, 0.5]}, "outside the bounds in coordinate 1"),
        ({"bounds": (0, 1), "scheme": "explicit"}, "only scheme='hmc'"),
        ({"max_solves": 100}, "for an InverseProblem"),
    ],
)
def test_bad_bounds_and_budgets_are_refused(settings, message):
    with pytest.raises(rl.InputError, match=message):
        rl.sample(problem_of(quadratic, 3), 1.0, **settings)


def gamma(x):
    """Shape 3, and NaN from 0 down."""
    return (x - 2 * np.log(x)).sum(1), 1 - 2 / x


def test_the_default_start_is_moved_into_the_support_and_the_users_is_refused(seed):
    problem = problem_of(gamma, 4, prior_variance=1e6)
    run = rl.sample(problem, 1.0, chains=32, seed=seed)
    assert run.attrs["converged"]
    assert moment_score(draws_of(run), np.full(4, 3.0), 3 * np.eye(4)) < LIMIT
    with pytest.raises(rl.InputError, match="not finite at the start of chain 1"):
        rl.sample(problem, 1.0, chains=2, init=[[1, 1, 1, 1], [1, -1, 1, 1]])
    with pytest.raises(rl.InputError, match="nor at any point"):
        rl.sample(problem_of(lambda x: (x[:, 0] * np.nan, x), 2), 1.0)
