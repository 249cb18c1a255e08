import numpy as np
import pytest
import torch
from helpers import LIMIT, draws_of, moment_score, score
from scipy import linalg, stats

import rkhs_langevin as rl

GRID = np.linspace(0, 1, 40)
KERNEL = rl.kernels.Matern(0.3)
BLUR = stats.norm.pdf(GRID[2::5, None], GRID, 0.08) / 40
NOISE = 0.01 * linalg.toeplitz(0.4 ** np.arange(8))
DATA = BLUR @ np.sin(6 * GRID)
MEAN = 0.3 * GRID


def fields(problem, **settings):
    return rl.sample(problem, **settings)["posterior"]["field"].values


@pytest.mark.parametrize("form", ["matrix", "jacobian", "adjoint", "eigenpairs"])
def test_deconvolution_matches_its_closed_form(form, seed):
    prior = KERNEL(GRID[:, None], GRID[:, None])
    gain = prior @ BLUR.T @ linalg.inv(BLUR @ prior @ BLUR.T + NOISE)
    problem = {
        "matrix": lambda: rl.InverseProblem(BLUR, DATA, NOISE, MEAN, prior),
        "jacobian": lambda: rl.InverseProblem(BLUR.dot, DATA, NOISE, MEAN, KERNEL, grid=GRID, jacobian=lambda _: BLUR),
        "adjoint": lambda: rl.InverseProblem(BLUR.dot, DATA, NOISE, MEAN, prior, adjoint=lambda _, w: w @ BLUR),
        "eigenpairs": lambda: rl.InverseProblem(BLUR, DATA, NOISE, MEAN, tuple(linalg.eigh(prior))),
    }[form]()
    mean = MEAN + gain @ (DATA - BLUR @ MEAN)
    covariance = prior - gain @ BLUR @ prior
    draws = fields(problem, chains=64, draws=100, seed=seed)
    some = slice(None, None, 13)
    assert moment_score(draws[..., some], mean[some], covariance[some, some]) < LIMIT


def elliptic(cells, with_gradient):
    """−(eᵘ p′)′ = 0 with p(0) = 0 and p(1) = 1, so p is the normalised integral of e⁻ᵘ. p is seen at three points."""
    left_of = np.arange(cells) < cells * np.array([[0.25], [0.5], [0.75]])

    def forward(u):
        resistance = np.exp(-u)
        return left_of @ resistance / resistance.sum()

    def adjoint(u, w):
        return (w @ forward(u) - w @ left_of) * np.exp(-u) / np.exp(-u).sum()

    return rl.InverseProblem(
        forward,
        data=[0.1, 0.45, 0.85],
        noise_covariance=0.1**2,
        prior_mean=0.0,
        prior_covariance=rl.bases.PowerLaw(3).spectrum(cells // 2),
        grid=(np.arange(cells) + 0.5) / cells,
        adjoint=adjoint if with_gradient else None,
    )


def test_an_elliptic_problem_matches_a_long_pcn_run_on_two_meshes(seed):
    def moments(cells, with_gradient, draws):
        run = rl.sample(elliptic(cells, with_gradient), chains=32, draws=draws, seed=seed + cells, temper=False)
        x = draws_of(run)[..., :4]
        return np.concatenate([x, x**2], 2).mean(1)

    reference = {cells: moments(cells, with_gradient=False, draws=150) for cells in (32, 128)}
    for cells, long_run in reference.items():
        by_hmc = moments(cells, with_gradient=True, draws=150)
        assert score(by_hmc - long_run, 0) < LIMIT + 0.5  # 32 chains: Student's tails
    assert score(reference[32] - reference[128], 0) < LIMIT + 0.5


def test_a_wrong_gradient_is_refused():
    with pytest.raises(rl.InputError, match="disagrees with finite differences"):
        rl.InverseProblem(BLUR.dot, DATA, NOISE, MEAN, KERNEL, grid=GRID, jacobian=lambda _: 1.1 * BLUR)


def returning_nan(u):
    return u if u[0] < 0.5 else u * np.nan


def raising(u):
    if u[0] >= 0.5:
        raise RuntimeError("the mesh folded")
    return u


@pytest.mark.parametrize("jacobian", [None, lambda _: np.eye(1)])
@pytest.mark.parametrize(("forward", "cause"), [(returning_nan, "returned NaN"), (raising, "the mesh folded")])
@pytest.mark.parametrize("prior_mean", [0.0, 0.8], ids=["mean solves", "mean fails"])
def test_solves_that_fail_are_rejected_counted_and_reported(forward, cause, jacobian, prior_mean, seed):
    calls = []
    problem = rl.InverseProblem(
        lambda u: forward(calls.append(u[0]) or u), [0.0], 1.0, prior_mean, [[1.0]], jacobian=jacobian
    )
    calls.clear()
    with pytest.warns(rl.ConvergenceWarning, match=rf"solver failed at \d+\.\d% .*{cause}"):
        run = rl.sample(problem, chains=64, draws=100, seed=seed)
    assert run.attrs["solves"] == len(calls)
    assert run.attrs["failed_share"] == np.mean(np.array(calls) >= 0.5)
    law = stats.truncnorm(-np.inf, (0.5 - prior_mean / 2) / 0.5**0.5, prior_mean / 2, 0.5**0.5)
    assert moment_score(run["posterior"]["field"].values, law.mean(), law.var()) < LIMIT


@pytest.mark.parametrize(
    ("forward", "options", "message"),
    [
        (lambda u: u.sum(), {}, r"forward returned shape \(\), where \(8,\)"),
        (lambda u: u[:1], {}, r"forward returned shape \(1,\)"),
        (lambda u: (BLUR @ u)[:, None], {}, r"forward returned shape \(8, 1\)"),
        (BLUR.dot, {"jacobian": lambda _: BLUR.T}, r"jacobian returned shape \(40, 8\)"),
        (BLUR.dot, {"adjoint": lambda _, w: w.sum()}, r"adjoint returned shape \(\)"),
        (lambda u: u.no_such_thing, {}, "every trial solve .* AttributeError.*no_such_thing"),
    ],
)
def test_a_wrong_shape_or_a_bug_is_refused_at_once(forward, options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.InverseProblem(forward, DATA, NOISE, MEAN, KERNEL, grid=GRID, **options)


@pytest.mark.parametrize("budget", [1, 50, 1500, 4000])
def test_the_budget_of_solves_covers_warm_up(budget):
    calls = []
    problem = rl.InverseProblem(lambda u: calls.append(None) or BLUR @ u, DATA, NOISE, MEAN, KERNEL, grid=GRID)
    calls.clear()
    with pytest.warns(rl.ConvergenceWarning, match="raise max_solves"):
        run = rl.sample(problem, max_solves=budget)
    assert len(calls) == run.attrs["solves"] == budget
    assert run.attrs["converged"] == 0
    assert (run.attrs["draws"] > 0) == (budget == 4000)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_torch_module_is_a_forward_map_with_its_own_adjoint(dtype, seed):
    module = torch.nn.Linear(40, 8, bias=False, dtype=dtype)
    module.weight.data = torch.tensor(BLUR, dtype=dtype)
    run = rl.sample(rl.InverseProblem(module, DATA, NOISE, MEAN, KERNEL, grid=GRID), chains=32, draws=40, seed=seed)
    expected = fields(rl.InverseProblem(BLUR, DATA, NOISE, MEAN, KERNEL, grid=GRID), chains=32, seed=seed + 1)
    assert score(run["posterior"]["field"].values.mean(1) - expected.mean(1), 0) < LIMIT + 0.5
    assert run.attrs["solves"] < 3000
    assert module.weight.grad is None


def test_a_forward_map_of_steps_falls_back_on_the_priors_proposals(seed):
    problem = rl.InverseProblem(np.sign, [1.0], 1.0, 0.0, [[1.0]])
    run = rl.sample(problem, chains=48, seed=seed)
    assert run.attrs["converged"]
    assert score((draws_of(run) * problem.prior.vectors[0] > 0).mean(1), 1 / (1 + np.exp(-2))) < LIMIT
