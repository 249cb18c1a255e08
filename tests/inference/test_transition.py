"""The HMC transition alone: with no warm-up, no tuning and, where it helps, noise of the test's choosing."""

import numpy as np
import pytest
from helpers import LIMIT, gaussian_parts, moment_score, regression
from scipy import linalg, stats

import rkhs_langevin as rl
from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.transition import Controls, State, Transition, energy_thresholds

BACKEND = NumpyBackend()
BETA = 40.0
MODES = 4


class GivenNoise:
    def __init__(self, noise):
        self.noise = noise

    def at(self, *arguments):
        return self.noise[None]


def metric_of(matrix):
    curvatures, vectors = linalg.eigh(matrix)
    return Metric(vectors.T, curvatures)


def dense(metric, inverse_temperature=1.0):
    return np.eye(MODES) + inverse_temperature * metric.basis.T * metric.curvatures @ metric.basis


def transit(target, metric, v, normals, *, angle=0.3, steps=5, counter=0, given=None, **controls):
    """One transition from `v`. Unless told otherwise, it accepts every proposal."""
    given = given or target.hyperparameters
    values = {"angle": angle, "inverse_temperature": 1.0, "temperature": 1.0, "energy_threshold": np.inf} | controls
    values.setdefault("gradient_weight", values["inverse_temperature"])
    stacked = np.array([np.broadcast_to(values[name], len(v)) for name in Controls._fields])
    state = State(v, *target.evaluate(v, given))
    return Transition(target, normals)(state, metric.on(BACKEND), given, stacked, steps, counter)


@pytest.fixture
def skewed():
    """A target that is far from Gaussian, under a metric of low rank that does not fit it."""
    target = Target(regression(loss=rl.losses.StudentT(0.3, 2.0)), BETA, BACKEND)
    basis = linalg.qr(np.random.default_rng(0).standard_normal((MODES, 2)), mode="economic")[0].T
    return target, Metric(basis, np.array([2.0, 9.0]))


def flow(target, metric, phase, angle=0.3, steps=5):
    """The trajectory as a map of rows (v, momentum whitened by the metric), and its energy error.

    A transition returns no momentum. But one more step drifts by the last velocity after a half kick, which shows it.
    """
    v, noise = np.split(phase, 2, axis=1)
    end, statistics = transit(target, metric, v, GivenNoise(noise), angle=angle, steps=steps)
    beyond, _ = transit(target, metric, v, GivenNoise(noise), angle=angle, steps=steps + 1)
    velocity = (beyond.v - end.v) / np.sin(angle) + np.tan(angle / 2) * metric.power(end.v + end.gradient, -1)
    return np.hstack([end.v, metric.power(velocity, 0.5)]), statistics.energy_error


def test_a_trajectory_is_reversible(skewed, seed):
    start = np.random.default_rng(seed).standard_normal((20, 2 * MODES))
    flip = np.repeat([1, -1], MODES)
    end, error = flow(*skewed, start)
    back, error_back = flow(*skewed, end * flip)
    assert np.abs(end - start).mean() > 0.3
    np.testing.assert_allclose(back * flip, start, atol=1e-9)
    np.testing.assert_allclose(error_back, -error, atol=1e-9)


def test_a_trajectory_preserves_volume(skewed, seed):
    start = np.random.default_rng(seed).standard_normal(2 * MODES)
    nudges = 1e-5 * np.eye(2 * MODES)
    jacobian = (flow(*skewed, start + nudges)[0] - flow(*skewed, start - nudges)[0]) / 2e-5
    assert np.abs(jacobian @ jacobian.T - np.eye(2 * MODES)).max() > 0.1  # it is no mere rotation
    assert linalg.det(jacobian) == pytest.approx(1, abs=1e-5)


def test_the_energy_error_is_the_change_in_the_hamiltonian(skewed, seed):
    target, _ = skewed

    def hamiltonian(phase):
        v, momentum = np.split(phase, 2, axis=1)
        return target.energy(v)[0] + (momentum**2).sum(1) / 2

    start = np.random.default_rng(seed).standard_normal((20, 2 * MODES))
    end, error = flow(*skewed, start)
    np.testing.assert_allclose(error, hamiltonian(end) - hamiltonian(start), atol=1e-9)


@pytest.mark.parametrize("inverse_temperature", [1.0, 0.3, 0.0])
@pytest.mark.parametrize("temperature", [1.0, 2.5])
def test_on_a_gaussian_that_fits_the_metric_it_is_an_exact_rotation(inverse_temperature, temperature, seed):
    problem = regression()
    target = Target(problem, BETA, BACKEND)
    hessian, b, _ = gaussian_parts(problem)
    metric = metric_of(BETA * target.prior_sd[:, None] * hessian * target.prior_sd)
    precision = dense(metric, inverse_temperature)
    mean = linalg.solve(precision, inverse_temperature * BETA * target.prior_sd * b)
    v, noise = np.random.default_rng(seed).standard_normal((2, 10, MODES))
    temperatures = {"inverse_temperature": inverse_temperature, "temperature": temperature}
    end, statistics = transit(target, metric, v, GivenNoise(noise), angle=0.9, steps=3, **temperatures)
    fresh = np.sqrt(temperature) * noise @ linalg.inv(linalg.sqrtm(precision))
    np.testing.assert_allclose(end.v, mean + np.cos(2.7) * (v - mean) + np.sin(2.7) * fresh, atol=1e-10)
    np.testing.assert_allclose(statistics.energy_error, 0, atol=1e-10)


def test_it_leaves_its_target_invariant_under_a_wrong_metric_but_not_without_its_accept_test(seed):
    problem = regression()
    target = Target(problem, BETA, BACKEND)
    hessian, b, d = gaussian_parts(problem)
    mean = linalg.solve(hessian + d, b) / target.prior_sd
    covariance = linalg.inv(BETA * (hessian + d)) / np.outer(target.prior_sd, target.prior_sd)
    rng = np.random.default_rng(seed)

    def misfit(tolerated):
        v = stats.multivariate_normal(mean, covariance).rvs(20_000, rng)
        for counter in range(4):
            thresholds = energy_thresholds(rng, np.ones(len(v)), tolerated)
            options = {"angle": 0.7, "steps": 2, "counter": counter, "energy_threshold": thresholds}
            v = transit(target, Metric.of_prior(MODES), v, BACKEND.normals(seed, 0), **options)[0].v
        return moment_score(v[:, None], mean, covariance)

    assert misfit(tolerated=0.0) < LIMIT
    assert misfit(tolerated=np.inf) > LIMIT


def test_it_is_pure(skewed):
    target, metric = skewed
    v = np.ones((3, MODES))
    state = State(v, *target.evaluate(v, target.hyperparameters))
    controls = np.full((5, 3), 0.3)
    before = [array.copy() for array in (*state, controls)]
    transition = Transition(target, BACKEND.normals(0, 0))
    first, other, again = (
        transition(state, metric.on(BACKEND), target.hyperparameters, controls, 3, counter) for counter in (7, 8, 7)
    )
    np.testing.assert_equal(again, first)
    assert (other[1].energy_error != first[1].energy_error).all()
    np.testing.assert_equal([*state, controls], before)


def test_a_rejected_or_overflowing_proposal_leaves_the_state_as_it_was(skewed):
    target, metric = skewed
    v = np.ones((3, MODES))
    noise = np.array([[1.0], [1.0], [1e200]]) * v
    with np.errstate(all="ignore"):
        end, statistics = transit(target, metric, v, GivenNoise(noise), energy_threshold=[np.inf, -np.inf, np.inf])
    assert (end.v[0] != 1).all()
    np.testing.assert_equal([array[1:] for array in end], [v[1:], *target.evaluate(v[1:], target.hyperparameters)])
    assert np.isnan(statistics.energy_error).tolist() == [False, False, True]


def test_prior_scales_and_the_losss_parameters_may_differ_by_chain(skewed, seed):
    target, metric = skewed
    rng = np.random.default_rng(seed)
    v, noise = rng.standard_normal((2, 3, MODES))
    prior_sd = target.prior_sd * rng.uniform(0.5, 2, (3, MODES))
    parameters = rng.uniform(0.5, 3, (3, 2))
    together, _ = transit(target, metric, v, GivenNoise(noise), given=target.place(prior_sd, parameters))
    for chain in range(3):
        model = regression(loss=rl.losses.StudentT(*parameters[chain])).model
        own = Target(rl.Problem(model, prior_sd[chain] ** 2, 1 / BETA), BETA, BACKEND)
        alone, _ = transit(own, metric, v[[chain]], GivenNoise(noise[[chain]]))
        np.testing.assert_allclose(together.v[chain], alone.v[0], atol=1e-10)
