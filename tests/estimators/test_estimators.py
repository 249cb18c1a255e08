import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import LIMIT, ROOT
from sklearn import gaussian_process as gp
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rkhs_langevin as rl
from rkhs_langevin.estimators import sampling
from rkhs_langevin.inference.convergence import ESTIMATOR_THRESHOLDS, Thresholds
from rkhs_langevin.inference.propagation import fit
from rkhs_langevin.storage.netcdf import json_attr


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


@pytest.fixture
def searches(monkeypatch):
    """The result of each search for hyperparameters."""
    search = fit.search_hyperparameters
    results = []

    def recorded(*arguments):
        results.append(search(*arguments))
        return results[-1]

    monkeypatch.setattr(fit, "search_hyperparameters", recorded)
    return results


@pytest.mark.parametrize("exact_rows", [4000, 30])
def test_the_squared_loss_gives_the_gaussian_process_posterior(exact_rows, seed, searches, monkeypatch):
    monkeypatch.setattr(sampling, "EXACT_ROWS", exact_rows)
    z, y, _ = wave(120, seed)
    model = rl.LangevinRegressor("squared", random_state=seed).fit(z, y)
    prior = searches[0].prior
    noise = searches[0].observations
    kernel = prior.amplitude**2 * gp.kernels.Matern(prior.length_scales) + gp.kernels.ConstantKernel(1.0)
    peer = gp.GaussianProcessRegressor(kernel, alpha=noise.scale**2, optimizer=None)
    peer.fit(model.scaler_.transform(z), (y - model.y_centre_) / model.y_width_)

    fresh = model.scaler_.transform(wave(30, seed + 1)[0])
    mean, variance = model.latents_[0].marginals(fresh)
    peer_mean, peer_sd = peer.predict(fresh, return_std=True)
    ess = min(model.diagnostics_["ess"], sampling.KEPT_DRAWS)
    assert abs((mean - peer_mean) / peer_sd).max() < LIMIT / np.sqrt(ess)
    assert abs(variance / peer_sd**2 - 1).max() < LIMIT * np.sqrt(2 / ess)
    assert noise.scale * model.y_width_ == pytest.approx(0.2, rel=0.35)


@pytest.mark.parametrize("loss", ["robust", "welsch", "tukey"])
def test_one_sided_outliers_are_found_and_do_no_harm(loss, seed):
    z, y, _ = wave(400, seed)
    fresh, observed, truth = wave(3000, seed + 1)
    bad = np.arange(400) < 80
    model = rl.LangevinRegressor(loss, random_state=seed).fit(z, y + bad * np.linspace(5, 30, 400))
    oracle = rl.LangevinRegressor("squared", random_state=seed).fit(z[~bad], y[~bad])
    oracle_error = root_mean_squared_error(truth, oracle.predict(fresh))
    assert root_mean_squared_error(truth, model.predict(fresh)) < 1.25 * oracle_error
    assert np.mean((model.outlier_scores_ > 0.5) == bad) > 0.99
    assert coverage(model, fresh, observed) == pytest.approx(0.91, abs=0.06)
    assert model.relevance_["x2"] < 0.02


def test_uncertainty_widens_away_from_the_data_and_draws_agree_with_it(seed):
    z, y, _ = wave(200, seed)
    model = rl.LangevinRegressor(n_modes=30, random_state=seed).fit(z, y)
    probes = np.array([[0, 0, 0], [50, 50, 0], [1e200, 0, 0]])
    mean, sd = model.predict(probes, return_std=True)
    assert np.isfinite([mean, sd]).all()
    assert sd[1] > 3 * sd[0]
    np.testing.assert_allclose(model.predict(probes), mean, atol=1e-9)

    draws = model.sample_functions(probes[:2], 4000)
    latent = model.latents_[0].marginals(model.scaler_.transform(probes[:2]))
    np.testing.assert_allclose(draws.var(1), latent.variance * model.y_width_**2, rtol=0.15)

    grid = np.linspace(-8, 8, 2001)
    density = np.exp(model.log_predictive_density(np.zeros((2001, 3)), grid))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=0.01)


def test_repeated_rows_do_not_collapse_the_noise(seed):
    z, y, _ = wave(200, seed, noise=0.5)
    fresh, observed, _ = wave(2000, seed + 1, noise=0.5)
    model = rl.LangevinRegressor(random_state=seed).fit(np.vstack([z, z[:120]]), np.concatenate([y, y[:120]]))
    assert coverage(model, fresh, observed) == pytest.approx(0.91, abs=0.07)


def test_units_and_a_wild_value_do_not_matter(seed):
    z, y, _ = wave(150, seed)
    fresh, _, truth = wave(500, seed + 1)
    units = np.array([1e12, 1e-12, 1])
    model = rl.LangevinRegressor(random_state=seed).fit(z * units + 5 * units, np.append(1e30, y[1:]) * 1e12)
    assert root_mean_squared_error(truth, model.predict(fresh * units + 5 * units) / 1e12) < 0.15


def test_more_rows_than_the_search_uses_still_help(seed):
    fresh, _, truth = wave(500, seed + 1)

    def error_with(rows):
        z, y, _ = wave(rows, seed, noise=1.0)
        model = rl.LangevinRegressor(n_modes=100, random_state=seed).fit(z, y)
        return root_mean_squared_error(truth, model.predict(fresh))

    assert error_with(30_000) < error_with(600) / 2.5


def test_counts(seed):
    rng = np.random.default_rng(seed)
    z, _, truth = wave(400, seed)
    fresh, _, fresh_truth = wave(3000, seed + 1)
    model = rl.LangevinRegressor("poisson", random_state=seed).fit(z, rng.poisson(np.exp(truth + 2)))
    rates = np.exp(fresh_truth + 2)
    counts = rng.poisson(rates)
    mean, sd = model.predict(fresh, return_std=True)
    assert np.median(abs(mean / rates - 1)) < 0.12
    assert np.std((counts - mean) / sd) == pytest.approx(1, abs=0.12)
    assert 0.88 < coverage(model, fresh, counts) < 0.97
    assert model.outlier_scores(fresh[:1], [1000])[0] > 0.99


@pytest.mark.parametrize("loss", ["robust", "savage", "logistic"])
def test_probabilities_are_calibrated_and_wrong_labels_are_ranked_first(loss, seed):
    z, _, truth = wave(500, seed)
    fresh, _, fresh_truth = wave(3000, seed + 1)
    flipped = np.random.default_rng(seed).random(500) < 0.15
    model = rl.LangevinClassifier(loss, random_state=seed).fit(z, np.where((truth > 0) ^ flipped, "yes", "no"))
    stated = model.predict_proba(fresh)[:, 1]
    sure = abs(fresh_truth) > 0.7
    assert np.mean((stated > 0.5) == (fresh_truth > 0)) > 0.87
    assert np.where(fresh_truth > 0, stated, 1 - stated)[sure].mean() == pytest.approx(0.85, abs=0.08)
    assert roc_auc_score(flipped, model.outlier_scores_) > 0.93


def three_classes(y):
    return np.array(list("abc"))[np.digitize(y, [-0.5, 0.5])]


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


@pytest.mark.parametrize(
    ("kind", "loss", "target_from"),
    [
        pytest.param(rl.LangevinRegressor, "robust", lambda y: y, id="regressor"),
        pytest.param(rl.LangevinRegressor, "poisson", lambda y: np.exp(y).round(), id="counts"),
        pytest.param(rl.LangevinClassifier, "robust", lambda y: y > 0, id="binary"),
        pytest.param(rl.LangevinClassifier, "robust", three_classes, id="three classes"),
    ],
)
def test_data_frames_pickles_and_model_files_give_the_same_predictions(kind, loss, target_from, tmp_path):
    frame, y = mixed_table()
    target = target_from(y)
    model = kind(loss).fit(frame, target)
    assert model.score(frame, target) > 0.55
    rl.save_estimator(model, tmp_path / "model.nc")
    for copy in (pickle.loads(pickle.dumps(model)), rl.load_estimator(tmp_path / "model.nc")):
        np.testing.assert_array_equal(copy.predict(frame.iloc[:, ::-1].assign(extra=1)), model.predict(frame))
        np.testing.assert_array_equal(copy.outlier_scores(frame, target), model.outlier_scores(frame, target))
        np.testing.assert_array_equal(copy.sample_functions(frame[:5], 3), model.sample_functions(frame[:5], 3))
        assert copy.diagnostics_ == model.diagnostics_


def test_a_fit_states_the_thresholds_that_it_missed_and_its_file_keeps_them(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "ESTIMATOR_THRESHOLDS", Thresholds(ess=90_000, rhat=1.2))
    monkeypatch.setattr(sampling, "ESTIMATOR_STEPS", 100)
    z, y, _ = wave(40, 0)
    with pytest.warns(rl.ConvergenceWarning, match=r"are rough.*target 90,000.*target 1\.2") as caught:
        model = rl.LangevinRegressor(random_state=0).fit(z, y)
    assert [warning.filename for warning in caught] == [__file__]
    rl.save_estimator(model, tmp_path / "model.nc")
    for diagnostics in (model.diagnostics_, rl.load_estimator(tmp_path / "model.nc").diagnostics_):
        figures = {"ess", "rhat", "tail_ess", "divergent_share", "bfmi", "identity_score"}
        assert set(diagnostics) == figures | {"converged", "modes", "target_ess", "target_rhat"}
        assert (diagnostics["converged"], diagnostics["target_ess"], diagnostics["target_rhat"]) == (0, 90_000, 1.2)


@pytest.mark.parametrize("name", ["regressor", "classifier", "counts"])
def test_a_file_that_states_no_thresholds_keeps_its_diagnostics_and_gains_them(name):
    path = ROOT / f"tests/formats/1/{name}.nc"
    stored = json_attr(rl.load(path), "summary")["diagnostics"]
    thresholds = {"target_ess": ESTIMATOR_THRESHOLDS.ess, "target_rhat": ESTIMATOR_THRESHOLDS.rhat}
    assert rl.load_estimator(path).diagnostics_ == stored | thresholds


def test_the_level_that_is_refused_is_named():
    model = rl.load_estimator(ROOT / "tests/formats/1/regressor.nc")
    with pytest.raises(rl.InputError, match="not 90"):
        model.predict_summary(np.zeros((1, model.n_features_in_)), [0.5, 90])


def test_pipelines_and_grid_search():
    z, y, _ = wave(90, 0)
    pipeline = make_pipeline(StandardScaler(), rl.LangevinRegressor(random_state=0))
    search = GridSearchCV(pipeline, {"langevinregressor__n_modes": [2, 40]}, cv=2).fit(z, y)
    assert search.best_params_ == {"langevinregressor__n_modes": 40}


@pytest.mark.parametrize("rows", [1, 2, 30])
def test_a_constant_target_is_predicted(rows):
    model = rl.LangevinRegressor().fit(wave(rows, 0)[0], np.full(rows, 5.0))
    mean, sd = model.predict(np.zeros((1, 3)), return_std=True)
    assert mean[0] == pytest.approx(5, abs=0.01)
    assert np.isfinite(sd[0])
