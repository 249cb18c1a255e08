import itertools
import pickle

import numpy as np
import pytest
import torch
from helpers import LIMIT, draws_of, moment_score, problem_with
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import rkhs_langevin as rl
from rkhs_langevin.backends import threads

L = rl.losses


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
    each = (1 - torch.exp(-((predict(x) - torch.tensor(model.y)) ** 2) / 0.98)) * torch.tensor(model.weights)
    value = (each if chosen is None else each.gather(1, torch.tensor(chosen))).mean(1)
    expected = value.detach(), torch.autograd.grad(value.sum(), x)[0]
    point = x.detach().float() if single else x.detach()
    for found in (
        model.value_and_grad(point.numpy(), chosen),
        model.value_and_grad(point, None if chosen is None else torch.tensor(chosen)),
    ):
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4 if single else 1e-11)


@pytest.mark.parametrize("kind", ["linear", "network", "tensor", "diagonal"])
@pytest.mark.parametrize("batch", [None, 9])
@pytest.mark.parametrize("convert", [np.asarray, torch.tensor], ids=["compiled", "arrays"])
def test_a_losss_parameters_may_differ_by_chain(kind, batch, convert, monkeypatch):
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 1)
    rng = np.random.default_rng(0)
    chains = 211  # more than a group for each of two threads
    x = rng.standard_normal((chains, 6))
    parameters = 0.5 + rng.random((chains, 2))
    rows = rng.integers(0, 40, (chains, batch)) if batch and kind != "diagonal" else None
    model = problem_with(kind, L.StudentT()).model
    with threads.thread_limit(2):
        values, gradient = model.value_and_grad(
            convert(x), None if rows is None else convert(rows), convert(parameters)
        )
    for chain in (0, 1, 100, 105, 210):
        alone = problem_with(kind, L.StudentT(*parameters[chain])).model
        expected = alone.value_and_grad(x[[chain]], None if rows is None else rows[[chain]])
        np.testing.assert_allclose(values[chain], expected[0][0], rtol=1e-12)
        np.testing.assert_allclose(gradient[chain], expected[1][0], atol=1e-12)


class MeanAndSpread(L.Loss):
    """Normal noise, with a latent function for the mean and another for the log of the sd."""

    latents = 2

    @staticmethod
    def value(u, y):
        mean, log_sd = u
        return ((y - mean) * rl.primitives.exp(-log_sd)) ** 2 / 2 + log_sd

    @staticmethod
    def slope(u, y):
        mean, log_sd = u
        precision = rl.primitives.exp(-2 * log_sd)
        return (mean - y) * precision, 1 - (y - mean) ** 2 * precision


@pytest.mark.parametrize("batch", [None, 4])
@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
def test_several_latent_functions_share_the_features(batch, convert):
    rng = np.random.default_rng(0)
    features = torch.tensor(rng.standard_normal((10, 3)))
    y = torch.tensor(rng.standard_normal(10))
    x = torch.tensor(rng.standard_normal((5, 6)) / 3, requires_grad=True)
    rows = None if batch is None else rng.integers(0, 10, (5, batch))
    each = -torch.distributions.Normal(x[:, :3] @ features.T, (x[:, 3:] @ features.T).exp()).log_prob(y)
    value = (each if rows is None else each.gather(1, torch.tensor(rows))).mean(1) - np.log(2 * np.pi) / 2
    model = rl.LinearModel(features.numpy(), y.numpy(), MeanAndSpread())
    found = model.value_and_grad(convert(x.detach().numpy()), None if rows is None else convert(rows))
    np.testing.assert_allclose(found[0], value.detach(), atol=1e-12)
    np.testing.assert_allclose(found[1], torch.autograd.grad(value.sum(), x)[0], atol=1e-12)


def test_the_posterior_of_two_latent_functions_matches_quadrature(seed):
    y = np.array([0.2, 1.9, -0.4, 1.1, 0.7])
    problem = rl.Problem(rl.LinearModel(np.ones((5, 1)), y, MeanAndSpread()), [1.0, 1.0], 1 / 5)
    grid = np.stack(np.meshgrid(*[np.linspace(-6, 6, 401)] * 2), -1).reshape(-1, 2)
    weights = special.softmax(stats.norm(grid[:, :1], np.exp(grid[:, 1:])).logpdf(y).sum(1) - (grid**2).sum(1) / 2)
    mean = weights @ grid
    x = draws_of(rl.sample(problem, 5.0, chains=128, draws=200, temper=False, seed=seed))
    assert moment_score(x, mean, (grid - mean).T * weights @ (grid - mean)) < LIMIT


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


@pytest.mark.parametrize("name", ["loss", "y", "weights"])
def test_what_a_kernel_has_copied_cannot_be_replaced(name):
    model = problem_with("linear").model
    with pytest.raises(AttributeError):
        setattr(model, name, getattr(model, name))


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
        (lambda: rl.LinearModel(ONES, [1, 1, 1], L.Welsch()).grad(ONES, None, ONES), r"parameters has shape \(3, 2\)"),
        (lambda: rl.NetworkModel(ONES, [1, 1, 1], [1], MeanAndSpread()), "needs a LinearModel"),
        (
            lambda: rl.LinearModel(ONES, [1, 1, 1], type("Two", (L.Squared,), {"latents": 2})()).grad(np.ones((2, 4))),
            "tuple of 2",
        ),
        (lambda: rl.GridModel(rl.bases.PowerLaw(), 2, [1, 1, 1], MeanAndSpread()), "needs a LinearModel"),
        (lambda: rl.Objective(lambda x: (0.0, x)).grad(np.ones((2, 2))), "must give 2 values"),
    ],
)
def test_bad_models_are_refused_by_name(make, message):
    with pytest.raises(rl.InputError, match=message):
        make()
