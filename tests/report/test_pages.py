import math

import pytest
from helpers import ROOT

import rkhs_langevin as rl
from rkhs_langevin.report.automatic import automatic_page, summary_lines
from rkhs_langevin.report.experiment import experiment_page
from rkhs_langevin.report.formatting import shown, with_error
from rkhs_langevin.report.log_ticks import log_label
from rkhs_langevin.report.overview import front_page
from rkhs_langevin.report.page import Badge
from rkhs_langevin.storage.netcdf import json_attr

OLDEST_FILES = ROOT / "tests" / "formats" / "1"  # they state no thresholds


def measure_with(**diagnostics):
    measure = rl.load(OLDEST_FILES / "measure.nc")
    measure.attrs["summary"] = json_attr(measure, "summary") | diagnostics
    return measure


def model_with(**diagnostics):
    model = rl.load(OLDEST_FILES / "regressor.nc")
    summary = json_attr(model, "summary")
    model.attrs["summary"] = summary | {"diagnostics": summary["diagnostics"] | diagnostics}
    return model


@pytest.mark.parametrize(
    ("stated", "converged", "figures"),
    [
        ({}, False, "ESS 200 (target 400) and R-hat 1.005 (target 1.01)"),
        ({"target_ess": 100, "target_rhat": 1.05}, True, "ESS 200 (target 100) and R-hat 1.005 (target 1.05)"),
    ],
)
def test_an_experiments_page_states_the_thresholds(stated, converged, figures):
    files = {"spectrum": rl.load(OLDEST_FILES / "spectrum.nc"), "measure": measure_with(ess=200, rhat=1.005, **stated)}
    page = experiment_page("name", "", [({}, files)])
    verdict_row, figures_row, *_ = page.sections[0].tables[0].rows
    assert verdict_row == ["converged", Badge("yes", "good") if converged else Badge("no", "bad")]
    assert figures_row[1] == figures
    assert [figures in alert for alert in page.alerts] == ([] if converged else [True])


@pytest.mark.parametrize(
    ("stated", "status", "figures"),
    [
        ({}, "Converged", "ESS 200 (target 150) and R-hat 1.050 (target 1.1)"),
        ({"target_ess": 300, "target_rhat": 1.2}, "NOT CONVERGED", "ESS 200 (target 300) and R-hat 1.050 (target 1.2)"),
    ],
)
def test_a_fits_summary_and_page_state_the_thresholds(stated, status, figures):
    model = model_with(ess=200, rhat=1.05, **stated)
    line = summary_lines(json_attr(model, "summary"))[-1]
    assert line.startswith(status)
    assert figures in line
    page = automatic_page("name", "", [({}, {"fit": model})])
    assert line in page.sections[-1].text[0]
    assert page.alerts == ([] if status == "Converged" else [line])


def test_the_front_page_holds_each_kind_of_run_to_its_own_thresholds():
    results = {
        "sampled": [measure_with(ess=200, rhat=1.0), measure_with(ess=900, rhat=1.005)],
        "fitted": [model_with(ess=200, rhat=1.05)],
    }
    page = front_page(results, descriptions=dict.fromkeys(results, ""), studies=[])
    sampled, fitted = page.sections[0].tables[0].rows
    worst = "ESS 200 (target 400) and R-hat 1.005 (target 1.01)"
    assert sampled[1:3] == [Badge("1 of 2", "bad"), worst]
    assert fitted[1:3] == [Badge("1 of 1", "good"), "ESS 200 (target 150) and R-hat 1.050 (target 1.1)"]
    assert page.alerts == [f"Not converged: 1 of the 2 runs of sampled. At worst, {worst}."]


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "–"), (True, "True"), (12345, "12,345"), (-1234.5678, "−1,235"), (math.nan, "unknown"), (-math.inf, "−∞")],
)
def test_cells(value, text):
    assert shown(value) == text


def test_a_value_is_shown_to_the_second_digit_of_its_error():
    assert with_error(-1.234567, 0.0123) == "−1.235 ± 0.012"
    assert with_error(1.234567, 0) == "1.235"


def test_logarithmic_ticks_are_plain_text():
    assert [log_label(value) for value in (0, 0.02, 1e-5, 2e6)] == ["", "0.02", "10⁻⁵", "2×10⁶"]
