import itertools
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import rkhs_langevin as rl
from rkhs_langevin.backends.cpu.products import multiply, pack

L = rl.losses
DEFINITIONS = {
    L.Squared(): lambda u, y: (u - y) ** 2 / 2,
    L.Logistic(): lambda u, y: torch.log1p(torch.exp(-y * u)),
    L.Probit(): lambda u, y: -torch.special.log_ndtr(y * u),
    L.Poisson(): lambda u, y: torch.exp(u) - y * u,
    L.PseudoHuber(0.7): lambda u, y: 0.49 * (torch.sqrt(1 + (u - y) ** 2 / 0.49) - 1),
    L.Savage(): lambda u, y: (1 + torch.exp(2 * y * u)) ** -2,
    L.Sigmoid(): lambda u, y: 1 / (1 + torch.exp(y * u)),
    L.Welsch(0.7): lambda u, y: 1 - torch.exp(-((u - y) ** 2) / 0.98),
    L.Tukey(2.0): lambda u, y: 1 - (1 - (u - y) ** 2 / 4).clamp(min=0) ** 3,
    L.StudentT(0.7, 3.0): lambda u, y: 2 * torch.log1p((u - y) ** 2 / (3 * 0.49)),
    L.FlippedProbit(0.1): lambda u, y: -torch.log(0.1 + 0.8 * torch.special.ndtr(y * u)),
}
each_loss = pytest.mark.parametrize("loss", DEFINITIONS, ids=repr)


def derivatives(loss, u, y):
    u = torch.tensor(u, requires_grad=True)
    value = DEFINITIONS[loss](u, torch.tensor(y))
    (slope,) = torch.autograd.grad(value.sum(), u, create_graph=True)
    (bend,) = torch.autograd.grad(slope.sum(), u)
    return [part.detach().numpy() for part in (value, slope, bend)]


def targets(loss, count):
    return np.resize([0.0, 3.0] if loss.target == "count" else [-1.0, 1.0], count)


@each_loss
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 2e-5)])
def test_arrays_tensors_and_compiled_lanes_all_match_autograd(loss, dtype, tolerance):
    u, y = np.linspace(-12, 12, 1001).astype(dtype), targets(loss, 1001).astype(dtype)
    value, slope, bend = derivatives(loss, u.astype(float), y.astype(float))
    for convert in (np.asarray, torch.tensor):
        np.testing.assert_allclose(loss(convert(u), convert(y)), value, rtol=tolerance, atol=tolerance)
        np.testing.assert_allclose(loss.derivative(convert(u), convert(y)), slope, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(loss.curvature(u, y), bend, rtol=1e-4, atol=1e-3)
    compiled = rl.DiagonalModel(np.ones(len(u)), y, loss).value_and_grad(u[None])
    np.testing.assert_allclose(compiled[0], value.sum(), rtol=tolerance)
    np.testing.assert_allclose(compiled[1][0], slope, rtol=tolerance, atol=tolerance)


@each_loss
def test_stated_bounds_and_convexity_are_the_true_ones(loss):
    u = np.linspace(-40, 40, 80_001)
    _, slope, bend = derivatives(loss, u, np.ones(len(u)))
    assert loss.convex == (bend.min() > -1e-9)
    for stated, values in zip(loss.bounds, (slope, bend), strict=True):
        assert np.isnan(stated) or (
            abs(values).max() > 30 if np.isinf(stated) else abs(values).max() == pytest.approx(stated, rel=2e-3)
        )


@each_loss
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_margins_stay_finite(loss, dtype):
    u, y = np.array([1e4, 1e4, -1e4, -1e4], dtype), targets(loss, 4).astype(dtype)
    results = (loss(u, y), loss.derivative(u, y), *rl.DiagonalModel(np.ones(4), y, loss).value_and_grad(u[None]))
    assert all(np.isfinite(result).all() for result in results)


@given(st.integers(1, 15), st.integers(1, 1100), st.integers(1, 140))
def test_packed_products_equal_numpys(chains, depth, columns):
    rng = np.random.default_rng(depth)
    left, right = rng.standard_normal((chains, depth)), rng.standard_normal((depth, columns))
    np.testing.assert_allclose(multiply(left, pack(right, float), columns), left @ right, atol=1e-11)


def model_and_definition(kind, rows, size, rng):
    y, weights, loss = rng.standard_normal(rows), rng.random(rows), L.Welsch(0.7)
    if kind == "linear":
        features, offsets = rng.standard_normal((rows, size)) / np.sqrt(size), rng.standard_normal(rows)
        model = rl.LinearModel(features, y, loss, weights=weights, offsets=offsets)
        return model, lambda x: x @ torch.tensor(features).T + torch.tensor(offsets)
    if kind == "network":
        inputs, outputs = rng.standard_normal((rows, 3)), rng.standard_normal(size) / size
        model = rl.NetworkModel(inputs, y, outputs, loss, weights=weights)
        return (
            model,
            lambda x: (
                torch.sigmoid(torch.einsum("cmd,nd->cnm", x.reshape(len(x), size, 3), torch.tensor(inputs)))
                @ torch.tensor(outputs)
            ),
        )
    features = rng.standard_normal((rows, 3, size)) / np.sqrt(size)
    model = rl.TensorModel(features, y, 2, loss, weights=weights)
    return (
        model,
        lambda x: torch.einsum("crkm,nkm->cnrk", x.reshape(len(x), 2, 3, size), torch.tensor(features)).prod(3).sum(2),
    )


@pytest.mark.parametrize("kind", ["linear", "network", "tensor"])
@given(
    rows=st.integers(1, 600),
    size=st.integers(1, 170),
    chains=st.sampled_from([1, 3, 4, 7, 8, 100]),
    batch=st.none() | st.integers(1, 70),
    single=st.booleans(),
)
def test_model_gradients_match_autograd_at_any_shape(kind, rows, size, chains, batch, single):
    rng = np.random.default_rng(size)
    model, predict = model_and_definition(kind, rows, size if kind == "linear" else 1 + size // 10, rng)
    chosen = None if batch is None else rng.integers(0, rows, (chains, batch))
    x = torch.tensor(rng.standard_normal((chains, model.n_modes)), requires_grad=True)
    each = DEFINITIONS[model.loss](predict(x), torch.tensor(model.y)) * torch.tensor(model.weights)
    value = (each if chosen is None else each.gather(1, torch.tensor(chosen))).mean(1)
    expected = value.detach(), torch.autograd.grad(value.sum(), x)[0]
    point = x.detach().float() if single else x.detach()
    for found in (
        model.value_and_grad(point.numpy(), chosen),
        model.value_and_grad(point, None if chosen is None else torch.tensor(chosen)),
    ):
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4 if single else 1e-11)


def test_all_batches_average_to_the_full_gradient():
    model, _ = model_and_definition("linear", 6, 3, np.random.default_rng(0))
    x = np.ones((15, 3))
    np.testing.assert_allclose(
        model.grad(x, np.array(list(itertools.combinations(range(6), 2)))).mean(0), model.grad(x)[0]
    )


@pytest.mark.parametrize("shape", [(20, 5), (90, 70)])
def test_smoothness_is_the_top_eigenvalue_and_the_largest_row(shape):
    features = np.random.default_rng(0).standard_normal(shape)
    smoothness = rl.LinearModel(features, np.ones(shape[0]), L.Logistic()).smoothness()
    assert smoothness.full == pytest.approx(np.linalg.eigvalsh(features.T @ features / shape[0])[-1] / 4, rel=1e-5)
    assert smoothness.of_batch(shape[0], 1) == pytest.approx((features**2).sum(1).max() / 4)


@pytest.mark.parametrize("family", [rl.bases.PowerLaw(), rl.bases.BrownianMotion(), rl.bases.BrownianBridge()])
def test_fast_transforms_equal_the_dense_model(family):
    rng = np.random.default_rng(0)
    y, x = rng.standard_normal(50), rng.standard_normal((3, 49))
    fast = rl.GridModel(family, 49, y, L.Welsch(), gamma=1.0)
    dense = family.spectrum(49).model((np.arange(50) + 0.5) / 50, y, L.Welsch(), gamma=1.0)
    for ours, theirs in zip(fast.value_and_grad(x), dense.value_and_grad(x), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
    assert fast.smoothness().full == pytest.approx(dense.smoothness().full, rel=1e-5)


def test_a_used_model_pickles():
    model, _ = model_and_definition("linear", 6, 3, np.random.default_rng(0))
    gradient = model.grad(np.ones((1, 3)))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).grad(np.ones((1, 3))), gradient)


ONES = np.ones((3, 2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rl.LinearModel([[1, np.nan]], [1]), r"features holds NaN.*\[0, 1\]"),
        (lambda: rl.LinearModel(ONES, [1, np.inf, 1]), "y holds NaN or infinity"),
        (lambda: rl.LinearModel(ONES, [1, 1]), r"y has shape \(2,\)"),
        (lambda: rl.LinearModel(np.ones((0, 2)), []), "empty"),
        (lambda: rl.LinearModel([["a"]], [1]), "real numbers"),
        (lambda: rl.LinearModel(ONES, [0, 1, 1], L.Logistic()), "labels −1 and"),
        (lambda: rl.LinearModel(ONES, [-1, 1, 1], L.Poisson()), "needs counts"),
        (lambda: rl.LinearModel(ONES, [1, 1, 1], L.Logistic), "Loss instance"),
        (lambda: L.Welsch(scale=0), "scale must be finite and positive"),
        (lambda: rl.Problem(rl.LinearModel(ONES, [1, 1, 1]), [1, 0]), "number 1 is 0"),
        (lambda: rl.Problem(rl.LinearModel(ONES, [1, 1, 1]), [-1, 1]), "must be positive"),
        (lambda: rl.Problem(rl.LinearModel(ONES, [1, 1, 1]), [1]), "eigenvalues has shape"),
        (lambda: rl.LinearModel(ONES, [1, 1, 1]).grad(np.ones((1, 2)), [[3]]), "rows must lie"),
        (lambda: rl.Objective(lambda x: (0.0, x)).grad(np.ones((2, 2))), "must give 2 values"),
    ],
)
def test_bad_models_are_refused_by_name(make, message):
    with pytest.raises(rl.InputError, match=message):
        make()
