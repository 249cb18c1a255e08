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


@pytest.mark.parametrize(
    ("figure", "passing", "failing", "complaint"),
    [
        ("tail_ess", 40, 39, "tail ESS is 39, below 40"),
        ("divergent_share", 0.001, 0.02, "2.0% of the transitions diverged"),
        ("bfmi", 0.3, 0.2, "BFMI of 0.20"),
        ("identity_score", 6, 9, "by 9 standard errors"),
        ("missed_weight", 0.01, 0.3, "hold 30% of the mass"),
    ],
)
def test_each_further_figure_can_fail_it_alone_and_is_stored(figure, passing, failing, complaint):
    good, bad = (
        Verdict(Diagnostics(100, 1.0, **{figure: value}), Thresholds(100, 1.05)) for value in (passing, failing)
    )
    assert good.converged
    assert complaint in bad.explained()
    assert Verdict.from_attrs(bad.attrs(), MEASURE_THRESHOLDS) == bad
    assert Diagnostics.worst_of([good.diagnostics, bad.diagnostics, Diagnostics(200, 1.0)]) == bad.diagnostics


@pytest.mark.parametrize(
    "settings", [{}, {"warmup": 0}, {"scheme": "explicit", "thin": 40}, {"scheme": "preconditioned", "batch_size": 30}]
)
def test_every_run_has_a_verdict(settings):
    with pytest.warns(rl.ConvergenceWarning, match="did not converge: .*Raise draws"):
        assert rl.sample(regression(), 5.0, draws=10, chains=12, **settings).attrs["converged"] == 0
    assert rl.sample(regression(), 5.0, draws=500, chains=12, **settings).attrs["converged"] == 1


def test_a_saved_run_states_the_thresholds_that_it_met(tmp_path):
    rl.save(rl.sample(regression(), 5.0, target_ess=123, target_rhat=1.25), tmp_path / "run.nc")
    verdict = Verdict.from_attrs(rl.load(tmp_path / "run.nc").attrs, MEASURE_THRESHOLDS)
    assert verdict.thresholds == (123, 1.25)
    assert verdict.converged


def test_a_warning_states_them_and_points_at_the_caller():
    with pytest.warns(rl.ConvergenceWarning, match=r"\(target 2,000,000\).*\(target 1.01\)") as caught:
        rl.sample(regression(), 5.0, target_ess=2e6, max_steps=40)
    assert caught[0].filename == __file__
