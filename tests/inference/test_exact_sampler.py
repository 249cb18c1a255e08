import numpy as np
import pandas as pd
import pytest
from helpers import LIMIT, draws_of, gaussian_parts, moment_score, regression, score
from scipy import linalg, special, stats

import rkhs_langevin as rl

L = rl.losses


@pytest.mark.parametrize(
    ("rows", "modes", "dtype"), [(40, 4, "float64"), (1, 1, "float64"), (30, 400, "float64"), (40, 4, "float32")]
)
def test_defaults_draw_from_the_closed_form_posterior(rows, modes, dtype, seed):
    problem = regression(rows, modes, lam=1e-3)
    hessian, b, d = gaussian_parts(problem)
    run = rl.sample(problem, 160.0, seed=seed, dtype=dtype, chains=128)
    covariance = linalg.inv(160 * (hessian + d))
    probes = np.vstack([problem.model.features[:2], np.eye(modes)[[0, -1]]])  # predictions, and the extreme modes
    law = probes @ linalg.solve(hessian + d, b), probes @ covariance @ probes.T
    assert run.attrs["converged"]
    assert moment_score(draws_of(run) @ probes.T, *law) < LIMIT
    assert moment_score(draws_of(run) @ probes.T, law[0], 1.1 * law[1]) > LIMIT


@pytest.mark.parametrize("loss", [L.Logistic(), L.Poisson(), L.StudentT(0.3, 2.0), L.Savage()], ids=repr)
def test_skewed_posteriors_match_quadrature(loss, seed):
    problem = regression(6, 2, loss, lam=0.02)
    grid = np.stack(np.meshgrid(*[np.linspace(-16, 16, 801)] * 2), -1).reshape(-1, 2)
    weights = special.softmax(
        -loss(grid @ problem.model.features.T, problem.model.y).sum(1) - 3 * grid**2 @ problem.precision
    )
    mean = weights @ grid
    x = draws_of(rl.sample(problem, 6.0, chains=128, draws=300, seed=seed))
    assert moment_score(x, mean, (grid - mean).T * weights @ (grid - mean)) < LIMIT


def calibration_p_value(loss, seed, temperature=1.0):
    """Simulation-based calibration: a truth drawn from the prior has a uniform rank among its posterior's draws."""
    rng, ranks = np.random.default_rng(seed), []
    features, eigenvalues = rng.standard_normal((15, 3)), np.array([1, 0.5, 0.2])
    for replicate in range(150):
        truth = rng.standard_normal(3) * np.sqrt(eigenvalues)
        u = features @ truth
        simulated = {
            "label": np.sign(u + rng.logistic(size=15)),
            "count": rng.poisson(np.exp(u)),
            "real": u + 0.5 * rng.standard_t(3, 15),
        }
        problem = rl.Problem(rl.LinearModel(features, simulated[loss.target], loss), eigenvalues, 1 / 15)
        x = draws_of(
            rl.sample(
                problem,
                15 / temperature,
                chains=29,
                warmup=12,
                draws=1,
                thin=3,
                seed=seed * 1000 + replicate,
                temper=False,
            )
        )[:, 0]
        values = np.vstack([truth, x])
        ranks.append((np.column_stack([values, problem.value_and_grad(values)[0]]).argsort(0).argsort(0))[0])
    return min(stats.chisquare(np.bincount(column // 5, minlength=6)).pvalue for column in np.transpose(ranks))


@pytest.mark.parametrize("loss", [L.Logistic(), L.Poisson(), L.StudentT(0.5, 3.0)], ids=repr)
def test_simulation_based_calibration(loss, seed):
    assert calibration_p_value(loss, seed) > 1e-4


def test_calibration_fails_at_the_wrong_temperature(seed):
    assert calibration_p_value(L.Logistic(), seed, temperature=0.5) < 1e-4


def two_modes(beta):
    """Weights 0.2 and 0.8 at ∓1, with a barrier of 15/β above the lighter one."""
    precision = 2 * (15 + np.log(5))

    def objective(x):
        logs = np.log([0.2, 0.8]) - precision * (x - [-1, 1]) ** 2 / 2
        pull = (special.softmax(logs, 1) * precision * (x - [-1, 1])).sum(1, keepdims=True)
        return -special.logsumexp(logs, 1) / beta, pull / beta

    return rl.Problem(rl.Objective(objective), [1.0], 0.01 / beta)


@pytest.mark.parametrize("temper", [None, True])
def test_jumps_and_tempering_each_find_the_weights_from_the_lighter_mode(temper, seed):
    run = rl.sample(two_modes(7.0), 7.0, init=[-1.0], seed=seed, target_ess=6000, temper=temper)
    assert (run.attrs["rungs"] > 1) == bool(temper)
    assert (draws_of(run) > 0).mean() == pytest.approx(0.8, abs=0.02)
    assert (draws_of(rl.sample(two_modes(7.0), 7.0, init=[-1.0], temper=False, draws=50)) > 0).mean() < 0.1


def test_acceptance_and_cost_do_not_worsen_as_modes_are_added(seed):
    z = np.random.default_rng(0).random(100)
    results = []
    for modes in (32, 8192):
        spectrum = rl.bases.PowerLaw(2).spectrum(modes)
        problem = rl.Problem(spectrum.model(z, np.sign(np.sin(7 * z)), L.Logistic()), spectrum.eigenvalues, 1e-2)
        run = rl.sample(problem, 100.0, chains=24, draws=60, seed=seed)
        results.append((float(run["sample_stats"]["acceptance_rate"].mean()), run.attrs["steps"], run.attrs["rank"]))
    assert results[1][0] > results[0][0] - 0.07
    assert results[1][1] < 1.3 * results[0][1]
    assert results[1][2] < 100


@pytest.mark.parametrize("run", [lambda problem: rl.sample(problem, 40.0, draws=5), rl.minimize])
def test_features_scaled_beyond_the_precision_are_refused(run):
    model = regression().model
    with pytest.raises(rl.InputError, match="rescale the features"):
        run(rl.Problem(rl.LinearModel(model.features * [1e12, 1, 1, 1], model.y), np.ones(4)))


def test_a_run_that_spends_its_budget_says_so():
    with pytest.warns(rl.ConvergenceWarning, match="did not converge"):
        run = rl.sample(regression(), 5.0, target_ess=1e5, max_steps=20)
    assert run.attrs["converged"] == 0


def test_control_variates_match_the_exact_sampler_at_a_fixed_cost(seed):
    problem = regression(20_000, 6, L.Poisson(), lam=1e-4)
    exact = draws_of(rl.sample(problem, 20_000.0, chains=48, draws=100, seed=seed + 1))
    run = rl.sample(problem, 20_000.0, scheme="preconditioned", batch_size=64, chains=48, draws=100, seed=seed)
    x, centre = draws_of(run), exact.mean((0, 1))
    assert score(x.mean(1) - exact.mean(1), 0) < LIMIT
    assert score(((x - centre) ** 2).mean(1) - ((exact - centre) ** 2).mean(1), 0) < LIMIT
    assert run.attrs["mean_bias"] < 0.05
    assert run.attrs["gradients"] == 3 * 64 * run.attrs["steps"]


@pytest.mark.filterwarnings("ignore::rkhs_langevin.errors.ConvergenceWarning")
def test_the_bias_of_too_small_a_batch_is_estimated(seed):
    problem = regression(40, 10, L.Logistic(), lam=1.5e-3)
    exact = draws_of(rl.sample(problem, 40.0, seed=seed, draws=500)).reshape(-1, 10)
    run = rl.sample(problem, 40.0, scheme="preconditioned", batch_size=2, draws=400, seed=seed)
    inflation = np.trace(np.linalg.solve(np.cov(exact.T), np.cov(draws_of(run).reshape(-1, 10).T))) / 10 - 1
    assert inflation > 0.02
    assert run.attrs["variance_bias"] == pytest.approx(inflation, abs=LIMIT * run.attrs["variance_bias_error"])


@pytest.mark.filterwarnings("error::rkhs_langevin.errors.ConvergenceWarning")
def test_a_large_bias_never_passes_silently(seed):
    with pytest.raises((rl.ConvergenceWarning, rl.DivergenceError), match="batch_size"):
        rl.sample(regression(40, 10, L.Logistic(), 3e-4), 40.0, scheme="preconditioned", batch_size=2, seed=seed)


def assert_published(draws, path):
    reference, flat = pd.read_csv(path), draws.reshape(-1, draws.shape[-1])
    assert (abs(flat.mean(0) - reference["mean"]) / reference["sd"]).max() < 0.05
    assert abs(flat.std(0) / reference["sd"] - 1).max() < 0.05


def test_the_published_german_credit_posterior(public_data, seed):
    table = pd.read_csv(public_data / "german_numeric.csv").to_numpy(float)
    features = np.column_stack([stats.zscore(table[:, :-1]), np.ones(len(table))])
    problem = rl.Problem(rl.LinearModel(features, 2 * table[:, -1] - 3, L.Logistic()), np.ones(25), 1 / len(table))
    assert_published(
        draws_of(rl.sample(problem, len(table), seed=seed, target_ess=10_000)), public_data / "ref_german_logistic.csv"
    )


def test_the_published_brownian_motion_posterior(public_data, seed):
    y, t = pd.read_csv(public_data / "brownian.csv")["y"].to_numpy(), np.arange(30)
    seen = np.isfinite(y)
    problem = rl.InverseProblem(np.eye(30)[seen], y[seen], 0.15**2, 0.0, 0.01 * (np.minimum.outer(t, t) + 1))
    assert_published(
        rl.sample(problem, seed=seed, target_ess=10_000)["posterior"]["field"].values, public_data / "ref_brownian.csv"
    )
