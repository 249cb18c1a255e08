"""What only the torch backend must do. The files beside this one compare its results with NumPy's."""

import numpy as np
import pytest
import torch
from helpers import draws_of, regression

import rkhs_langevin as rl
from rkhs_langevin.backends.torch_backend import TorchBackend
from rkhs_langevin.dynamics.array_loop import ArrayLoop
from rkhs_langevin.dynamics.chains import ChainState, Plan
from rkhs_langevin.dynamics.gradients import GradientEstimator
from rkhs_langevin.dynamics.schemes import SCHEMES


def test_steps_never_read_a_value_back_from_the_device():
    """Tensors on the meta device hold no data, so any read raises."""
    backend, problem = TorchBackend("float64", "cpu"), regression(loss=rl.losses.Savage())
    backend.device = torch.device("meta")
    plan = Plan(SCHEMES["postprocessed"], GradientEstimator(4, 3), 1.0, 0.1, 0, range(2), 2, 3, 2)
    state = ChainState._make(backend.put(array) for array in ChainState.at(np.zeros((2, 4)), backend.dtype, True))
    state, kept = ArrayLoop(problem, plan, backend, problem.precision, 1e30).run(state, 0, plan.steps)
    assert state.x.is_meta
    assert len(kept) == 3


def test_long_runs_replay_recorded_segments_correctly(on_torch):
    settings = {
        "scheme": "semi_implicit",
        "batch_size": 4,
        "step_size": 0.05,
        "chains": 3,
        "warmup": 300,
        "draws": 20,
        "thin": 33,
    }
    np.testing.assert_allclose(
        *(draws_of(rl.sample(regression(), 9.0, **settings, **where)) for where in ({}, on_torch)), atol=1e-11
    )


@pytest.mark.parametrize("options", [{}, {"temper": True}, {"scheme": "preconditioned", "batch_size": 20}])
def test_the_adaptive_samplers_agree_with_numpy(options, on_torch):
    problem = regression(loss=rl.losses.Logistic())
    runs = (rl.sample(problem, 40.0, chains=4, warmup=6, draws=5, **options, **where) for where in ({}, on_torch))
    np.testing.assert_allclose(*map(draws_of, runs), atol=1e-5)


def test_the_minimiser_agrees_with_numpy(on_torch):
    problem = regression(loss=rl.losses.Welsch(0.5), lam=0.01)
    ours, theirs = (rl.minimize(problem, chains=8, patience=2, **where) for where in ({}, on_torch))
    np.testing.assert_allclose(ours.x, theirs.x, atol=1e-6)
