"""The quick part of benchmarks/battery.py, and what a run says when it cannot be right."""

import numpy as np
import pytest
import target_families as families
import xarray as xr
from battery import TUNING
from helpers import LIMIT, draws_of
from known_targets import Answer, judge
from test_checkpoints import interrupt

import rkhs_langevin as rl
from rkhs_langevin.inference.hmc import ensemble, run
from rkhs_langevin.inference.hmc.laplace import laplace
from rkhs_langevin.inference.hmc.warmups import opening

QUICK = [
    "unequal modes, a start in each",
    "three modes in a plane",
    "banana",
    "Cauchy, 3",
    "eight schools",
    "50 groups",
    "funnel, 10",
    "half-normal, 3",
    "box, 3",
    "sds over five decades, 40",
    "linear inverse, no Jacobian",
]


@pytest.fixture(autouse=True)
def fewer_true_draws(monkeypatch):
    monkeypatch.setattr("known_targets.TRUE_DRAWS", 200_000)


@pytest.mark.parametrize("name", QUICK)
def test_it_converges_and_is_right(name, seed):
    known = TUNING[name]()
    result = judge(known, Answer(known), seed)
    assert result.converged
    assert np.abs(result.scores).max() < LIMIT
    assert result.attrs.get("solves", 0) < 20_000


def test_the_judge_fails_a_run_that_is_too_hot(seed):
    known = TUNING["banana"]()
    answer = Answer(known)
    known.settings["beta"] = 0.7
    assert judge(known, answer, seed).wrong


@pytest.mark.parametrize("name", ["banana", "funnel, 10", "eight schools"])
@pytest.mark.parametrize("draws", [None, 300])
def test_without_escalation_the_verdict_fails_and_says_why(name, draws, seed, monkeypatch):
    monkeypatch.setattr(run.Run, "_escalation", lambda *_: None)
    monkeypatch.setattr(opening.OpeningWarmup, "_minimum", lambda _, *arguments: laplace(*arguments, rounds=1))
    monkeypatch.setattr("rkhs_langevin.inference.hmc.warmups.settling.MOST_PLAIN_STEPS", np.inf)
    with pytest.warns(rl.ConvergenceWarning, match="hmc did not converge: .*(diverged|gradients|stuck|R-hat)"):
        result = rl.sample(TUNING[name]().problem, 1.0, draws=draws, max_steps=6000, temper=False, seed=seed)
    assert result.attrs["converged"] == 0


def test_a_basin_that_the_search_found_and_the_draws_miss_fails_the_verdict(seed, monkeypatch):
    monkeypatch.setattr(ensemble, "JUMPS", 0)
    monkeypatch.setattr("rkhs_langevin.inference.hmc.basins.mixture.Basins.chances", np.array([1.0, 0.0]))
    known = families.mixture([0.5, 0.5], [[-6, 0], [6, 1]], [1, 1])
    with pytest.warns(rl.ConvergenceWarning, match=r"basins that seem to hold \d+% .*temper=True"):
        result = rl.sample(known.problem, 1.0, seed=seed)
    assert result.attrs["rhat"] < 1.01
    assert result.attrs["missed_weight"] == pytest.approx(0.5, abs=0.1)


def test_one_start_among_many_is_enough_for_a_narrow_mode_in_many_dimensions(seed):
    means = np.outer([-5, 5], np.eye(20)[0])
    init = means[[0] * 7 + [1] + [0] * 4]
    result = rl.sample(families.mixture([0.5, 0.5], means, [1, 0.2], 100.0).problem, 1.0, init=init, seed=seed)
    assert result.attrs["converged"]
    assert (draws_of(result)[..., 0] > 0).mean() == pytest.approx(0.5, abs=LIMIT * 0.5 / np.sqrt(result.attrs["ess"]))


@pytest.mark.parametrize(
    ("means", "prior_sd"),
    [([[-4, 0], [9, 0]], 1e4), ([[-5, 0], [5, 0]], 100.0)],
    ids=["very wide prior", "saddle at 0"],
)
def test_two_plain_modes_are_two_basins(means, prior_sd, seed):
    result = rl.sample(families.mixture([0.5, 0.5], means, [1, 1], prior_sd).problem, 1.0, seed=seed)
    assert result.attrs["converged"]
    assert result.attrs["basins"] == 2
    assert (draws_of(result)[..., 0] > 2).mean() == pytest.approx(0.5, abs=0.07)


def test_float32_refuses_basins_that_it_cannot_resolve():
    with pytest.raises(rl.InputError, match="use float64"):
        rl.sample(families.mixture([0.5, 0.5], [[-4, 0], [26, 0]], [1, 1], 1e3).problem, 1.0, dtype="float32")


def test_without_the_search_the_users_starts_still_stay_and_disagree(seed):
    means = np.outer([-3, 3], np.eye(50)[0])
    problem = families.mixture([0.995, 0.005], means, [1, 0.1], 2.0).problem
    result = rl.sample(problem, 1.0, init=means[[0, 1] * 6], temper=False, max_steps=1000, seed=seed)
    assert (draws_of(result)[..., 0] > 1.5).mean() == pytest.approx(0.5, abs=0.01)
    assert not result.attrs["converged"]


def test_an_easy_target_does_not_pay_for_the_hard_ones(seed):
    result = rl.sample(families.gaussian(np.geomspace(0.1, 10, 30), 100.0).problem, 1.0, seed=seed)
    assert result.attrs["halvings"] == 0
    assert result.attrs["steps"] < 1.2 * result.attrs["draws"] + 40


@pytest.mark.parametrize("name", ["funnel, 10", "box, 3", "three modes in a plane", "linear inverse, no Jacobian"])
@pytest.mark.parametrize("share", [0.03, 0.5, 0.9])
def test_an_escalated_run_resumes_bit_for_bit(name, share, tmp_path, monkeypatch):
    known = TUNING[name]()
    settings = {"draws": 70, "warmup": 18, **known.settings}
    calls = interrupt(monkeypatch, 0)
    whole = rl.sample(known.problem, **settings)
    monkeypatch.undo()
    interrupt(monkeypatch, round(share * len(calls)))
    with pytest.raises(KeyboardInterrupt):
        rl.sample(known.problem, checkpoint=tmp_path, checkpoint_every=0, **settings)
    resumed = rl.sample(known.problem, checkpoint=tmp_path, **settings)
    xr.testing.assert_equal(resumed, whole)
    assert resumed.attrs.get("solves") == whole.attrs.get("solves")


@pytest.mark.parametrize("name", ["funnel, 10", "three modes in a plane", "box, 3", "linear inverse, no Jacobian"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_escalation_works_on_torch(name, dtype, on_torch, seed):
    known = TUNING[name]()
    known.settings |= {**on_torch, "dtype": dtype, "draws": 150}
    assert np.abs(judge(known, Answer(known), seed).scores).max() < LIMIT
