"""What an estimator that was fitted in Python makes of unusual columns, of gaps and of a second fit."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from helpers import NOISE, RAMP, ROWS, SWITCH

import rkhs_langevin as rl
from rkhs_langevin.tables.encoding import Encoder

pytestmark = pytest.mark.usefixtures("in_new_folder")


@pytest.mark.parametrize(
    "make",
    [
        lambda step: Decimal(step) / 8,
        lambda step: datetime.timedelta(hours=step),
        lambda step: datetime.date(2024, 1, 1) + datetime.timedelta(step),
        lambda step: datetime.time(minute=step),
        lambda step: pd.Period("2020-01", "M") + step,
    ],
    ids=["Decimal", "timedelta", "date", "time", "Period"],
)
def test_python_objects_are_quantities(make):
    frame = pd.DataFrame({"x": [make(step) for step in range(ROWS)]})
    model = rl.LangevinRegressor(random_state=0).fit(frame, RAMP + NOISE)
    np.testing.assert_allclose(model.predict(frame), RAMP, atol=0.1)


def test_a_measurement_named_index_is_used_and_an_id_is_set_aside_with_a_warning():
    rng = np.random.default_rng(0)
    quality = rng.integers(5, 300, ROWS)
    frame = pd.DataFrame({"air quality index": quality, "NO": quality[::-1], "row index": rng.permutation(ROWS)})
    with pytest.warns(UserWarning, match="Set aside column 'row index'"):
        model = rl.LangevinRegressor(random_state=0).fit(frame, quality / 100 + NOISE)
    assert list(model.relevance_.index) == ["air quality index", "NO"]


def test_versions_and_unknown_categories_in_python():
    encoder = Encoder.fit(pd.DataFrame({"version": ["1", "1.0", "1.10"] * 4}))
    assert encoder.columns[0].levels == ["1", "1.0", "1.10"]
    with pytest.warns(UserWarning, match="holds '2', which the model does not know"):
        encoder.transform(pd.DataFrame({"version": ["2"]}))


@pytest.mark.parametrize("share_missing", [0, 0.01, 0.1, 0.3])
def test_a_missing_input_widens_the_interval_as_far_as_it_matters(share_missing, seed):
    rng = np.random.default_rng(seed)
    z = rng.uniform(0, 10, (300, 2))
    y = 3 * z[:, 0] + 0.1 * rng.standard_normal(300)
    lacking = np.arange(300) < 300 * share_missing
    z[lacking, 0] = np.nan
    model = rl.LangevinRegressor(random_state=seed).fit(z, y)
    rl.save_estimator(model, "model.nc")
    low, high = rl.load_estimator("model.nc").predict_interval([[np.nan, 5], [5, np.nan], [5, 5]])
    assert min(high[0], 30) - max(low[0], 0) > 0.75 * 30
    assert high[1] - low[1] < 1.2 * (high[2] - low[2])
    assert (model.outlier_scores_[lacking] < 0.5).all()
    assert model.sample_functions([[np.nan, 5]], 200).std() > 5


def test_a_gap_that_tells_the_target_keeps_a_narrow_interval():
    lacking = np.arange(ROWS) % 4 == 0
    x = np.where(lacking, np.nan, RAMP)[:, None]
    low, high = rl.LangevinRegressor(random_state=0).fit(x, np.where(lacking, 3, 30 * RAMP) + NOISE).predict_interval(x)
    assert (high - low).max() < 1


@pytest.mark.filterwarnings("ignore:Column 'kind' holds")
def test_an_unknown_input_makes_counts_classes_and_categories_uncertain():
    unknown = [[np.nan]]
    classifier = rl.LangevinClassifier(random_state=0).fit(RAMP[:, None], RAMP > 0.3)
    assert 0.5 < classifier.predict_proba(unknown)[0, 1] < 0.9
    counts = rl.LangevinRegressor("poisson", random_state=0).fit(RAMP[:, None], np.round(np.exp(3 + 4 * RAMP)))
    low, high = counts.predict_interval(unknown)
    assert high[0] > 10 * low[0]
    kinds = pd.DataFrame({"kind": np.where(SWITCH, "a", "b")})
    model = rl.LangevinRegressor(random_state=0).fit(kinds, 10 * SWITCH + NOISE)
    low, high = model.predict_interval(pd.DataFrame({"kind": [None, "c"]}))
    assert (low < 0).all()
    assert (high > 10).all()


@pytest.mark.parametrize("kind", [rl.LangevinRegressor, rl.LangevinClassifier])
def test_a_fit_that_fails_changes_nothing(kind):
    frame = pd.DataFrame({"x": RAMP})
    model = kind(random_state=0).fit(frame, np.round(RAMP))
    state = dict(vars(model))
    other = pd.DataFrame({"a": RAMP, "b": np.where(SWITCH, np.inf, 1)})
    for inputs, y in [(other, np.arange(ROWS) % 3), (other[["a"]], np.full(ROWS, np.nan)), (other[["a"]], RAMP[:5])]:
        with pytest.raises(ValueError):
            model.fit(inputs, y)
        assert vars(model).keys() == state.keys()
        assert all(value is state[name] for name, value in vars(model).items())


@pytest.mark.parametrize(("fitted", "later"), [("poisson", "robust"), ("robust", "poisson")])
def test_parameters_wait_for_the_next_fit(fitted, later):
    x = RAMP[:, None]
    model = rl.LangevinRegressor(fitted, random_state=0).fit(x, np.round(20 * RAMP))
    before = model.predict(x)
    model.set_params(loss=later, n_modes=3, random_state=7)
    rl.save_estimator(model, "model.nc")
    loaded = rl.load_estimator("model.nc")
    np.testing.assert_array_equal(model.predict(x), before)
    np.testing.assert_array_equal(loaded.predict(x), before)
    assert loaded.get_params() == {"loss": fitted, "n_modes": None, "random_state": 0, "device": None}
