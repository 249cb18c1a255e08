import numpy as np
import pytest
import xarray as xr
from helpers import LIMIT, draws_of, regression, score
from scipy import linalg, special, stats

import rkhs_langevin as rl


def test_the_statistics_of_each_draw(seed):
    problem = regression(loss=rl.losses.Logistic())
    run = rl.sample(problem, 40.0, seed=seed)
    statistics = run["sample_stats"]
    np.testing.assert_allclose(statistics["lp"], -40 * problem.value(draws_of(run)), rtol=1e-6)
    assert statistics["diverging"].dtype == bool
    assert statistics["n_steps"].sum("draw").max() < run.attrs["steps"]
    assert float(statistics["step_size"].median()) == pytest.approx(run.attrs["step_size"], rel=0.05)
    # Up to a constant, the rest of the energy is kinetic: half a χ² on four degrees of freedom, whose variance is 2.
    assert score((statistics["energy"] + statistics["lp"]).var("draw", ddof=1).values, 2) < LIMIT


def exact_loo(y, covariance):
    """Each row's log density given the others, for a centred Gaussian."""
    precision = linalg.inv(covariance)
    return stats.norm.logpdf(precision @ y / precision.diagonal(), scale=precision.diagonal() ** -0.5)


def importance_loo(tree):
    log_likelihood = tree["log_likelihood"]["y"].values
    return np.log(log_likelihood[..., 0].size) - special.logsumexp(-log_likelihood, axis=(0, 1))


def test_a_regression_gives_the_closed_form_leave_one_out_densities(seed):
    problem = regression()
    features, y = problem.model.features, problem.model.y
    tree = rl.to_arviz(rl.sample(problem, 160.0, seed=seed), problem)  # noise of variance 40/160
    prior = np.diag(1 / (160 * problem.precision))
    np.testing.assert_allclose(
        importance_loo(tree), exact_loo(y, features @ prior @ features.T + np.eye(40) / 4), atol=0.04
    )
    noise = tree["posterior_predictive"]["y"].values - tree["posterior"]["x"].values @ features.T
    assert score((noise**2).mean((1, 2)), 1 / 4) < LIMIT
    assert score(tree["prior"]["x"].values[0] ** 2, prior.diagonal()) < LIMIT
    np.testing.assert_array_equal(tree["observed_data"]["y"], y)


@pytest.mark.parametrize("as_function", [False, True])
@pytest.mark.parametrize(
    "noise", [np.full(5, 2.0), 2 * linalg.toeplitz(0.5 ** np.arange(5))], ids=["white", "correlated"]
)
def test_so_does_an_inverse_problem(as_function, noise, seed):
    matrix = np.random.default_rng(0).standard_normal((5, 3)) / 3
    y = np.array([1.0, -0.5, 0.3, 2.0, 0.0])
    problem = rl.InverseProblem(matrix.dot if as_function else matrix, y, noise, 0.0, np.eye(3))
    tree = rl.to_arviz(rl.sample(problem, chains=32, seed=seed), problem)
    covariance = noise if noise.ndim == 2 else np.diag(noise)
    np.testing.assert_allclose(importance_loo(tree), exact_loo(y, matrix @ matrix.T + covariance), atol=0.06)
    errors = tree["posterior_predictive"]["y"].values - tree["posterior"]["field"].values @ matrix.T
    assert score(np.einsum("cdi,cdj->cij", errors, errors) / errors.shape[1], covariance) < LIMIT + 0.5
    assert tree["prior"]["field"].shape == (1, 1000, 3)


def test_only_a_likelihood_at_its_own_temperature_simulates_and_a_saved_run_works(tmp_path):
    problem = regression(loss=rl.losses.Poisson())
    run = rl.sample(problem, 40.0, draws=10)
    rl.save(run, tmp_path / "run.nc")
    tree = rl.to_arviz(rl.load(tmp_path / "run.nc"), problem)
    xr.testing.assert_equal(tree["sample_stats"].to_dataset(), run["sample_stats"].to_dataset())
    rates = np.exp(draws_of(run) @ problem.model.features.T)
    np.testing.assert_allclose(tree["log_likelihood"]["y"], stats.poisson.logpmf(problem.model.y, rates))
    assert "posterior_predictive" in tree
    assert "posterior_predictive" not in rl.to_arviz(rl.sample(problem, 7.0, draws=10), problem)
    with pytest.raises(rl.InputError, match="pass the one that was sampled"):
        rl.to_arviz(run, regression(modes=5))
