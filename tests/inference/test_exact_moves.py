"""Every move leaves its target invariant: it turns exact draws into exact draws, unless a fault is planted."""

from dataclasses import replace

import numpy as np
import pytest
import target_families as families
from helpers import LIMIT, regression, score
from scipy import special

import rkhs_langevin as rl
from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.inference.hmc import retries
from rkhs_langevin.inference.hmc.basins.mixture import Basin, Basins
from rkhs_langevin.inference.hmc.ensemble import Ensemble
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.inference.hmc.proposals import CrankNicolson, Trajectories, VariedTrajectories
from rkhs_langevin.inference.hmc.reshaping import target as reshaped
from rkhs_langevin.inference.hmc.reshaping.conditional import Conditional
from rkhs_langevin.inference.hmc.reshaping.layer import Visits
from rkhs_langevin.inference.hmc.reshaping.marginals import Marginals
from rkhs_langevin.inference.hmc.surrogate import SurrogateTarget
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.transition import State, Transition
from rkhs_langevin.inference.hmc.tuning import Tuning
from rkhs_langevin.inference.hmc.whitened.target import WhitenedTarget
from rkhs_langevin.inference.hmc.whitened.transition import CompiledTransition, quickest_transition
from rkhs_langevin.inference.hmc.whitened.whitening import Whitener

BACKEND = NumpyBackend()
CHAINS = 40_000


def exact_draws(known, seed, count=CHAINS):
    """The target, and independent draws of v. With three coordinates or fewer, `truth` gives them all."""
    target = Target(known.problem, 1.0, BACKEND)
    return target, known.truth(np.random.default_rng(seed), 2 * count)[:count] / target.prior_sd


def unit_metric(target):
    """That of a standard normal x."""
    return Metric(np.eye(len(target.prior_sd)), target.prior_sd**2 - 1)


def moved(target, v, tuning, proposals, seed, moves=3):
    ensemble = Ensemble(target, proposals, seed, range(len(v)))
    ensemble.place(v)
    with np.errstate(all="ignore"):
        for _ in range(moves):
            ensemble.move(tuning)
    return ensemble.cold().v


def drift(before, after):
    """The largest change in the mass under any decile of any coordinate, in standard errors."""
    deciles = np.quantile(before, np.arange(1, 10) / 10, axis=0)
    return score((after[:, None] < deciles).astype(float) - (before[:, None] < deciles), 0)


def test_retries_with_shorter_steps(seed, monkeypatch):
    target, v = exact_draws(families.funnel(3), seed)
    tuning = Tuning(unit_metric(target), np.ones(1), np.full(1, 0.8), halvings=6)
    after = moved(target, v, tuning, VariedTrajectories(), seed)
    assert drift(v, after) < LIMIT
    in_neck = v[:, 0] * target.prior_sd[0] < -4
    unretried = moved(target, v, replace(tuning, halvings=0), VariedTrajectories(), seed)
    assert (after != v)[in_neck].mean() > 0.8
    assert (unretried != v)[in_neck].mean() < 0.2
    monkeypatch.setattr(retries.Retries, "_reversible", lambda self, proposal, candidates, *rest: candidates)
    assert drift(v, moved(target, v, tuning, VariedTrajectories(), seed)) > LIMIT


@pytest.mark.parametrize("known", [families.half_normal, families.exponential, families.box])
def test_trajectories_that_cross_an_edge_and_come_back(known, seed):
    target, v = exact_draws(known(2), seed)
    tuning = Tuning(unit_metric(target), np.ones(1), np.full(1, 0.5), halvings=2)
    after = moved(target, v, tuning, VariedTrajectories(), seed)
    assert (after != v).mean() > 0.3
    assert drift(v, after) < LIMIT


def two_basins():
    """A mixture, and Gaussians that are wrong in place, shape and weight."""
    known = families.mixture([0.3, 0.7], [[-2, 0], [2, 1]], [1, 0.4])
    tilted = Metric(np.array([[0.6, 0.8]]), np.array([1.0]))
    return known, Basins.of(
        [Basin(np.array([-0.17, 0.0]), tilted, 0.12, 0.0), Basin(np.array([0.2, 0.08]), Metric.of_prior(2), 0.05, -1.0)]
    )


def test_jumps_between_basins(seed, monkeypatch):
    known, basins = two_basins()
    target, v = exact_draws(known, seed)
    tuning = Tuning(unit_metric(target), np.ones(1), np.full(1, 0.5), basins=basins, jumps=True)
    after = moved(target, v, tuning, Trajectories(), seed, moves=1)
    assert ((after > 0) != (v > 0))[:, 0].mean() > 0.2
    assert drift(v, after) < LIMIT
    monkeypatch.setattr(Basins, "log_volumes", np.zeros(2))
    assert drift(v, moved(target, v, tuning, Trajectories(), seed, moves=1)) > LIMIT


def test_steps_that_follow_a_surrogate_force_or_none(seed, monkeypatch):
    known, basins = two_basins()
    target, v = exact_draws(known, seed)
    tuning = Tuning(unit_metric(target), np.ones(1), np.ones(1), transitions=2)
    after = moved(SurrogateTarget(target, basins), v, tuning, CrankNicolson(), seed)
    assert (after != v).mean() > 0.6
    assert drift(v, after) < LIMIT
    monkeypatch.setattr("rkhs_langevin.inference.hmc.ensemble.energy_thresholds", lambda _, ones, __: 9 * ones)
    assert drift(v, moved(SurrogateTarget(target, basins), v, tuning, CrankNicolson(), seed)) > LIMIT


def fitted_layers(known, seed, parent):
    target, v = exact_draws(known, seed, 600)
    visits = Visits(v, target.energy(v)[1])
    conditional = Conditional.fitted(visits, parent)
    return target, [conditional, Marginals.fitted(conditional.pulled_back(visits), has_edges=False)], visits


def test_moves_in_reshaped_coordinates_that_fit_poorly(seed, monkeypatch):
    target, layers, _ = fitted_layers(families.funnel(3, sd=1.0), seed, parent=0)
    layers[0] = replace(layers[0], rate=layers[0].rate / 2, coefficients=layers[0].coefficients + 0.1)
    layers[1] = replace(layers[1], stretch=np.full(3, 0.7))
    _, v = exact_draws(families.funnel(3, sd=1.0), seed + 1)
    inner = reshaped.ReshapedTarget(target, layers)

    def after():
        return inner.image(moved(inner, inner.inverse(v), Tuning.untuned(3, 0.4), VariedTrajectories(), seed)).v

    assert drift(v, after()) < LIMIT
    added = reshaped._added
    monkeypatch.setattr(reshaped, "_added", lambda z, image: added(z, image) + image.log_volume)
    assert drift(v, after()) > LIMIT


def test_the_layers_gradient_and_volume_match_finite_differences(seed):
    known = families.hierarchy([1.0], [0.7])
    target, layers, visits = fitted_layers(known, seed, parent=0)
    inner = reshaped.ReshapedTarget(target, [layers[0], replace(layers[1], stretch=np.full(3, 0.5))])
    z = inner.inverse(visits.v[:2])
    np.testing.assert_allclose(inner.image(z).v, visits.v[:2], atol=1e-10)
    nudges = 1e-5 * np.eye(3)
    volumes = []
    for point in z:
        slopes = (inner.energy(point + nudges)[0] - inner.energy(point - nudges)[0]) / 2e-5
        np.testing.assert_allclose(inner.energy(point[None])[1][0], slopes, rtol=1e-4, atol=1e-6)
        volumes.append(np.linalg.slogdet(inner.image(point + nudges).v - inner.image(point - nudges).v)[1])
    assert np.diff(inner.image(z).log_volume) == pytest.approx(np.diff(volumes), abs=1e-5)


@pytest.mark.parametrize("known", [families.funnel(3), families.banana(10, 0.03)], ids=["funnel", "banana"])
def test_a_conditional_layer_makes_a_funnel_or_a_banana_gaussian(known, seed):
    _, layers, visits = fitted_layers(known, seed, parent=0)
    assert visits.roughness() > 1
    assert layers[0].pulled_back(visits).roughness() < 0.01


@pytest.fixture
def whitened():
    target = Target(regression(200, 21, rl.losses.Logistic(), lam=1e-4), 200.0, BACKEND)
    return WhitenedTarget(target, Whitener(target).at_minimum(np.zeros((1, 21))))


def twins(target, thresholds, compiled=None, steps=3):
    """The state and statistics after one compiled transition, and after its array twin."""
    chains = len(thresholds)
    z = np.random.default_rng(0).standard_normal((chains, 21), np.float32).astype(float)
    state = State(z, *target.evaluate(z, target.hyperparameters))
    ones = np.ones(chains)
    controls = np.array([np.linspace(0.2, 0.7, chains), ones, ones, thresholds, ones])
    arguments = (state, Metric.of_prior(21).on(BACKEND), target.hyperparameters, controls, steps, 7)
    normals = BACKEND.normals(3, 5)
    return (compiled or CompiledTransition(target, normals, chains))(*arguments), Transition(target, normals)(
        *arguments
    )


@pytest.mark.parametrize(("chains", "steps"), [(1, 1), (4, 2), (37, 3), (250, 2)])
def test_the_compiled_transition_matches_its_array_twin(whitened, chains, steps):
    compiled, by_arrays = twins(whitened, np.random.default_rng(1).exponential(0.3, chains), steps=steps)
    for found, expected in zip([*compiled[0], *compiled[1]], [*by_arrays[0], *by_arrays[1]], strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4)


def test_a_close_test_is_decided_by_the_true_loss(whitened):
    """With the compiled loss made wrong by 0.01, tests that are 0.002 from their thresholds still go the right way."""
    _, (_, statistics) = twins(whitened, np.zeros(40))
    thresholds = statistics.energy_error + np.resize([0.002, -0.002], 40)
    compiled = CompiledTransition(whitened, BACKEND.normals(3, 5), 40)
    compiled.bias += 0.01
    for margin, agrees in ((0.02, True), (0.0, False)):
        compiled.margin = margin
        (found, _), (expected, _) = twins(whitened, thresholds, compiled)
        assert np.allclose(found.v, expected.v, atol=1e-4) == agrees


def test_a_model_that_float32_cannot_resolve_keeps_its_precision(seed):
    rng = np.random.default_rng(0)
    y = 1e7 + rng.standard_normal(50)
    problem = rl.Problem(rl.LinearModel(np.ones((50, 1)), y), [1e4], lam=1 / 50)
    target = Target(problem, 50.0, BACKEND)
    whitened = WhitenedTarget(target, Whitener(target).at_minimum(np.zeros((1, 1))))
    assert type(quickest_transition(whitened, BACKEND.normals(0, 0), 8)) is Transition
    x = rl.sample(problem, 50.0, seed=seed)["posterior"]["x"].values[..., 0]
    precision = 50 + 1e-4
    below = special.ndtr((x - y.sum() / precision) * np.sqrt(precision)) < 0.16
    assert score(below.mean(1), 0.16) < LIMIT
