"""Each figure of the verdict: against ArviZ or a closed form, and on the fault that it is there to see."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal, stats

from rkhs_langevin.inference.convergence import LEAST_BFMI, MOST_IDENTITY_SCORE
from rkhs_langevin.inference.diagnostics import NOT_MIXING, worst_diagnostics
from rkhs_langevin.inference.hmc.basins.mixture import Basin, Basins
from rkhs_langevin.inference.hmc.health import bfmi, identity_score
from rkhs_langevin.inference.hmc.metric import Metric

AXES = {"chain_axis": 0, "draw_axis": 1}


def autoregression(seed, shape, correlation=0.8):
    noise = np.random.default_rng(seed).standard_normal(shape)
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=1)


@pytest.mark.parametrize("shaped", [lambda x: 1e-18 * x, lambda x: 1e9 + x, lambda x: np.sinh(3 * x)])
def test_ess_and_rhat_agree_with_arviz(shaped, seed):
    x = autoregression(seed, (8, 2000, 3))
    found = worst_diagnostics(shaped(x))
    assert found.ess == pytest.approx(array_stats.ess(x, **AXES).min(), rel=0.07)
    assert found.rhat == pytest.approx(array_stats.rhat(x, **AXES).max(), abs=0.003)
    tail = array_stats.ess(x, method="tail", prob=(0.05, 0.95), **AXES).min()
    assert found.tail_ess == pytest.approx(tail, rel=0.07)


def test_ranks_see_a_misplaced_chain_that_heavy_tails_hide_among_many_columns(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((4, 2000, 100))
    x[..., 57] = rng.standard_cauchy((4, 2000))
    assert worst_diagnostics(x).rhat < 1.01
    x[0, :, 57] += 2
    assert array_stats.rhat(x[..., 57], method="split", **AXES) < 1.01
    assert worst_diagnostics(x).rhat > 1.03


def test_one_stuck_chain_among_many_is_seen_and_few_draws_tell_nothing(seed):
    x = np.random.default_rng(seed).standard_normal((200, 100, 2))
    assert np.isnan(worst_diagnostics(x[:, :7]).ess)
    x[3] = 0.7
    assert worst_diagnostics(x) == NOT_MIXING


def test_the_identities_see_a_tail_that_every_chain_misses(seed):
    shape = (12, 1000, 20)
    whole = autoregression(seed, shape, 0.5)
    assert identity_score(whole, whole) < MOST_IDENTITY_SCORE
    cut = stats.truncnorm(-np.inf, 1.5).rvs(shape, seed)
    assert worst_diagnostics(cut).rhat < 1.01
    assert identity_score(cut, cut) > MOST_IDENTITY_SCORE


@pytest.mark.parametrize("correlation", [0.5, 0.95])
def test_bfmi_of_an_autoregression(correlation, seed):
    found = bfmi(autoregression(seed, (12, 20_000), correlation))
    assert found == pytest.approx(2 * (1 - correlation), rel=0.08)
    assert (found < LEAST_BFMI) == (correlation > 0.9)


def test_a_basin_without_draws_is_missed(seed):
    weights = {-5.0: 0.7, 5.0: 0.3}
    basins = Basins.of([Basin(np.array([at]), Metric.of_prior(1), 1.0, np.log(w)) for at, w in weights.items()])
    noise = np.random.default_rng(seed).standard_normal((1000, 1))
    assert basins.missed_weight(noise - 5) == pytest.approx(0.3)
    assert basins.missed_weight(noise + np.resize([-5, 5], (1000, 1))) == 0
