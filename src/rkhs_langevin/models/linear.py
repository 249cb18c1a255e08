"""Predictions linear in the coefficients: u = Φx. The compiled twin is `backends.cpu.predictors.linear`."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, converted_like, matvec, namespace, take
from rkhs_langevin.backends.caches import Cache
from rkhs_langevin.backends.cpu.gradient import Layout, Workload
from rkhs_langevin.backends.cpu.predictors.linear import PackedFeatures
from rkhs_langevin.likelihoods.loss import Loss
from rkhs_langevin.models.base import Operator, Smoothness
from rkhs_langevin.models.predictor import Predictor, PullBack, SeveralLatents
from rkhs_langevin.models.rows import RowModel, checked_loss, has_bounded_curvature
from rkhs_langevin.validation import finite_array

CURVATURE_POINTS = 16  # enough to average the Hessian over
HOST_BLOCK = 2**23  # directions × rows at a time: 64 megabytes
DEVICE_BLOCK = 2**27  # a GPU needs more to be busy, and has the memory
DENSE_EIGENVALUES = 32  # up to this many rows or modes, all eigenvalues cost less than an iteration for one
EIGENVALUE_TOLERANCE = 1e-6  # far finer than a step size needs, and within float32's reach


class LinearPredictor(Predictor):
    """u = Φx + offsets."""

    def __init__(self, features: np.ndarray, offsets: np.ndarray) -> None:
        super().__init__(len(features), features.shape[1], features=features, offsets=offsets)
        self.packed = PackedFeatures(features, offsets)

    @override
    def forward(self, x: Array, rows: Array | None) -> tuple[Array, PullBack]:
        arrays = self.arrays.like(x)
        features = take(arrays["features"], rows)
        offsets = take(arrays["offsets"], rows)
        if rows is None:
            return x @ features.T + offsets, lambda slopes: slopes @ features
        return matvec(features, x) + offsets, lambda slopes: matvec(features.mT, slopes)

    @override
    def layout(self, workload: Workload) -> Layout:
        return self.packed.layout(workload)

    def matrices(self, like: Array) -> tuple[Array, Array]:
        """Φᵀ and Φ, for the right of products with arrays such as `like`."""
        if namespace(like) is np:
            return cast(Array, self.packed.forward(like.dtype)), cast(Array, self.packed.backward(like.dtype))
        features = self.arrays.like(like)["features"]
        return features.T, features


class LinearModel(RowModel):
    """L(x) = mean over rows of wᵢ ℓ(Φᵢ·x + offsetᵢ, yᵢ).

    Args:
        features: Φ, (rows, modes). Under a loss of several latent functions, x has these modes for each in turn.
        y: Targets, (rows,).
        loss: ℓ; by default the squared loss.
        weights: w, (rows,); by default 1.
        offsets: (rows,); by default 0. They are added to every latent function.
    """

    def __init__(
        self,
        features: ArrayLike,
        y: ArrayLike,
        loss: Loss | None = None,
        *,
        weights: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
    ) -> None:
        self.features = finite_array("features", features, (None, None))
        n_rows = len(self.features)
        self.offsets = np.zeros(n_rows) if offsets is None else finite_array("offsets", offsets, (n_rows,))
        self.linear = LinearPredictor(self.features, self.offsets)
        loss = checked_loss(loss)
        predictor = self.linear if loss.latents == 1 else SeveralLatents(self.linear, loss.latents)
        super().__init__(predictor, y, loss, weights)
        self.convex = loss.convex
        self._smoothness: Cache[Smoothness] = Cache()

    @override
    def smoothness(self) -> Smoothness | None:
        if not has_bounded_curvature(self.loss):
            return None
        return self._smoothness.get(self.loss.bounds[1], self._find_smoothness)

    def row_norms(self) -> np.ndarray:
        """‖Φᵢ‖² for each row."""
        return np.einsum("ij,ij->i", self.features, self.features, dtype=float)

    def top_eigenvalue(self) -> float:
        """λ_max(ΦᵀWΦ/n)."""
        return _top_eigenvalue(self.features, self.weights / self.n_rows)

    def row_curvatures(self, x: Array) -> Array:
        """∂²L/∂uᵢ² for each row, averaged over the points `x`."""
        rows = {"y": self.y, "weights": self.weights, "offsets": self.offsets}
        if namespace(x) is not np:
            rows = self._row_arrays.like(x) | self.linear.arrays.like(x)
        u = x @ self.linear.matrices(x)[0] + rows["offsets"]
        return converted_like(self.loss.curvature(u, rows["y"]).mean(0) * rows["weights"] / self.n_rows, x)

    @override
    def curvature(self, x: Array, scales: Array) -> Operator:
        if self.loss.latents > 1:
            return super().curvature(x, scales)
        xp = namespace(x)
        forward, backward = self.linear.matrices(x)
        by_row = self.row_curvatures(x[:CURVATURE_POINTS])
        block = max(1, (HOST_BLOCK if xp is np else DEVICE_BLOCK) // self.n_rows)

        def multiply(directions: Array) -> Array:
            images = []
            for start in range(0, len(directions), block):
                part = converted_like(directions[start : start + block], x)
                images.append(((part @ forward) * by_row) @ backward)
            return xp.concatenate(images)

        return multiply

    def _find_smoothness(self) -> Smoothness:
        bound = self.loss.bounds[1]
        return Smoothness(bound * self.top_eigenvalue(), bound * float((self.weights * self.row_norms()).max()))


def _top_eigenvalue(features: np.ndarray, weights: np.ndarray) -> float:
    from scipy.sparse.linalg import LinearOperator, eigsh

    if min(features.shape) <= DENSE_EIGENVALUES or not features.any():
        return float(np.linalg.norm(features * np.sqrt(weights)[:, None], 2) ** 2)
    size = float(max(features.max(), -features.min()))  # keeps float32 products in range

    def gram(v: np.ndarray) -> np.ndarray:
        u = features @ (v / size).astype(features.dtype)
        return (weights * u / size).astype(features.dtype) @ features

    n_modes = features.shape[1]
    start = np.random.default_rng(0).standard_normal(n_modes)
    operator = LinearOperator((n_modes, n_modes), gram, dtype=float)
    (eigenvalue,) = eigsh(operator, 1, v0=start, tol=EIGENVALUE_TOLERANCE, return_eigenvectors=False)
    return float(eigenvalue) * size**2
