import numpy as np
import pytest
from helpers import regression

import rkhs_langevin as rl
from rkhs_langevin.inference.convergence import MEASURE_THRESHOLDS, Diagnostics, Thresholds, Verdict


@pytest.mark.parametrize(
    ("ess", "rhat", "complaints"),
    [
        (100, 1.05, []),
        (99, 1.0, ["ESS is 99, below 100"]),
        (7, 1.2, ["R-hat is 1.200, above 1.05", "ESS is 7, below 100"]),
        (1e6, np.inf, ["a chain is stuck"]),
        (np.nan, 1.0, ["there are too few draws to tell"]),
        (1e6, np.nan, ["there are too few draws to tell"]),
    ],
)
def test_a_verdict_says_which_threshold_is_missed(ess, rhat, complaints):
    verdict = Verdict(Diagnostics(ess, rhat), Thresholds(100, 1.05))
    assert verdict.complaints == complaints
    assert verdict.attrs()["converged"] == (not complaints)


def test_a_saved_run_states_the_thresholds_that_it_met(tmp_path):
    rl.save(rl.sample(regression(), 5.0, target_ess=123, target_rhat=1.25), tmp_path / "run.nc")
    verdict = Verdict.from_attrs(rl.load(tmp_path / "run.nc").attrs, MEASURE_THRESHOLDS)
    assert verdict.thresholds == (123, 1.25)
    assert verdict.converged


def test_a_warning_states_them_and_points_at_the_caller():
    with pytest.warns(rl.ConvergenceWarning, match=r"\(target 2,000,000\).*\(target 1.01\)") as caught:
        rl.sample(regression(), 5.0, target_ess=2e6, max_steps=40)
    assert caught[0].filename == __file__
