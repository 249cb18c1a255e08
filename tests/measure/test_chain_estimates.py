import numpy as np
from scipy import signal

from rkhs_langevin.inference.convergence import MEASURE_THRESHOLDS, Diagnostics, Verdict
from rkhs_langevin.measure import estimates


def complaints(ess, rhat):
    return Verdict(Diagnostics(ess, rhat), MEASURE_THRESHOLDS).complaints


def test_errors_and_ess_of_a_known_autoregression_at_any_scale(seed):
    noise = np.random.default_rng(seed).standard_normal((16, 4000, 1))
    x = signal.lfilter([0.6], [1, -0.8], noise, axis=1)  # of variance 1, and autocorrelation time 9
    scales = np.array([1, 1e-18])
    table = estimates.summarise(x * scales, "mode")
    np.testing.assert_allclose(table["ess"], x.size / 9, rtol=0.2)
    np.testing.assert_allclose(table["error"], np.sqrt(9 / x.size) * scales, rtol=0.1)
    assert not complaints(table["ess"].min(), table["rhat"].max())


def test_stuck_or_separated_chains_are_flagged():
    x = np.random.default_rng(0).standard_normal((4, 500, 2))
    x[0, :, 0] = 0.1
    x[1, :, 1] += 2
    stuck, apart = estimates.summarise(x, "mode").to_dataframe().itertuples()
    assert complaints(stuck.ess, stuck.rhat) == ["a chain is stuck"]
    assert "R-hat" in complaints(apart.ess, apart.rhat)[0]
