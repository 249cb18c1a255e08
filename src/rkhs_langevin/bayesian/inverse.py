"""Bayesian inverse problems: data = forward(field) + Gaussian noise, with a Gaussian prior on the field."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.bayesian.field_prior import FieldPrior, PriorCovariance
from rkhs_langevin.bayesian.gradient_check import check_gradient
from rkhs_langevin.bayesian.misfit import Adjoint, ForwardMap, Jacobian, Misfit, adjoint_from, linear_misfit
from rkhs_langevin.bayesian.whitening import whitener_for
from rkhs_langevin.models.base import Model
from rkhs_langevin.models.problem import Problem, Variable
from rkhs_langevin.spectra.spectrum import as_inputs
from rkhs_langevin.validation import finite_array


class InverseProblem(Problem):
    """The posterior of a field with a Gaussian prior, given data = forward(field) + Gaussian noise.

    `rl.sample` needs no β for it, and its posterior also holds the draws of the field.

    ```python
    import numpy as np
    import rkhs_langevin as rl

    grid = np.linspace(0, 1, 50)
    blur = np.exp(-(((grid[::5, None] - grid) / 0.1) ** 2)) / 9

    problem = rl.InverseProblem(
        forward=lambda field: blur @ np.exp(field),
        data=blur @ np.exp(np.sin(6 * grid)),
        noise_covariance=0.05**2,
        prior_mean=0.0,
        prior_covariance=rl.kernels.Matern(length_scale=0.3),
        grid=grid,
        jacobian=lambda field: blur * np.exp(field),
    )
    fields = rl.sample(problem)["posterior"]["field"]  # (chain, draw, point)
    ```

    Give `jacobian` or `adjoint` if you can. It is checked against finite differences. Without either, sampling uses
    pCN, which needs far more solves when the data are informative.

    A solve that is not finite, or raises an arithmetic or linear algebra error, rejects its proposal. The run's
    attribute `not_finite` counts these.

    Args:
        forward: A function from one field (points,) to its observations; or a matrix (observations, points), which
            needs no derivative.
        data: (observations,).
        noise_covariance: One variance, a vector of them (observations,), or a matrix (observations, observations).
        prior_mean: One number, or (points,).
        prior_covariance: A kernel or a `Spectrum`, with `grid`; a matrix (points, points); or a tuple of eigenvalues
            (modes,) and eigenvectors (points, modes).
        grid: Where the field's points lie: (points,) or (points, dimension).
        jacobian: From a field to the derivative J of `forward` there, (observations, points).
        adjoint: From a field and w (observations,) to Jᵀw, (points,). If both are given, this is used.
        n_modes: Truncates the prior to its largest modes; by default it keeps all.

    Raises:
        InputError: If a shape or a covariance cannot be used, or the gradient disagrees with finite differences.
    """

    def __init__(
        self,
        forward: ForwardMap | ArrayLike,
        data: ArrayLike,
        noise_covariance: ArrayLike,
        prior_mean: ArrayLike,
        prior_covariance: PriorCovariance,
        *,
        grid: ArrayLike | None = None,
        jacobian: Jacobian | None = None,
        adjoint: Adjoint | None = None,
        n_modes: int | None = None,
    ) -> None:
        self.grid = None if grid is None else as_inputs(grid)
        self.prior = FieldPrior.checked(prior_mean, prior_covariance, self.grid, n_modes)
        data = finite_array("data", data, (None,))
        whitener = whitener_for(noise_covariance, len(data))
        model: Model
        if callable(forward):
            if jacobian and not adjoint:
                adjoint = partial(adjoint_from, jacobian)
            model = Misfit(self.prior, forward, adjoint, data, whitener)
            check_gradient(model, np.sqrt(np.abs(self.prior.eigenvalues)))  # `Problem` refuses a negative one, below
        else:
            model = linear_misfit(self.prior, forward, data, whitener)
        # With λ = β = 1, F is minus the log posterior.
        super().__init__(model, self.prior.eigenvalues, lam=1.0)
        self.beta = 1.0

    def field(self, x: np.ndarray) -> np.ndarray:
        """The fields that coefficients stand for, such as those of `rl.minimize`.

        Args:
            x: Coefficients, (..., modes).

        Returns:
            The field at each point, (..., points).
        """
        return self.prior.field(x)

    @override
    def derived(self, draws: np.ndarray) -> dict[str, Variable]:
        variables: dict[str, Variable] = {"field": (("chain", "draw", "point"), self.field(draws))}
        if self.grid is not None and self.grid.shape[1] == 1:
            variables["point"] = ("point", self.grid[:, 0])
        return variables
