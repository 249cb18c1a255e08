import gc
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import LIMIT, ROOT, draws_of, gaussian_parts, moment_score, regression, score
from scipy import linalg

import rkhs_langevin as rl
from rkhs_langevin.pipeline.stages.plugins import load_plugin

SCHEMES = ["explicit", "semi_implicit", "postprocessed"]
GRADIENTS = [{}, {"batch_size": 5}, {"batch_size": 5, "svrg_period": 7}]
SHORT = {"beta": 20.0, "step_size": 0.05, "chains": 5, "warmup": 11, "draws": 6, "thin": 4}


def stationary_law(problem, scheme, beta, eta):
    hessian, b, d = gaussian_parts(problem)
    one = np.eye(len(b))
    shrink = linalg.inv(one + eta * d) if scheme == "semi_implicit" else one
    carry = shrink @ (one - eta * hessian) - eta * d * (scheme == "explicit")
    return linalg.solve(hessian + d, b), linalg.solve_discrete_lyapunov(carry, 2 * eta / beta * shrink @ shrink)


@pytest.mark.parametrize("scheme", SCHEMES[:2])
@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_stationary_mean_and_covariance_are_exact_and_wrong_noise_is_caught(scheme, backend, on_torch, seed):
    problem, where = regression(lam0=0.2), on_torch if backend == "torch" else {}
    law = stationary_law(problem, scheme, 5.0, 0.25)
    for noise_scale, passes in ((1.0, True), (1.05, False), (0.95, False)):
        run = rl.sample(
            problem,
            5.0 / noise_scale**2,
            scheme=scheme,
            step_size=0.25,
            chains=256,
            warmup=80,
            draws=200,
            seed=seed,
            **where,
        )
        assert (moment_score(draws_of(run), *law) < LIMIT) == passes


@pytest.mark.parametrize("scheme", SCHEMES[1:])
def test_variances_without_a_loss(scheme, seed):
    a, eta, beta = np.array([0.5, 4.0, 1e3, 1e9]), 0.3, 2.0
    problem = rl.Problem(rl.LinearModel(np.zeros((1, 4)), [0]), 1 / a, lam=1)
    running = rl.sample(problem, beta, scheme=scheme, step_size=eta, chains=200, draws=1, thin=5000, seed=seed)[
        "running"
    ]
    expected = 1 / (beta * a * (1 + eta * a / 2 * (scheme == "semi_implicit")))
    assert score((running["variance"] + running["mean"] ** 2).values, expected) < LIMIT


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("gradient", GRADIENTS)
def test_compiled_torch_and_python_loops_agree_to_rounding(scheme, gradient, on_torch):
    problem = regression(modes=70, loss=rl.losses.Savage(), lam=1e-3)
    wrapped = rl.Problem(rl.Objective(problem.model.value_and_grad, n_rows=40), problem.eigenvalues, problem.lam)
    compiled = rl.sample(problem, scheme=scheme, trace=True, **SHORT, **gradient)
    for other, where in ((problem, on_torch), (wrapped, {}), (wrapped, on_torch)):
        run = rl.sample(other, scheme=scheme, trace=True, **SHORT, **gradient, **where)
        for path in ("posterior/x", "running/mean", "running/variance", "trace/x"):
            np.testing.assert_allclose(run[path], compiled[path], atol=1e-12)


def test_float32_stays_float32_and_follows_float64(on_torch):
    runs = [
        draws_of(rl.sample(regression(), scheme="postprocessed", **SHORT, **more))
        for more in ({}, {"dtype": "float32"}, {"dtype": "float32", **on_torch})
    ]
    for single in runs[1:]:
        assert single.dtype == np.float32
        np.testing.assert_allclose(single, runs[0], atol=1e-4)


@pytest.mark.parametrize("gradient", [{"batch_size": 40}, {"batch_size": 3, "svrg_period": 1}])
def test_a_full_batch_and_a_period_of_one_are_gld(gradient):
    runs = [draws_of(rl.sample(regression(), scheme="semi_implicit", **SHORT, **options)) for options in ({}, gradient)]
    np.testing.assert_allclose(*runs, atol=1e-13)


def test_draws_fall_on_the_stated_steps_and_running_statistics_cover_every_step():
    every = draws_of(rl.sample(regression(), scheme="semi_implicit", **SHORT | {"warmup": 0, "draws": 35, "thin": 1}))
    run = rl.sample(regression(), scheme="semi_implicit", **SHORT)
    assert run["posterior"]["x"].dims == ("chain", "draw", "mode")
    np.testing.assert_array_equal(draws_of(run), every[:, 14::4])
    np.testing.assert_allclose(run["running"]["mean"], every[:, 11:].mean(1))
    np.testing.assert_allclose(run["running"]["variance"], every[:, 11:].var(1))


@pytest.mark.parametrize("gradient", GRADIENTS)
def test_threads_and_job_splits_do_not_change_the_draws(gradient):
    problem, settings = (
        regression(300, 70, rl.losses.Poisson()),
        {"beta": 50, "scheme": "semi_implicit", "draws": 3, **gradient},
    )
    whole = draws_of(rl.sample(problem, chains=14, threads=1, **settings))
    np.testing.assert_array_equal(draws_of(rl.sample(problem, chains=14, threads=3, **settings)), whole)
    np.testing.assert_allclose(
        draws_of(rl.sample(problem, chains=3, first_chain=11, **settings)), whole[11:], atol=1e-12
    )


def test_eigenvalues_may_come_in_any_order(seed):
    problem = regression()
    flipped = rl.Problem(
        rl.LinearModel(problem.model.features[:, ::-1], problem.model.y), problem.eigenvalues[::-1], problem.lam
    )
    x = draws_of(rl.sample(flipped, 5.0, scheme="semi_implicit", step_size=0.2, chains=128, draws=300, seed=seed))
    assert moment_score(x[..., ::-1], *stationary_law(problem, "semi_implicit", 5.0, 0.2)) < LIMIT


def test_memory_does_not_grow_with_the_steps():
    def peak(thin):
        gc.collect()
        tracemalloc.start()
        rl.sample(regression(modes=64), 5.0, scheme="semi_implicit", chains=4, warmup=0, draws=100, thin=thin)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(1)
    assert peak(1000) < 1.2 * peak(10)


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("steps", [4, 1000])
def test_divergence_names_the_step_the_chain_and_a_stable_step(backend, steps, on_torch):
    where = on_torch if backend == "torch" else {}
    with pytest.raises(rl.DivergenceError, match=r"chain \d+ diverged at step \d .* a stable step_size is 0\.\d+"):
        rl.sample(regression(lam=1e-4), 5.0, scheme="semi_implicit", step_size=1000, warmup=0, draws=steps, **where)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("gradient", [{}, {"batch_size": 1}, {"batch_size": 1, "svrg_period": 200}])
@pytest.mark.parametrize("scale", [1.0, 1e12])
def test_the_default_step_is_stable_for_the_batch(scheme, gradient, scale):
    model = regression(200, 60).model
    problem = rl.Problem(rl.LinearModel(model.features * scale, model.y), np.ones(60), 1e-2)
    x = draws_of(rl.sample(problem, 200.0, scheme=scheme, chains=4, draws=50, thin=40, **gradient))
    assert problem.loss(x).mean() < problem.loss(np.zeros(60))


def test_a_pilot_run_finds_a_step_for_large_counts():
    problem = rl.Problem(rl.LinearModel(np.ones((50, 1)), np.full(50, 5000), rl.losses.Poisson()), [1.0], 1e-3)
    x = draws_of(rl.sample(problem, 50.0, scheme="semi_implicit", draws=100))
    assert x.mean() == pytest.approx(np.log(5000), abs=0.01)


def test_a_users_scheme_runs_and_crank_nicolson_is_exact_without_a_loss(seed):
    a, scheme = np.array([0.5, 8.0]), load_plugin(f"{ROOT}/examples/crank_nicolson.py:crank_nicolson")
    problem = rl.Problem(rl.LinearModel(np.zeros((1, 2)), [0]), 1 / a, lam=1)
    x = draws_of(rl.sample(problem, 1.0, scheme=scheme, step_size=0.5, chains=200, warmup=50, draws=300, seed=seed))
    assert moment_score(x, 0, np.diag(1 / a)) < LIMIT


@dataclass(frozen=True)
class Doubled(rl.losses.Loss):
    factor: float = 2.0

    @staticmethod
    def value(u, y, factor):
        return factor * (u - y) ** 2 / 2

    @staticmethod
    def slope(u, y, factor):
        return factor * (u - y)


def test_a_users_loss_matches_the_built_in_one():
    model = regression().model
    models = (
        rl.LinearModel(model.features, model.y, Doubled()),
        rl.LinearModel(model.features, model.y, weights=np.full(40, 2)),
    )
    np.testing.assert_allclose(
        *(draws_of(rl.sample(rl.Problem(m, np.ones(4)), scheme="semi_implicit", **SHORT)) for m in models), atol=1e-12
    )


def test_autograd_and_handwritten_objectives_agree():
    spectrum = rl.bases.BrownianBridge().spectrum(8)
    models = (
        load_plugin(f"{ROOT}/examples/allen_cahn.py:{name}")(spectrum) for name in ("energy", "energy_by_autograd")
    )
    runs = (
        rl.sample(rl.Problem(model, spectrum.eigenvalues, 0.1), scheme="semi_implicit", **SHORT) for model in models
    )
    np.testing.assert_allclose(*map(draws_of, runs), atol=1e-12)


def test_a_stochastic_objective_is_seeded_and_adds_its_variance(seed):
    model = rl.Objective(lambda x, rng: (0 * x[:, 0], 3 * rng.standard_normal(x.shape)), stochastic=True)
    settings = {"scheme": "explicit", "step_size": 0.5, "chains": 200, "warmup": 30, "draws": 200, "seed": seed}
    x, again = (draws_of(rl.sample(rl.Problem(model, [1.0], 1.0), 1.0, **settings)) for _ in range(2))
    np.testing.assert_array_equal(x, again)
    assert moment_score(x, 0, (2 * 0.5 + 0.25 * 9) / (1 - 0.25)) < LIMIT


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 5}, "needs a scheme chosen for it"),
        ({"scheme": "explicit", "batch_size": 41}, "batch_size, with 40 rows"),
        ({"scheme": "explicit", "svrg_period": 3}, "needs a batch_size"),
        ({"scheme": "semi-implicit"}, "did you mean 'semi_implicit'"),
        ({"step_size": 0.1}, "tunes its own step"),
        ({"beta": 0}, "beta must be"),
        ({"beta": None}, "beta must be"),
        ({"chains": 10**9}, "chains must be"),
        ({"draws": 10**12}, r"would take [\d,.]+ GB.*lower draws"),
        ({"init": [1, 2]}, "init has shape"),
        ({"dtype": "float16"}, "dtype must be"),
        ({"device": "cuda"}, "needs backend='torch'"),
        ({"backend": "torch", "device": "cuda:99"}, "is not available"),
    ],
)
def test_bad_requests_are_refused_by_name(settings, message):
    with pytest.raises(rl.InputError, match=message):
        rl.sample(regression(), **{"beta": 1.0, **settings})


def test_without_a_ridge_only_the_explicit_scheme_runs():
    problem = regression(lam=0.0)
    x = draws_of(rl.sample(problem, 1e12, scheme="explicit", chains=1, draws=1))
    np.testing.assert_allclose(x[0, 0], np.linalg.lstsq(problem.model.features, problem.model.y)[0], atol=1e-4)
    with pytest.raises(rl.InputError, match="needs lam > 0"):
        rl.sample(problem, 1.0)


def test_a_users_scheme_may_work_in_place():
    def in_place(x, gradient, noise, eta, d):
        x += noise - eta * (gradient(x) + d * x)
        return x

    runs = (rl.sample(regression(), scheme=scheme, **SHORT) for scheme in (in_place, "explicit"))
    np.testing.assert_allclose(*map(draws_of, runs), atol=1e-12)
