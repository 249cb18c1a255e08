import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn.gaussian_process import kernels as peer
from sklearn.kernel_approximation import Nystroem

import rkhs_langevin as rl

GRID = (np.arange(600) + 0.5) / 600


def wrapped_matern(s, t):
    return sum(peer.Matern(0.3, nu=1.5)(s, t + lap) for lap in range(-8, 9))


def power_law(s, t):
    """Σ (k + 1)⁻⁴ fₖ(s) fₖ(t), summed directly."""
    k = np.arange(1, 2000)
    return 1 + 2 * (np.cos(np.pi * s * k) / (k + 1.0) ** 4) @ np.cos(np.pi * t * k).T


def combinations(values, dimension):
    """Every tuple of `values`, (tuples, dimension)."""
    axes = np.meshgrid(*[values] * dimension)
    return np.stack(axes, -1).reshape(-1, dimension)


FAMILIES = [
    (rl.bases.PowerLaw(4), power_law, GRID),
    (rl.bases.BrownianMotion(), lambda s, t: np.minimum(s, t.T), GRID),
    (rl.bases.BrownianBridge(), lambda s, t: np.minimum(s, t.T) - s * t.T, GRID),
    (rl.bases.PeriodicMatern(0.3, 1.5), wrapped_matern, GRID),
    (rl.bases.Gaussian(0.8), peer.RBF(0.8), special.ndtri(GRID)),
]


@pytest.mark.parametrize(("family", "kernel", "nodes"), FAMILIES, ids=lambda value: type(value).__name__)
def test_closed_forms_add_up_to_their_kernel_and_agree_with_nystrom(family, kernel, nodes):
    spectrum = family.spectrum(3000)
    z = nodes[5::50, None]
    features = spectrum.features(z, gamma=1)
    np.testing.assert_allclose(features @ features.T, kernel(z, z), atol=1e-4)
    assert spectrum.trace == pytest.approx(np.diag(kernel(nodes[:, None], nodes[:, None])).mean(), rel=1e-4)

    numerical = rl.nystrom(kernel, nodes, 5)
    np.testing.assert_allclose(numerical.eigenvalues, spectrum.eigenvalues[:5], rtol=1e-2)
    fresh = (z[1:] + z[:-1]) / 2
    approximate = numerical.features(fresh, gamma=1)
    exact = family.spectrum(5).features(fresh, gamma=1)
    np.testing.assert_allclose(approximate @ approximate.T, exact @ exact.T, atol=3e-3)


@given(st.sampled_from([family for family, _, _ in FAMILIES[:4]]), st.integers(1, 30), st.integers(1, 3))
def test_products_are_the_largest_in_order_and_orthonormal(family, modes, dimension):
    spectrum = family.spectrum(modes, dimension)
    every = combinations(family.spectrum(modes).eigenvalues, dimension).prod(1)
    np.testing.assert_allclose(spectrum.eigenvalues, np.sort(every)[::-1][:modes])
    midpoints = (np.arange(32) + 0.5) / 32
    values = spectrum.features(combinations(midpoints, dimension))
    np.testing.assert_allclose(values.T @ values / len(values), np.eye(modes), atol=1e-10)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *((rl.kernels.Matern([0.5, 1, 2], nu), peer.Matern([0.5, 1, 2], nu=nu)) for nu in (0.5, 1.0, 1.5, 2.5)),
        (rl.kernels.RBF(1.3), peer.RBF(1.3)),
        (rl.kernels.Linear(), peer.DotProduct(0)),
    ],
)
def test_nystrom_reproduces_scikit_learns_gram_matrix(ours, theirs):
    z, fresh = np.split(np.random.default_rng(0).standard_normal((130, 3)), [100])
    spectrum = rl.nystrom(ours, z, 100)
    np.testing.assert_allclose(spectrum.features(fresh, 1) @ spectrum.features(z, 1).T, theirs(fresh, z), atol=1e-6)


def test_nystrom_matches_scikit_learns_on_new_rows():
    z, fresh = np.split(np.random.default_rng(0).standard_normal((90, 3)), [60])
    ours = rl.nystrom(rl.kernels.RBF(1), z, 60).features(fresh, gamma=1)
    theirs = Nystroem(gamma=0.5, n_components=60).fit(z).transform(fresh)
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-7)


@pytest.mark.parametrize("kernel", [rl.kernels.RBF(), rl.kernels.Matern(nu=0.5)])
def test_a_singular_gram_matrix_gives_fewer_modes(kernel):
    z = np.tile(np.random.default_rng(0).standard_normal((3, 2)), (20, 1))
    spectrum = rl.nystrom(kernel, z, 10)
    assert spectrum.n_modes == 3
    assert np.isfinite(spectrum.features(z + 0.1)).all()


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda a, b: np.abs(a - b.T), "not positive"),
        (lambda a, b: a + 0 * b.T, "not symmetric"),
    ],
)
def test_a_function_that_is_no_kernel_is_refused(kernel, message):
    with pytest.raises(rl.InputError, match=message):
        rl.nystrom(kernel, GRID[::20], 5)


def test_decay_truncated_mass_and_rescaling():
    spectrum = rl.bases.PowerLaw(2).spectrum(100)
    assert spectrum.decay_exponent == pytest.approx(2)
    assert spectrum.truncated_mass == pytest.approx(special.polygamma(1, 101) / (np.pi**2 / 6))
    rough = rl.nystrom(rl.kernels.Matern(0.3, 0.5), np.random.default_rng(0).random((900, 2)), 150)
    assert rough.decay_exponent == pytest.approx(1 + 2 * 0.5 / 2, abs=0.15)
    assert rough.rescaled(2).decay_exponent == pytest.approx(2)
    np.testing.assert_array_equal(rough.rescaled(2).features([[0.1, 0.2]]), rough.features([[0.1, 0.2]]))


@pytest.mark.parametrize("n_landmarks", [None, 12])
def test_a_precomputed_matrix_gives_what_its_kernel_does(n_landmarks):
    rng = np.random.default_rng(0)
    z = rng.uniform(size=(30, 2))
    new = rng.uniform(size=(5, 2))
    kernel = rl.kernels.Matern(0.5)
    expected = rl.nystrom(kernel, z, 6, n_landmarks=n_landmarks)
    matrix = kernel(z, z)
    spectra = [
        rl.nystrom(matrix, n_modes=6, n_landmarks=n_landmarks),
        rl.nystrom(matrix.tolist(), 6, n_landmarks=n_landmarks),
        rl.nystrom(matrix, z, 6, n_landmarks=n_landmarks),
    ]
    for spectrum in spectra:
        np.testing.assert_allclose(spectrum.eigenvalues, expected.eigenvalues)
        assert spectrum.truncated_mass == pytest.approx(expected.truncated_mass)
        for rows in (z, new):
            np.testing.assert_allclose(abs(spectrum.features(kernel(rows, z))), abs(expected.features(rows)), atol=1e-8)
    for rows in (z, z[7:2:-1]):
        np.testing.assert_allclose(abs(spectra[-1].features(rows, 1)), abs(expected.features(rows, 1)), atol=1e-8)
    with pytest.raises(rl.InputError, match=r"precomputed.*\(any, 30\)"):
        spectra[-1].features(new)


def test_a_precomputed_matrix_may_carry_the_rounding_of_float32():
    z = np.linspace(0, 1, 200)[:, None]
    matrix = rl.kernels.RBF(0.3)(z, z)
    rounded = (matrix * (1 + 1e-7 * np.random.default_rng(0).standard_normal(matrix.shape))).astype(np.float32)
    np.testing.assert_allclose(rl.nystrom(rounded, 4).eigenvalues, rl.nystrom(matrix, 4).eigenvalues, rtol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((3, 2)), None, 2), "must be square"),
        ((np.eye(3), np.arange(4), 2), "has 3 rows, and inputs has 4"),
        ((np.tri(3), None, 2), "not symmetric"),
        (("rbf", np.arange(4), 2), "must hold real numbers"),
        ((np.eye(3),), "n_modes must be"),
        ((rl.kernels.RBF(), None, 2), "needs the inputs"),
    ],
)
def test_a_matrix_that_is_no_kernel_is_refused(arguments, message):
    with pytest.raises(rl.InputError, match=message):
        rl.nystrom(*arguments)
