import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import LIMIT
from scipy import integrate, special, stats
from sklearn import gaussian_process as gp
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rkhs_langevin as rl
from rkhs_langevin.estimators import latent
from rkhs_langevin.inference.propagation.observations import Labels, StudentNoise


@parametrize_with_checks([rl.LangevinRegressor(), rl.LangevinClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def wave(rows, seed, noise=0.2):
    rng = np.random.default_rng(seed)
    z = rng.uniform(-2, 2, (rows, 3))
    truth = np.sin(2 * z[:, 0]) + 0.5 * z[:, 1]
    return z, truth + noise * rng.standard_normal(rows), truth


def coverage(model, z, y):
    low, high = model.predict_interval(z, 0.9)
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize(
    ("likelihood", "density", "y"),
    [
        (StudentNoise(0.3, 8.0), lambda u: stats.t.pdf(1.7, 8, u, 0.3), 1.7),
        (Labels(0.1), lambda u: 0.1 + 0.8 * special.ndtr(-u), -1.0),
    ],
)
def test_tilted_moments_match_quadrature(likelihood, density, y):
    mass, first, second = (
        integrate.quad(lambda u, k=k: u**k * density(u) * stats.norm.pdf(u, 0.4, 0.5), -9, 9)[0] for k in range(3)
    )
    log_density, slope, curvature = np.ravel(likelihood.tilted(np.array([y]), np.array([0.4]), np.array([0.25])))
    expected = [mass, first / mass, second / mass - (first / mass) ** 2]
    assert [np.exp(log_density), 0.4 + 0.25 * slope, 0.25 - 0.25**2 * curvature] == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("exact_rows", [4000, 30])
def test_the_squared_loss_gives_the_gaussian_process_posterior(exact_rows, seed, monkeypatch):
    monkeypatch.setattr(latent, "EXACT_ROWS", exact_rows)
    learn, learned = latent.learn, []
    monkeypatch.setattr(latent, "learn", lambda *arguments: learned.append(learn(*arguments)) or learned[-1])
    (z, y, _), fresh = wave(120, seed), wave(30, seed + 1)[0]
    model = rl.LangevinRegressor("squared", random_state=seed).fit(z, y)
    (prior, noise, *_), (z, fresh) = learned[0], (model.scaler_.transform(inputs) for inputs in (z, fresh))
    kernel = prior.amplitude**2 * gp.kernels.Matern(prior.length_scales) + gp.kernels.ConstantKernel(1.0)
    peer = gp.GaussianProcessRegressor(kernel, alpha=noise.scale**2, optimizer=None).fit(
        z, (y - model.y_centre_) / model.y_width_
    )
    (mean, variance), (peer_mean, peer_sd) = (model.latents_[0].moments(fresh), peer.predict(fresh, return_std=True))
    ess = min(model.diagnostics_["ess"], latent.KEPT_DRAWS)
    assert abs((mean - peer_mean) / peer_sd).max() < LIMIT / np.sqrt(ess)
    assert abs(variance / peer_sd**2 - 1).max() < LIMIT * np.sqrt(2 / ess)
    assert noise.scale * model.y_width_ == pytest.approx(0.2, rel=0.35)


@pytest.mark.parametrize("loss", ["robust", "welsch", "tukey"])
def test_one_sided_outliers_are_found_and_do_no_harm(loss, seed):
    (z, y, _), (fresh, observed, truth) = wave(400, seed), wave(3000, seed + 1)
    bad = np.arange(400) < 80
    model = rl.LangevinRegressor(loss, random_state=seed).fit(z, y + bad * np.linspace(5, 30, 400))
    oracle = rl.LangevinRegressor("squared", random_state=seed).fit(z[~bad], y[~bad])
    assert root_mean_squared_error(truth, model.predict(fresh)) < 1.25 * root_mean_squared_error(
        truth, oracle.predict(fresh)
    )
    assert np.mean((model.outlier_scores_ > 0.5) == bad) > 0.99
    assert coverage(model, fresh, observed) == pytest.approx(0.91, abs=0.06)
    assert model.relevance_["x2"] < 0.02


def test_uncertainty_widens_away_from_the_data_and_draws_agree_with_it(seed):
    z, y, _ = wave(200, seed)
    model, probes = (
        rl.LangevinRegressor(n_modes=30, random_state=seed).fit(z, y),
        np.array([[0, 0, 0], [50, 50, 0], [1e200, 0, 0]]),
    )
    mean, sd = model.predict(probes, return_std=True)
    assert np.isfinite([mean, sd]).all()
    assert sd[1] > 3 * sd[0]
    np.testing.assert_allclose(model.predict(probes), mean, atol=1e-9)
    draws = model.sample_functions(probes[:2], 4000)
    np.testing.assert_allclose(
        draws.var(1), model.latents_[0].moments(model.scaler_.transform(probes[:2]))[1] * model.y_width_**2, rtol=0.15
    )
    grid = np.linspace(-8, 8, 2001)
    assert np.trapezoid(np.exp(model.log_predictive_density(np.zeros((2001, 3)), grid)), grid) == pytest.approx(
        1, abs=0.01
    )


def test_repeated_rows_do_not_collapse_the_noise(seed):
    (z, y, _), (fresh, observed, _) = wave(200, seed, noise=0.5), wave(2000, seed + 1, noise=0.5)
    model = rl.LangevinRegressor(random_state=seed).fit(np.vstack([z, z[:120]]), np.concatenate([y, y[:120]]))
    assert coverage(model, fresh, observed) == pytest.approx(0.91, abs=0.07)


def test_units_and_a_wild_value_do_not_matter(seed):
    (z, y, _), (fresh, _, truth) = wave(150, seed), wave(500, seed + 1)
    units = np.array([1e12, 1e-12, 1])
    model = rl.LangevinRegressor(random_state=seed).fit(z * units + 5 * units, np.append(1e30, y[1:]) * 1e12)
    assert root_mean_squared_error(truth, model.predict(fresh * units + 5 * units) / 1e12) < 0.15


def test_more_rows_than_the_search_uses_still_help(seed):
    fresh, _, truth = wave(500, seed + 1)
    fits = (
        rl.LangevinRegressor(n_modes=100, random_state=seed).fit(*wave(rows, seed, 1.0)[:2]) for rows in (600, 30_000)
    )
    few, many = (root_mean_squared_error(truth, fit.predict(fresh)) for fit in fits)
    assert many < few / 2.5


def test_counts(seed):
    rng, (z, _, truth), (fresh, _, fresh_truth) = (np.random.default_rng(seed), wave(400, seed), wave(3000, seed + 1))
    model, rates = (
        rl.LangevinRegressor("poisson", random_state=seed).fit(z, rng.poisson(np.exp(truth + 2))),
        np.exp(fresh_truth + 2),
    )
    (mean, sd), counts = model.predict(fresh, return_std=True), rng.poisson(rates)
    assert np.median(abs(mean / rates - 1)) < 0.12
    assert np.std((counts - mean) / sd) == pytest.approx(1, abs=0.12)
    assert 0.88 < coverage(model, fresh, counts) < 0.97
    assert model.outlier_scores(fresh[:1], [1000])[0] > 0.99


@pytest.mark.parametrize("loss", ["robust", "savage", "logistic"])
def test_probabilities_are_calibrated_and_wrong_labels_are_ranked_first(loss, seed):
    rng, (z, _, truth), (fresh, _, fresh_truth) = (np.random.default_rng(seed), wave(500, seed), wave(3000, seed + 1))
    flipped = rng.random(500) < 0.15
    model = rl.LangevinClassifier(loss, random_state=seed).fit(z, np.where((truth > 0) ^ flipped, "yes", "no"))
    stated, sure = model.predict_proba(fresh)[:, 1], abs(fresh_truth) > 0.7
    assert np.mean((stated > 0.5) == (fresh_truth > 0)) > 0.87
    assert np.where(fresh_truth > 0, stated, 1 - stated)[sure].mean() == pytest.approx(0.85, abs=0.08)
    assert roc_auc_score(flipped, model.outlier_scores_) > 0.93


def mixed_table(rows=150):
    z, y, _ = wave(rows, 0)
    frame = pd.DataFrame(
        {
            "a": z[:, 0],
            "kind": np.where(z[:, 1] > 0, "up", "down"),
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(z[:, 2], "D"),
        }
    )
    frame.loc[::15, "a"] = np.nan
    return frame, y


@pytest.mark.parametrize("kind", ["regressor", "counts", "binary", "three classes"])
def test_data_frames_pickles_and_model_files_give_the_same_predictions(kind, tmp_path):
    frame, y = mixed_table()
    targets = {
        "regressor": y,
        "counts": np.exp(y).round(),
        "binary": y > 0,
        "three classes": np.array(list("abc"))[np.digitize(y, [-0.5, 0.5])],
    }
    model = (
        rl.LangevinClassifier()
        if kind in ("binary", "three classes")
        else rl.LangevinRegressor("poisson" if kind == "counts" else "robust")
    )
    assert model.fit(frame, targets[kind]).score(frame, targets[kind]) > 0.55
    rl.save_estimator(model, tmp_path / "model.nc")
    for copy in (pickle.loads(pickle.dumps(model)), rl.load_estimator(tmp_path / "model.nc")):
        np.testing.assert_array_equal(copy.predict(frame.iloc[:, ::-1].assign(extra=1)), model.predict(frame))
        np.testing.assert_array_equal(
            copy.outlier_scores(frame, targets[kind]), model.outlier_scores(frame, targets[kind])
        )
        np.testing.assert_array_equal(copy.sample_functions(frame[:5], 3), model.sample_functions(frame[:5], 3))


def test_pipelines_and_grid_search():
    z, y, _ = wave(90, 0)
    pipeline = make_pipeline(StandardScaler(), rl.LangevinRegressor(random_state=0))
    assert GridSearchCV(pipeline, {"langevinregressor__n_modes": [2, 40]}, cv=2).fit(z, y).best_params_ == {
        "langevinregressor__n_modes": 40
    }


@pytest.mark.parametrize("rows", [1, 2, 30])
def test_a_constant_target_is_predicted(rows):
    mean, sd = (
        rl.LangevinRegressor().fit(wave(rows, 0)[0], np.full(rows, 5.0)).predict(np.zeros((1, 3)), return_std=True)
    )
    assert mean[0] == pytest.approx(5, abs=0.01)
    assert np.isfinite(sd[0])
