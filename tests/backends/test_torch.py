"""The torch backend as a GPU runs it: recorded, replayed, and seldom waited for. `--device cuda` uses real graphs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import MODELS, draws_of, problem_with, regression
from torch_probes import Waits, record_on_tapes

import rkhs_langevin as rl
from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.backends.noise import Stream
from rkhs_langevin.backends.torch.backend import TorchBackend
from rkhs_langevin.estimators import sampling
from rkhs_langevin.inference.annealing.cooling import Cooler
from rkhs_langevin.inference.langevin.array_loop import ArrayLoop

ADAPTIVE = [{}, {"temper": True}, {"scheme": "preconditioned", "batch_size": 20}]


@pytest.fixture
def recorders(monkeypatch):
    return record_on_tapes(monkeypatch)


@pytest.mark.parametrize("substeps", [1, 3])
def test_the_device_draws_the_hosts_noise(substeps, on_torch):
    host, device = NumpyBackend(), TorchBackend("float64", on_torch["device"])
    seed, step, shape = 2**63 - 5, 2**33 + 7, (4, 3, 131)
    (noise,) = device.get(device.normals(seed, 9).at(Stream.REPORT, device.put(step), shape, substeps))
    np.testing.assert_allclose(noise, host.normals(seed, 9).at(Stream.REPORT, step, shape, substeps), atol=1e-13)


@pytest.mark.parametrize(
    ("size", "rows"), [(1, 1), (1, 9), (2, 2), (5, 6), (33, 33), (64, 70), (129, 300), (40, 10**8)]
)
def test_the_device_draws_the_hosts_batches(size, rows, on_torch, seed):
    """Batches of nearly all the rows are where draws collide most."""
    host, device = NumpyBackend(), TorchBackend("float32", on_torch["device"])
    (drawn,) = device.get(device.batches(seed, range(3, 40), size, rows).at(device.put(11), 50))
    np.testing.assert_array_equal(drawn, host.batches(seed, range(3, 40), size, rows).at(11, 50))


@pytest.mark.parametrize("scheme", ["semi_implicit", "postprocessed"])
@pytest.mark.parametrize("gradient", [{}, {"batch_size": 4}, {"batch_size": 4, "svrg_period": 101}])
def test_replayed_segments_agree_with_numpy(scheme, gradient, on_torch, recorders):
    settings = {"scheme": scheme, "step_size": 0.05, "chains": 3, "warmup": 300, "draws": 20, "thin": 33, **gradient}
    expected, run = (rl.sample(regression(), 9.0, **settings, **where) for where in ({}, on_torch))
    for path in ("posterior/x", "running/mean", "running/variance"):
        np.testing.assert_allclose(run[path], expected[path], atol=1e-11)


@pytest.mark.parametrize("options", ADAPTIVE)
def test_the_adaptive_samplers_agree_with_numpy(options, on_torch, recorders):
    problem = regression(loss=rl.losses.Logistic())
    settings = {"chains": 4, "warmup": 6, "draws": 5, "thin": 2, **options}
    expected, run = (rl.sample(problem, 40.0, **settings, **where) for where in ({}, on_torch))
    np.testing.assert_allclose(draws_of(run), draws_of(expected), atol=1e-5)
    if "scheme" not in options:
        path = "sample_stats/acceptance_rate"
        np.testing.assert_allclose(run[path], expected[path], atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("options", [{"temper": False, "warmup": 6, "draws": 3}, {"scheme": "explicit", "draws": 3}])
def test_every_model_agrees_with_numpy(model, options, on_torch, recorders):
    settings = {"chains": 4, "warmup": 200, **options}
    expected, run = (rl.sample(problem_with(model), 40.0, **settings, **where) for where in ({}, on_torch))
    np.testing.assert_allclose(draws_of(run), draws_of(expected), atol=1e-4)


@pytest.mark.parametrize("family", [rl.bases.PowerLaw(2), rl.bases.BrownianMotion(), rl.bases.BrownianBridge()])
@pytest.mark.parametrize(("points", "modes"), [(2, 1), (37, 36), (64, 9)])
def test_the_grids_transforms_agree_with_scipys(family, points, modes, on_torch):
    rng = np.random.default_rng(0)
    model = rl.GridModel(family, modes, rng.standard_normal(points), rl.losses.StudentT(), gamma=0.7)
    x = rng.standard_normal((3, modes))
    results = model.value_and_grad(torch.tensor(x, device=on_torch["device"]))
    for result, expected in zip(results, model.value_and_grad(x), strict=True):
        np.testing.assert_allclose(result.cpu(), expected, atol=1e-13)


def test_the_minimiser_agrees_with_numpy(on_torch, recorders):
    problem = regression(loss=rl.losses.Welsch(0.5), lam=0.01)
    ours, theirs = (rl.minimize(problem, chains=8, patience=2, **where) for where in ({}, on_torch))
    np.testing.assert_allclose(ours.x, theirs.x, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({"scheme": "semi_implicit", "warmup": 500, "draws": 700, "trace": True}, 3),
        ({"scheme": "semi_implicit", "batch_size": 4, "svrg_period": 101, "warmup": 0, "draws": 700}, 3),
        ({"draws": 20}, 3),
        ({"draws": 20, "temper": True}, 7),
        ({"draws": 20, "scheme": "preconditioned", "batch_size": 30}, 3),
        (None, 4),
    ],
)
def test_a_few_graphs_serve_every_step_count_metric_and_round(options, most, on_torch, monkeypatch):
    recorders = record_on_tapes(monkeypatch)
    destroyed = []
    monkeypatch.setattr(torch.cuda.CUDAGraph, "reset", lambda graph: destroyed.append(graph))
    problem = regression(loss=rl.losses.StudentT())
    if options is None:
        rl.minimize(problem, chains=8, patience=3, **on_torch)
    else:
        rl.sample(problem, 40.0, chains=6, **options, **on_torch)
    assert 1 <= len(recorders[0].graphs) + len(destroyed) <= most


@pytest.mark.parametrize(("model", "options"), [("grid", {}), *(("linear", options) for options in ADAPTIVE)])
def test_the_host_waits_once_for_a_block_of_draws(model, options, on_torch, monkeypatch):
    problem, waits = problem_with(model), Waits(monkeypatch)
    counts = []
    for draws in (32, 32, 128):  # the first run also copies the data
        waits.count = 0
        with waits:
            rl.sample(problem, 40.0, chains=4, warmup=6, draws=draws, **options, **on_torch)
        counts.append(waits.count)
    assert counts[2] - counts[1] == 3


@pytest.mark.parametrize("model", MODELS)
def test_the_host_waits_once_for_a_burst_of_steps(model, on_torch, monkeypatch):
    problem, waits, bursts = problem_with(model), Waits(monkeypatch), []
    advance = ArrayLoop.advance
    monkeypatch.setattr(ArrayLoop, "advance", lambda *arguments: bursts.append(advance(*arguments)))
    gradient = {"batch_size": 4, "svrg_period": 50} if problem.model.n_rows else {}
    with waits:
        rl.sample(problem, 9.0, scheme="postprocessed", step_size=0.01, warmup=30, draws=100, **gradient, **on_torch)
    assert waits.count == len(bursts) <= 4


def test_the_host_waits_once_for_a_round_of_cooling(on_torch, monkeypatch):
    waits, cool, counts = Waits(monkeypatch), Cooler.cool, []

    def counted(*arguments):
        waits.count = 0
        with waits:
            result = cool(*arguments)
        counts.append(waits.count)
        return result

    monkeypatch.setattr(Cooler, "cool", counted)
    rl.minimize(regression(loss=rl.losses.Welsch(0.5)), chains=4, patience=2, **on_torch)
    assert set(counts) == {1}


def test_running_out_of_memory_says_what_to_lower(on_torch, monkeypatch):
    def exhaust(*arguments):
        if on_torch["device"] != "cpu":
            torch.empty(2**45, device=on_torch["device"])
        raise torch.OutOfMemoryError

    settings = {"scheme": "explicit", "step_size": 0.01, "draws": 200, "warmup": 0}
    with monkeypatch.context() as patch:
        patch.setattr(ArrayLoop, "_draw_randomness", exhaust)
        with pytest.raises(rl.InputError, match=r"ran out of memory.*lower chains.*float32"):
            rl.sample(regression(), 9.0, **settings, **on_torch)
    runs = (rl.sample(regression(), 9.0, **settings, **where) for where in ({}, on_torch))
    np.testing.assert_allclose(*map(draws_of, runs), atol=1e-12)


def test_runs_in_several_threads_do_not_disturb_each_other(on_torch):
    """More runs than torch has streams, so that some get the same one."""

    def run(seed, **where):
        settings = {"scheme": "explicit", "step_size": 0.01, "warmup": 150, "draws": 3, "chains": 3}
        return draws_of(rl.sample(regression(), 9.0, seed=seed, **settings, **where))

    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda seed: run(seed, **on_torch), range(36)))
    np.testing.assert_allclose(runs, [run(seed) for seed in range(36)], atol=1e-12)


@pytest.mark.parametrize("kind", [rl.LangevinRegressor, rl.LangevinClassifier])
def test_the_estimators_agree_with_numpy(kind, on_torch, monkeypatch):
    monkeypatch.setattr(sampling, "EXACT_ROWS", 200)  # so that some rows enter through their sites
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((300, 2))
    y = np.sin(2 * inputs[:, 0]) + 0.3 * rng.standard_normal(300)
    y = y if kind is rl.LangevinRegressor else y > 0
    results = []
    for device in (None, on_torch["device"]):
        model = kind(n_modes=20, random_state=0, device=device).fit(inputs, y)
        results.append([model.outlier_scores_, model.predict(inputs), model.outlier_scores(inputs, y)])
    np.testing.assert_allclose(*results, atol=1e-5)


def test_a_users_curvature_is_given_numpy_arrays(on_torch):
    class Quadratic(rl.losses.Squared):
        def curvature(self, u, y):
            assert isinstance(u, np.ndarray)
            return np.ones_like(u)

    problem = regression(loss=Quadratic())
    runs = (rl.sample(problem, 40.0, chains=4, warmup=6, draws=3, **where) for where in ({}, on_torch))
    np.testing.assert_allclose(*map(draws_of, runs), atol=1e-9)
