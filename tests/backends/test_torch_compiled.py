"""The fused torch path: it gives NumPy's numbers in a few kernels, and is used only where that pays."""

import numpy as np
import pytest
import torch
from helpers import MODELS, draws_of, problem_with, python, regression
from torch._inductor import config as inductor
from torch._inductor.scheduler import NopKernelSchedulerNode

import rkhs_langevin as rl
from rkhs_langevin.backends.torch import fusion
from rkhs_langevin.backends.torch.backend import TorchBackend
from rkhs_langevin.backends.torch.graphs import in_place
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.transition import State, Transition
from rkhs_langevin.inference.langevin.array_loop import ArrayLoop

GRADIENTS = [{}, {"batch_size": 5}, {"batch_size": 5, "svrg_period": 100}]
LOSSES = [kind(*map(np.float64, kind().parameters)) for kind in rl.losses.BY_NAME.values()]  # as a sweep gives them
SETTINGS = {"beta": 20.0, "step_size": 0.05, "chains": 5, "warmup": 70, "draws": 6, "thin": 40}
MOST_KERNELS = 8


def assert_agrees_with_numpy(problem, on_torch, tolerance=1e-11, **settings):
    """A failure to compile is a RuntimeWarning, and so an error in these tests."""
    expected = rl.sample(problem, **settings)
    run = rl.sample(problem, compile=True, **settings, **on_torch)
    for group in expected.children:
        for name, values in expected[group].data_vars.items():
            np.testing.assert_allclose(run[group][name], values, atol=tolerance)


@pytest.mark.parametrize("scheme", ["explicit", "semi_implicit", "postprocessed"])
@pytest.mark.parametrize("gradient", GRADIENTS, ids=["GLD", "SGLD", "SVRG-LD"])
def test_each_scheme_and_gradient(scheme, gradient, on_torch):
    assert_agrees_with_numpy(
        regression(modes=6, loss=rl.losses.Savage()), on_torch, scheme=scheme, **SETTINGS, **gradient
    )


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_each_loss(loss, on_torch):
    assert_agrees_with_numpy(regression(modes=6, loss=loss), on_torch, scheme="semi_implicit", **SETTINGS)


@pytest.mark.parametrize("model", MODELS[1:])
def test_each_model(model, on_torch):
    assert_agrees_with_numpy(problem_with(model), on_torch, scheme="semi_implicit", **SETTINGS)


def test_float32_with_a_large_seed_and_later_chains(on_torch):
    settings = {"scheme": "semi_implicit", "batch_size": 38, "seed": 2**63 - 1, "first_chain": 999, "dtype": "float32"}
    assert_agrees_with_numpy(regression(modes=70, lam=1e-3), on_torch, 1e-4, **SETTINGS, **settings)


@pytest.mark.filterwarnings("ignore::rkhs_langevin.errors.ConvergenceWarning")
@pytest.mark.parametrize("options", [{}, {"scheme": "preconditioned", "batch_size": 20}], ids=["hmc", "preconditioned"])
def test_the_adaptive_samplers(options, on_torch):
    assert_agrees_with_numpy(problem_with("linear"), on_torch, 1e-5, beta=40.0, chains=4, warmup=6, draws=5, **options)


@pytest.fixture
def kernels():
    """The number of kernels, products included, in each function that is compiled."""
    counts = []

    def count(nodes):
        counts.append(sum(not isinstance(node, NopKernelSchedulerNode) for node in nodes))
        return nodes

    torch.compiler.reset()
    with inductor.patch(_post_fusion_custom_pass=count, fx_graph_cache=False):
        yield counts


@pytest.mark.parametrize("gradient", GRADIENTS, ids=["GLD", "SGLD", "SVRG-LD"])
def test_a_fixed_step_takes_few_kernels_and_is_compiled_once(gradient, kernels, on_torch, monkeypatch):
    of_step, build = [], ArrayLoop.__init__

    def build_and_watch(loop, *arguments, **options):
        build(loop, *arguments, **options)
        step = loop.step

        def watched(*inputs):
            before = len(kernels)
            outputs = step(*inputs)
            of_step.extend(kernels[before:])
            return outputs

        loop.step = watched

    monkeypatch.setattr(ArrayLoop, "__init__", build_and_watch)
    settings = {**SETTINGS, "scheme": "postprocessed", "compile": True, **gradient, **on_torch}
    rl.sample(regression(modes=70, loss=rl.losses.Savage(), lam=1e-3), **settings)
    compiled = len(kernels)
    others = {"seed": 3, "beta": 7.0, "step_size": 0.01, "warmup": 3, "thin": 9, "first_chain": 8}
    rl.sample(regression(modes=70, loss=rl.losses.Savage(), lam=1e-2, seed=1), **settings | others)
    assert len(kernels) == compiled <= 3
    assert len(of_step) == 1
    assert of_step[0] <= MOST_KERNELS


def test_a_step_of_a_trajectory_takes_few_kernels(kernels, on_torch, monkeypatch):
    backend = TorchBackend("float64", on_torch["device"], compile=True)
    monkeypatch.setattr(backend, "looped", in_place)
    target = Target(regression(modes=70, loss=rl.losses.Savage()), 40.0, backend)
    v = backend.put(np.ones((5, 70)))
    state = State(v, *target.evaluate(v, target.hyperparameters))
    inputs = (
        state,
        Metric.of_prior(70).on(backend),
        target.hyperparameters,
        backend.put(np.ones((5, 5))),
        backend.put(1),
    )
    loop = Transition(target, backend.normals(0, 0)).trajectory
    backend.fused(loop.repeat)(*backend.fused(loop.begin)(*inputs))
    assert len(kernels) == 2
    assert kernels[1] <= MOST_KERNELS


def test_only_long_runs_compile_and_the_two_kinds_share_no_checkpoint(on_torch, monkeypatch, tmp_path):
    fused = []
    monkeypatch.setattr(fusion.Fuser, "__call__", lambda _, function: fused.append(function) or function)
    settings = {"scheme": "explicit", "warmup": 0, "draws": 2, "checkpoint": tmp_path, **on_torch}
    rl.sample(regression(), 5.0, **settings)
    rl.sample(regression(), 5.0, **on_torch)
    assert not fused
    monkeypatch.setattr(fusion, "COMPILE_SECONDS", 1e-6)
    rl.sample(regression(), 5.0, compile=False, **settings)
    assert not fused
    rl.sample(regression(), 5.0, **settings)
    assert fused
    assert len(list(tmp_path.iterdir())) == 2


def test_a_compiled_run_is_extended_bit_for_bit(on_torch, tmp_path):
    problem = regression(modes=6, loss=rl.losses.Savage())
    settings = {**SETTINGS, "scheme": "postprocessed", "batch_size": 5, "compile": True, **on_torch}
    rl.sample(problem, checkpoint=tmp_path, **settings | {"draws": 1})
    extended, whole = (rl.sample(problem, checkpoint=folder, **settings) for folder in (tmp_path, None))
    np.testing.assert_array_equal(draws_of(extended), draws_of(whole))
    np.testing.assert_array_equal(extended["running/variance"], whole["running/variance"])


def test_a_machine_without_a_compiler_still_runs(on_torch, tmp_path):
    script = f"""
import helpers, numpy as np, pytest, rkhs_langevin as rl
settings = {{"scheme": "explicit", "warmup": 150, "draws": 3}}
with pytest.warns(RuntimeWarning, match="could not compile"):
    run = rl.sample(helpers.regression(), 5.0, compile=True, **settings, **{on_torch})
np.testing.assert_allclose(helpers.draws_of(run), helpers.draws_of(rl.sample(helpers.regression(), 5.0, **settings)))
"""
    absent = str(tmp_path / "no-compiler")
    caches = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path), "TRITON_CACHE_DIR": str(tmp_path)}
    python("-c", script, env={"CXX": absent, "CC": absent, **caches})
