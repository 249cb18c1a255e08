"""The Nyström basis of a kernel that is known only as a matrix."""

from dataclasses import dataclass, replace

import numpy as np

from rkhs_langevin.errors import InputError


@dataclass(frozen=True, eq=False)
class PrecomputedBasis:
    """fₖ(z) = Σⱼ k(z, landmarkⱼ) coefficients[j, k], where the caller gives k(z, ·) for all the matrix's rows."""

    landmark_rows: np.ndarray
    coefficients: np.ndarray
    n_rows: int
    known: tuple[np.ndarray, np.ndarray] | None = None  # the matrix's own inputs, and fₖ at each

    def with_inputs(self, inputs: np.ndarray, matrix: np.ndarray) -> "PrecomputedBasis":
        """This basis, able also to take the `inputs` that the matrix was computed from."""
        return replace(self, known=(inputs.copy(), self._from_kernel(matrix)))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """fₖ at `rows`, which are kernel values (any, n_rows), or some of the matrix's own inputs."""
        values = self._look_up(rows)
        if values is not None:
            return values
        if rows.shape[1] != self.n_rows:
            raise InputError(
                f"the kernel was precomputed, so features need each row's kernel values against its {self.n_rows} "
                f"rows: shape (any, {self.n_rows}), not {rows.shape}"
            )
        return self._from_kernel(rows)

    def _from_kernel(self, kernel_values: np.ndarray) -> np.ndarray:
        return kernel_values[:, self.landmark_rows] @ self.coefficients

    def _look_up(self, rows: np.ndarray) -> np.ndarray | None:
        """fₖ at `rows`, if all are among the matrix's own inputs."""
        if self.known is None:
            return None
        inputs, values = self.known
        if np.array_equal(rows, inputs):  # by position, since a matrix may tell equal inputs apart
            return values.copy()
        if rows.shape[1] != inputs.shape[1]:
            return None
        positions = {tuple(row): position for position, row in enumerate(inputs.tolist())}
        found = [positions.get(tuple(row), -1) for row in rows.tolist()]
        return None if -1 in found else values[found]
