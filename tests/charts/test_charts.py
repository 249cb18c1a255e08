import numpy as np
import pytest

from rkhs_langevin.charts.chart import GREY, Chart, Series
from rkhs_langevin.charts.thinning import MOST_POINTS, evenly_spaced, log_spaced


def test_a_chart_is_stored_whole():
    series = [
        Series("bars", [1, 2], [0, 1], style="dots", low=0, high=[2, 3]),
        Series("bars", [3], [1], colour=GREY),  # a label may repeat
    ]
    chart = Chart(
        name="n", title="t", caption="c", x_label="x", y_label="y", series=series, log="x", categories=["a", "b"]
    )
    stored = Chart.from_dataset(chart.to_dataset())
    assert stored.points().equals(chart.points())
    assert [(series.style, series.colour) for series in stored.series] == [("dots", None), ("line", GREY)]
    assert vars(stored) | {"series": None} == vars(chart) | {"series": None}


@pytest.mark.parametrize("spaced", [evenly_spaced, log_spaced])
def test_thinning_keeps_a_short_series_whole_and_the_ends_of_a_long_one(spaced):
    np.testing.assert_array_equal(spaced(MOST_POINTS), np.arange(MOST_POINTS))
    kept = spaced(100_000)
    assert len(kept) <= MOST_POINTS
    assert list(kept[[0, -1]]) == [0, 99_999]
